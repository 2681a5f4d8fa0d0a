#include <cstdio>

#include <CLI/CLI.hpp>

#include "bench/probe/probe.hpp"

int main(int argc, char** argv) try {
  probe::options chosen;
  CLI::App app("Measures one trait of a server on 127.0.0.1 that has testbed's routes.");
  app.option_defaults()->always_capture_default();
  app.fallthrough()->require_subcommand(1);
  app.add_option("--port", chosen.port, "The server's port")->required();
  app.add_option("--pid", chosen.server, "The server's process")->required()->check(CLI::PositiveNumber);
  app.add_option("--seconds", chosen.seconds, "How long to measure")->check(CLI::Range(0.01, 3600.0));
  app.add_option("--connections", chosen.connections, "For latency and idle")->check(CLI::Range(1, 25'000));
  app.add_option("--rate", chosen.rate, "For latency: requests a second")->check(CLI::Range(1, 1'000'000));
  app.add_flag("--greedy", chosen.greedy, "For latency: beside a connection that pipelines all it can");
  CLI::Option* const tls = app.add_flag("--tls", chosen.tls, "For the others: TLS 1.3, with any certificate");
  app.add_flag("--resume", chosen.resume, "For arrivals: resume TLS sessions")->needs(tls);
  app.add_subcommand("latency", "Percentiles in µs, at a fixed rate")->callback([&] { probe::latency(chosen); });
  app.add_subcommand("arrivals", "The cost of a new connection")->callback([&] { probe::arrivals(chosen); });
  app.add_subcommand("bulk", "The cost of a MiB of one long body")->callback([&] { probe::bulk(chosen); });
  app.add_subcommand("idle", "The resident bytes of an idle connection")->callback([&] { probe::idle(chosen); });
  CLI11_PARSE(app, argc, argv);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "probe: %s\n", failure.what());
  return 1;
}
