// A closed-loop load generator for 127.0.0.1 that is light enough to saturate a fast server from one core.
// It prints, as JSON, the requests answered, the rate, and the CPU time that the server spent on each.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <stdexcept>

#include "bench/load/generator.hpp"
#include "bench/load/hello.hpp"
#include "bench/load/usage.hpp"
#include "bench/load/websocket.hpp"

namespace {

using load::cpu_seconds_of;

struct options {
  std::uint16_t port = 0;
  pid_t server = 0;
  std::string path = "/plaintext";
  unsigned connections = 64;
  unsigned depth = 1;
  double seconds = 1;
  bool tls = false;
  unsigned message_size = 0;
  unsigned padding = 0;
  unsigned body_size = 0;
  std::string json;
  std::string ending{load::hello_body};
};

std::string request_for(const options& chosen) {
  std::string fields;
  if (chosen.padding != 0) fields += "Cookie: " + std::string(chosen.padding, 'x') + "\r\n";
  if (!chosen.json.empty()) {
    fields += "Content-Type: application/json\r\nContent-Length: " + std::to_string(chosen.json.size()) + "\r\n";
    return load::hello_request(chosen.path, fields).replace(0, 3, "POST") + chosen.json;
  }
  if (chosen.body_size != 0) fields += "Content-Length: " + std::to_string(chosen.body_size) + "\r\n";
  return load::hello_request(chosen.path, fields) + std::string(chosen.body_size, 'x');
}

void measure(const options& chosen) {
  load::workload work{
      .request = request_for(chosen), .depth = chosen.depth, .beginning = "HTTP/1.1 200", .ending = chosen.ending};
  const load::text_message message(chosen.message_size);
  if (chosen.message_size != 0)
    work = {.request = message.from_client, .depth = chosen.depth, .ending = message.from_server};
  const auto tls = load::make_tls_context(chosen.tls);
  std::deque<load::connection> connections;
  while (connections.size() < chosen.connections) {
    load::connection& peer = connections.emplace_back(chosen.port, tls.get());
    if (chosen.message_size != 0) load::open_websocket(peer, chosen.path);
    work.answer_size = peer.exchange(work.request, work.ending).size();
  }

  load::generator generator(connections, std::move(work));
  const std::chrono::duration<double> span(chosen.seconds);
  generator.run_for(span / 5);  // to warm up

  const double cpu_before = cpu_seconds_of(chosen.server);
  const auto start = std::chrono::steady_clock::now();
  const auto answered = static_cast<double>(generator.run_for(span));
  const double cpu = cpu_seconds_of(chosen.server) - cpu_before;
  const double wall = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (answered == 0) throw std::runtime_error("no answer arrived");
  std::printf("{\"requests\": %.0f, \"per_second\": %.0f, \"cpu_us\": %.4f, \"server_busy\": %.3f}\n", answered,
              answered / wall, cpu * 1e6 / answered, cpu / wall);
}

}  // namespace

int main(int argc, char** argv) try {
  options chosen;
  CLI::App app("Measures the CPU time that a server on 127.0.0.1 spends on a request for \"Hello, World!\".");
  app.option_defaults()->always_capture_default();
  app.add_option("--port", chosen.port, "The server's port")->required();
  app.add_option("--pid", chosen.server, "The server's process")->required()->check(CLI::PositiveNumber);
  app.add_option("--path", chosen.path, "What to ask for");
  app.add_option("--connections", chosen.connections, "Connections to keep busy")->check(CLI::Range(1, 10'000));
  app.add_option("--depth", chosen.depth, "Requests to pipeline")->check(CLI::Range(1, 1024));
  app.add_option("--seconds", chosen.seconds, "How long to measure")->check(CLI::Range(0.01, 3600.0));
  app.add_flag("--tls", chosen.tls, "Speak TLS 1.3, and accept any certificate");
  app.add_option("--websocket", chosen.message_size, "Have WebSocket texts of this size echoed instead")
      ->check(CLI::Range(1, 16'384));
  app.add_option("--padding", chosen.padding, "Add a field of this size")->check(CLI::Range(0, 30'000));
  app.add_option("--body", chosen.body_size, "Send a body of this size")->check(CLI::Range(0, 1'000'000));
  app.add_option("--json", chosen.json, "Post this JSON instead");
  app.add_option("--ending", chosen.ending, "What each answer ends with");
  CLI11_PARSE(app, argc, argv);
  measure(chosen);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "load: %s\n", failure.what());
  return 1;
}
