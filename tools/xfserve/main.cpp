#include <cstdio>

#include <xfuture/conf.hpp>
#include <xfuture/http/files.hpp>

#include "flags.hpp"

namespace {

xf::conf::service folder_service(const xfserve::flags& flags) {
  xf::conf::service service{.options = {.listen = xf::net::address::parse(flags.listen).text()}};
  service.app.mount("/", xf::http::files(flags.file, {.listing = true}));
  return service;
}

}  // namespace

int main(int argc, char** argv) try {
  xf::set_log_sink([](xf::log_level /*level*/, std::string_view line) {
    std::fprintf(stderr, "xfserve: %.*s\n", static_cast<int>(line.size()), line.data());
  });
  const std::optional<xfserve::flags> flags = xfserve::read_flags(argc, argv);
  if (!flags) return 0;

  if (!flags->is_folder && !flags->check_only) return xf::conf::serve(flags->file);

  const xf::conf::service service = flags->is_folder ? folder_service(*flags) : xf::conf::load(flags->file);
  if (!flags->check_only) return xf::http::serve(service.app, service.options);
  std::printf("%s is valid\n", flags->file.c_str());
  return 0;
} catch (const std::exception& failure) {
  xf::log(xf::log_level::error, failure.what());
  return 1;
}
