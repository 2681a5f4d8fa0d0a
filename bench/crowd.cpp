// Opens many WebSockets to a server on 127.0.0.1. It prints, as JSON, the server's resident bytes for each once they
// are idle, and with --rounds what it takes for one socket's message to reach them all.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <vector>

#include "bench/load/usage.hpp"
#include "bench/load/websocket.hpp"

namespace {

// They pay for whatever a server sets up once.
constexpr std::size_t first_sockets = 500;

struct options {
  std::uint16_t port = 0;
  pid_t server = 0;
  std::string path = "/ws";
  unsigned sockets = 10'000;
  unsigned rounds = 0;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

void measure(const options& chosen) {
  const load::text_message news(20);
  std::deque<load::connection> crowd;
  const auto grow_to = [&](std::size_t size) {
    while (crowd.size() < size) {
      load::connection& peer = crowd.emplace_back(chosen.port, nullptr);
      load::open_websocket(peer, chosen.path);
      if (chosen.rounds == 0) peer.exchange(news.from_client, news.from_server);
    }
    return load::resident_bytes_of(chosen.server);
  };
  const long before = grow_to(first_sockets);
  const long idle_bytes = (grow_to(chosen.sockets) - before) / static_cast<long>(chosen.sockets - first_sockets);

  std::vector<double> cpu_ms;
  std::vector<double> wall_ms;
  for (unsigned round = 0; round < chosen.rounds; ++round) {
    const double cpu_before = load::cpu_seconds_of(chosen.server);
    const auto start = std::chrono::steady_clock::now();
    for (load::connection& peer : crowd)
      peer.exchange(&peer == &crowd.front() ? news.from_client : "", news.from_server);
    wall_ms.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    usleep(20'000);  // for the server to finish with the sends that have completed
    cpu_ms.push_back((load::cpu_seconds_of(chosen.server) - cpu_before) * 1e3);
  }
  std::printf("{\"idle_bytes\": %ld, \"cpu_ms\": %.2f, \"wall_ms\": %.2f}\n", idle_bytes, median(cpu_ms),
              median(wall_ms));
}

}  // namespace

int main(int argc, char** argv) try {
  options chosen;
  CLI::App app("Measures a WebSocket server's memory for an idle socket, and its fan-out.");
  app.option_defaults()->always_capture_default();
  app.add_option("--port", chosen.port, "The server's port")->required();
  app.add_option("--pid", chosen.server, "The server's process")->required()->check(CLI::PositiveNumber);
  app.add_option("--path", chosen.path, "An echo, or with --rounds a topic");
  app.add_option("--sockets", chosen.sockets, "Sockets to open")->check(CLI::Range(1000, 25'000));
  app.add_option("--rounds", chosen.rounds, "Messages to publish")->check(CLI::Range(0, 1000));
  CLI11_PARSE(app, argc, argv);
  measure(chosen);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "crowd: %s\n", failure.what());
  return 1;
}
