#include "http/src/process/notify.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstdlib>

#include <xfuture/core/log.hpp>

#include "net/internal/native_address.hpp"
#include "net/internal/platform.hpp"

namespace xf::http::detail {
namespace {

std::string notice_of(process_state state) {
  if (state != process_state::reloading) return state == process_state::ready ? "READY=1" : "STOPPING=1";
  // With Type=notify-reload, the time tells systemd that this reload is the one that it asked for.
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return "RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now / std::chrono::microseconds(1));
}

}  // namespace

void notify_systemd(process_state state, int main_process) noexcept try {
  const char* const path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr || *path == '\0') return;
  const std::string notice =
      (main_process != 0 ? "MAINPID=" + std::to_string(main_process) + '\n' : "") + notice_of(state);
  const net::address manager = net::address::parse(std::string("unix:") + path);
  net::detail::native_address native(manager);
  const xf::detail::descriptor socket = net::detail::platform::open_socket(AF_UNIX, SOCK_DGRAM);
  if (!socket || ::sendto(socket.get(), notice.data(), notice.size(), MSG_NOSIGNAL, native.data(), native.size()) < 0) {
    net::detail::error_at("send to", manager, errno).raise();
  }
} catch (...) {
  log(log_level::warning, "systemd was not notified", xf::detail::current_error().message());
}

}  // namespace xf::http::detail
