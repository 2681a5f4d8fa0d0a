#include "flags.hpp"

#include <stdexcept>

#include <CLI/CLI.hpp>

namespace xfserve {
namespace {

void add_proxy_flags(CLI::App& parser, flags& given, CLI::Option* file) {
  CLI::Option* const proxy = parser.add_option("--proxy", given.proxy, "Serve one upstream, in place of FILE")
                                 ->type_name("URL")
                                 ->excludes(file);
  CLI::Option* const host =
      parser
          .add_option("--host", given.hosts,
                      "Serve it as this name, on port 443 and with a certificate; may be repeated")
          ->type_name("NAME")
          ->allow_extra_args(false)
          ->needs(proxy);
  parser.add_flag("--agree-to-terms", given.agrees_to_terms, "Agree to the terms of the certificate authority")
      ->needs(host);
  const auto add = [&](const char* name, const char* type, std::string& into, const char* help) {
    parser.add_option(name, into, help)->type_name(type)->capture_default_str()->needs(host);
  };
  add("--email", "ADDRESS", given.email, "Where the authority can reach you");
  add("--storage", "DIR", given.storage, "Where to keep keys and certificates");
  add("--listen-http", "HOST:PORT", given.listen_http, "Where to redirect to HTTPS and answer HTTP challenges");
  add("--acme-directory", "URL", given.acme_directory, "Another authority than Let's Encrypt");
  add("--acme-ca", "FILE", given.acme_ca, "The only certificates to trust for that URL");
}

}  // namespace

std::optional<flags> read_flags(int argc, char** argv) {
  flags given;
  CLI::App parser(
      "Serves HTTP and HTTPS as a JSON file describes, or a folder, or one upstream, until SIGINT or SIGTERM.",
      "xfserve");
  // Not required(): CLI11 would report a missing file ahead of the unknown flag that was typed in its place.
  CLI::Option* const file = parser.add_option("FILE", given.file, "The configuration, or a folder")->type_name("");
  parser.add_flag("--check", given.check_only, "Check FILE and the files that it names, change nothing, and exit");
  const CLI::Option* const listen =
      parser.add_option("--listen", given.listen, "Where to serve a folder or an upstream")
          ->type_name("HOST:PORT")
          ->capture_default_str();
  add_proxy_flags(parser, given, file);
  parser.set_version_flag("--version", "xfserve " XFUTURE_VERSION);
  parser.footer(R"(SIGHUP reloads FILE and the files that it names. SIGUSR1 reopens the access logs.
SIGUSR2 starts this program again, and hands the listeners over to it.

With --host, --listen is 0.0.0.0:443, and a request for another host gets a 404. Without --storage, the certificates
are kept below $STATE_DIRECTORY, or else below $XDG_STATE_HOME/xfserve or ~/.local/state/xfserve.

A small FILE:
  {
    "listeners": [{ "address": "127.0.0.1:8080" }],
    "routes": [{ "path": "/", "respond": { "body": "hello" } }]
  })");
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& answer) {
    parser.exit(answer);
    return std::nullopt;
  }
  if (!given.hosts.empty()) {
    if (!given.agrees_to_terms) {
      const std::string whose =
          given.acme_directory.empty() ? "Let's Encrypt, at https://letsencrypt.org/repository/" : "its authority";
      throw std::invalid_argument("--host gets a certificate: add --agree-to-terms if you agree to the terms of " +
                                  whose);
    }
    if (listen->count() == 0) given.listen = "0.0.0.0:443";
  }
  if (given.proxy) return given;
  if (file->count() == 0) throw std::invalid_argument("name a configuration file or a folder; see xfserve --help");
  given.is_folder = CLI::ExistingDirectory(given.file).empty();
  if (listen->count() != 0 && !given.is_folder) {
    throw std::invalid_argument("--listen is for a folder or --proxy, and " + given.file + " is no folder");
  }
  return given;
}

}  // namespace xfserve
