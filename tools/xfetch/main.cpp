#include <csignal>
#include <cstdio>

#include <xfuture/core.hpp>

#include "cookie_file.hpp"
#include "exit_code.hpp"
#include "flags.hpp"
#include "passwords.hpp"
#include "printable.hpp"
#include "transfer.hpp"

namespace xfetch {
namespace {

exit_code fetch_all(const flags& given) {
  const xf::loop loop;
  session shared(given);
  exit_code last_failure = exit_code::success;
  for (std::size_t index = 0; index < given.urls.size(); ++index) {
    if (const exit_code code = fetch(shared, index); code != exit_code::success) last_failure = code;
    if (given.fail_early && last_failure != exit_code::success) break;
  }
  if (!given.cookie_jar.empty()) save_cookies(*shared.common.options.cookies, given.cookie_jar);
  if (shared.head_file) shared.head_file->finish();
  return last_failure;
}

}  // namespace
}  // namespace xfetch

int main(int argc, char** argv) try {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  xf::set_log_sink(
      [secrets = xfetch::passwords_among({argv + 1, argv + argc})](xf::log_level /*level*/, std::string_view line) {
        std::fprintf(stderr, "xfetch: %s\n", xfetch::printable(xfetch::masked(std::string(line), secrets)).c_str());
      });
  const std::optional<xfetch::flags> flags = xfetch::read_flags(argc, argv);
  return flags ? static_cast<int>(xfetch::fetch_all(*flags)) : 0;
} catch (const xfetch::failure& own) {
  xf::log(xf::log_level::error, own.what());
  return static_cast<int>(own.code);
} catch (const std::exception& refusal) {
  xf::log(xf::log_level::error, refusal.what());
  return static_cast<int>(xfetch::exit_code::usage);
}
