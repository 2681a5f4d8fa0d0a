// Joins each connection that it accepts to a new one upstream, over TCP or TLS.
#include <csignal>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/core.hpp>
#include <xfuture/tls.hpp>

using xf::xfuture;
namespace net = xf::net;
namespace tls = xf::tls;
using namespace std::chrono_literals;

namespace {

constexpr const char* usage = R"(usage: tcp_proxy ADDRESS UPSTREAM [--tls [CA_FILE]]

Relays each connection on ADDRESS to UPSTREAM. After SIGINT or SIGTERM, open connections get 5 seconds to finish.

  ADDRESS   HOST:PORT or unix:PATH
  UPSTREAM  the same, and its host may be a name
  --tls     speaks TLS to UPSTREAM, trusting CA_FILE or else the system's authorities
)";

xfuture<void> tcp_proxy(net::stream client, std::string target, std::optional<tls::client_context> context) {
  net::stream upstream =
      co_await (context ? tls::dial(target, {.timeout = 2s, .context = context}) : net::dial(target, {.timeout = 2s}));
  co_await net::relay(client, upstream);  // both ways, with half-close and backpressure
}

xfuture<void> run_proxy(std::vector<std::string> words) {
  std::optional<tls::client_context> context;
  if (words.size() > 2) context.emplace(tls::client_options{.ca_file = words.size() > 3 ? words[3] : ""});
  const xf::signal_set stop({SIGINT, SIGTERM});
  const net::listener entrance = net::listen(words[0]);
  const xfuture<void> serving = net::serve(entrance, [target = words[1], context](net::stream client) {
    return tcp_proxy(std::move(client), target, context);
  });
  std::printf("listening on %s\n", entrance.local().text().c_str());
  std::fflush(stdout);

  co_await stop.next();
  co_await entrance.close();
  co_await xf::settle(xf::timeout(serving, 5s));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && words[0] == "--help") return std::fputs(usage, stdout) < 0 ? 1 : 0;
  if (words.size() < 2 || words.size() > 4 || (words.size() > 2 && words[2] != "--tls")) {
    throw xf::exception(xf::error_kind::argument, "", "it takes ADDRESS UPSTREAM [--tls [CA_FILE]]: see --help");
  }
  xf::run([&] { return run_proxy(words); });
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "tcp_proxy: %s\n", failure.what());
  return 1;
}
