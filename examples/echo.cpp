// Sends back whatever it receives, over TCP or TLS.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <string_view>
#include <vector>

#include <xfuture/core.hpp>
#include <xfuture/tls.hpp>

using xf::xfuture;
namespace net = xf::net;
namespace tls = xf::tls;
using namespace std::chrono_literals;

namespace {

constexpr const char* usage = R"(usage: echo [ADDRESS] [CERT KEY]

Sends back whatever it receives. SIGINT or SIGTERM stops it, and open connections get 5 seconds to finish.

  ADDRESS   HOST:PORT or unix:PATH (default: 127.0.0.1:7000)
  CERT KEY  PEM files, to speak TLS
)";

xfuture<void> echo(net::stream peer) {
  while (auto data = co_await peer.receive()) co_await peer.send(std::move(*data));
  co_await peer.close();
}

net::listener listen(const std::vector<std::string_view>& words) {
  const std::string_view address = words.size() % 2 == 1 ? words.front() : "127.0.0.1:7000";
  if (words.size() < 2) return net::listen(address);
  return tls::listen(address, tls::server_context::from_files(words[words.size() - 2], words.back()));
}

xfuture<void> serve_until_signalled(net::listener listener) {
  const xf::signal_set signals({SIGINT, SIGTERM});
  const xfuture<void> serving = net::serve(listener, echo);
  std::printf("listening on %s\n", listener.local().text().c_str());
  std::fflush(stdout);

  co_await signals.next();
  co_await listener.close();
  co_await xf::settle(xf::timeout(serving, 5s));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  const auto flag = std::ranges::find_if(words, [](std::string_view word) { return word.starts_with('-'); });
  if (flag != words.end() && (*flag == "--help" || *flag == "-h")) {
    std::fputs(usage, stdout);
    return 0;
  }
  if (flag != words.end()) throw xf::exception(xf::error_kind::argument, *flag, "unknown flag: see --help");
  if (words.size() > 3) throw xf::exception(xf::error_kind::argument, "", "too many arguments: see --help");

  xf::run([&] { return serve_until_signalled(listen(words)); });
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "echo: %s\n", failure.what());
  return 1;
}
