// Sends each datagram back to where it came from.
#include <csignal>
#include <cstdio>
#include <string_view>

#include <xfuture/net.hpp>

using xf::xfuture;
namespace net = xf::net;

namespace {

constexpr const char* usage = R"(usage: udp_echo [ADDRESS]

Sends each datagram back, until SIGINT or SIGTERM. ADDRESS is HOST:PORT (default: 127.0.0.1:7000).
)";

xfuture<void> echo(net::udp_socket socket) {
  for (;;) {
    net::packet packet = co_await socket.receive();
    co_await xf::settle(socket.send(std::move(packet)));  // one peer that cannot be reached must not stop the rest
  }
}

xfuture<void> echo_until_signalled(std::string_view address) {
  const xf::signal_set signals({SIGINT, SIGTERM});
  const net::udp_socket socket = net::bind_udp(address);
  std::printf("listening on %s\n", socket.local().text().c_str());
  std::fflush(stdout);
  co_await xf::race(echo(socket), signals.next());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view address = argc > 1 ? argv[1] : "127.0.0.1:7000";
  if (address == "--help") return std::fputs(usage, stdout) < 0 ? 1 : 0;
  if (argc > 2 || address.starts_with('-')) {
    throw xf::exception(xf::error_kind::argument, "", "it takes one ADDRESS at most: see --help");
  }
  xf::run([&] { return echo_until_signalled(address); });
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "udp_echo: %s\n", failure.what());
  return 1;
}
