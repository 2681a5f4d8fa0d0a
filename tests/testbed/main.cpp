#include <cstdio>
#include <string>

#include <CLI/CLI.hpp>
#include <xfuture/http/files.hpp>
#include <xfuture/http/proxy.hpp>
#include <xfuture/http/server.hpp>

#include "routes.hpp"

int main(int argc, char** argv) try {
  xf::http::server_options options{.listen = "127.0.0.1:8080"};
  std::string cert;
  std::string key;
  std::string root;
  std::string uploads;
  std::string upstream;
  bool parses = false;

  CLI::App flags("A server for conformance suites and load generators, with the library's default limits.", "testbed");
  flags.add_option("--listen", options.listen, "HOST:PORT, where port 0 picks a free one")->capture_default_str();
  flags.add_option("--threads", options.threads, "How many threads serve")->check(CLI::Range(1, 1024));
  CLI::Option* const cert_flag = flags.add_option("--cert", cert, "A PEM certificate chain, to serve HTTPS");
  cert_flag->needs(flags.add_option("--key", key, "Its PEM private key")->needs(cert_flag));
  flags.add_option("--root", root, "A folder to serve under /static");
  flags.add_option("--uploads", uploads, "A folder where /upload saves forms")->check(CLI::ExistingDirectory);
  flags.add_flag("--parse", parses, "Has /parse read dynamic JSON");
  flags.add_option("--upstream", upstream, "A URL that /proxy is forwarded to");
  try {
    flags.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return flags.exit(help);
  }

  if (cert_flag->count() != 0) options.tls = xf::tls::server_context::from_files(cert, key);
  xf::http::router app = testbed::routes();
  if (!root.empty()) app.mount("/static", xf::http::files(root));
  if (!uploads.empty()) app.post("/upload", testbed::uploads(uploads));
  if (parses) app.post("/parse", testbed::count_json_items);
  if (!upstream.empty()) app.mount("/proxy", xf::http::proxy({.upstreams = {upstream}}));
  return xf::http::serve(app, options);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "testbed: %s\n", failure.what());
  return 1;
}
