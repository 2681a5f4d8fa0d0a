#pragma once

#include <sys/types.h>

#include <cstdint>

// Measurements of a server on 127.0.0.1 that has testbed's routes. Each prints one JSON object, and throws failures.
namespace probe {

struct options {
  std::uint16_t port = 0;
  pid_t server = 0;
  double seconds = 1;
  unsigned connections = 64;
  unsigned rate = 20'000;
  bool greedy = false;
  bool tls = false;
  bool resume = false;
};

/// Sends `rate` requests a second over `connections`, and times each from when it was due.
void latency(const options& chosen);
/// Opens one connection after another, for one request each.
void arrivals(const options& chosen);
/// Reads one endless body.
void bulk(const options& chosen);
/// The server's resident memory for each of `connections` that has had one request.
void idle(const options& chosen);

}  // namespace probe
