#include <chrono>
#include <cstdio>
#include <deque>
#include <stdexcept>
#include <thread>

#include "bench/load/connection.hpp"
#include "bench/load/hello.hpp"
#include "bench/load/usage.hpp"
#include "bench/probe/probe.hpp"

namespace probe {
namespace {

// They pay for whatever a server sets up once.
constexpr std::size_t first_connections = 500;

// Calls `step`, which tells how much it has done, for the chosen time.
template <class Step>
void report_cost(const options& chosen, Step step) {
  const double cpu_before = load::cpu_seconds_of(chosen.server);
  const auto start = std::chrono::steady_clock::now();
  double done = 0;
  std::chrono::duration<double> taken{};
  for (; taken.count() < chosen.seconds; taken = std::chrono::steady_clock::now() - start) done += step();
  const double cpu = load::cpu_seconds_of(chosen.server) - cpu_before;
  std::printf("{\"per_second\": %.0f, \"cpu_us\": %.3f, \"server_busy\": %.3f}\n", done / taken.count(),
              cpu * 1e6 / done, cpu / taken.count());
}

}  // namespace

void arrivals(const options& chosen) {
  const load::tls_context tls = load::make_tls_context(chosen.tls);
  load::tls_ticket ticket;
  report_cost(chosen, [&] {
    load::connection peer(chosen.port, tls.get(), ticket.get());
    peer.exchange(load::hello_request(), load::hello_body);
    if (ticket && !peer.resumed()) throw std::runtime_error("the server did not resume a session");
    if (chosen.resume) ticket = peer.ticket();
    return 1.0;
  });
}

void bulk(const options& chosen) {
  const load::tls_context tls = load::make_tls_context(chosen.tls);
  load::connection peer(chosen.port, tls.get());
  peer.send_now(load::hello_request("/bytes/1000000000000000"));
  report_cost(chosen, [&] {
    peer.received().clear();
    peer.receive_now();
    return static_cast<double>(peer.received().size()) / (1 << 20);
  });
}

void idle(const options& chosen) {
  if (chosen.connections <= first_connections) throw std::runtime_error("it takes more than 500 connections");
  const load::tls_context tls = load::make_tls_context(chosen.tls);
  std::deque<load::connection> crowd;
  const auto grow_to = [&](std::size_t size) {
    while (crowd.size() < size)
      crowd.emplace_back(chosen.port, tls.get()).exchange(load::hello_request(), load::hello_body);
    return load::resident_bytes_of(chosen.server);
  };
  const long before = grow_to(first_connections);
  const long growth = grow_to(chosen.connections) - before;
  std::printf("{\"idle_bytes\": %ld}\n", growth / static_cast<long>(chosen.connections - first_connections));
}

}  // namespace probe
