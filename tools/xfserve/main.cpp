#include <csignal>
#include <cstdio>

#include <xfuture/conf.hpp>
#include <xfuture/http/files.hpp>

#include "flags.hpp"
#include "proxy_service.hpp"

namespace {

xf::conf::service folder_service(const xfserve::flags& flags) {
  xf::conf::service service{.options = {.listen = xf::net::address::parse(flags.listen).text()}};
  service.app.mount("/", xf::http::files(flags.file, {.listing = true}));
  return service;
}

}  // namespace

int main(int argc, char** argv) try {
  xf::set_log_sink(xf::standard_error_sink("xfserve"));
  // A rotation may signal every xfserve, also one that serves a folder and has no log to reopen.
  std::signal(SIGUSR1, [](int) {});
  const std::optional<xfserve::flags> flags = xfserve::read_flags(argc, argv);
  if (!flags) return 0;

  if (flags->is_folder || flags->proxy) {
    const xf::conf::service service = flags->proxy ? xfserve::proxy_service(*flags) : folder_service(*flags);
    if (!flags->check_only) return xf::http::serve(service.app, service.options);
  } else {
    if (!flags->check_only) return xf::conf::serve(flags->file);
    xf::conf::check(flags->file);
  }
  std::printf("%s is valid\n", flags->proxy.value_or(flags->file).c_str());
  return 0;
} catch (const std::exception& failure) {
  xf::log(xf::log_level::error, failure.what());
  return 1;
}
