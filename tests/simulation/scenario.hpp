#pragma once

#include <cstdint>
#include <string>

namespace xf::test {

/// What happened to a scenario's requests.
struct tally {
  std::size_t answered = 0;            ///< with a 200 and the whole body
  std::size_t answered_in_http2 = 0;   ///< of those
  std::size_t refused = 0;             ///< with another status
  std::size_t refused_for_memory = 0;  ///< of those, by a server's budget
  std::size_t failed = 0;
  std::size_t failed_for_memory = 0;  ///< of those, by the client's budget
  std::size_t cancelled = 0;
  std::size_t messages = 0;     ///< that a WebSocket echoed
  std::size_t drained = 0;      ///< servers at work whose shutdown ended before its deadline
  std::size_t cut_short = 0;    ///< the same, at its deadline
  std::size_t destroyed = 0;    ///< servers at work that got no shutdown
  const char* fault = nullptr;  ///< the first promise that was broken
};

/// Runs a client, a proxy and two servers on a test loop and a test network, and adds the outcome to `total`. The seed
/// decides the protocols, the requests, the network's faults, the memory budgets, and what is cancelled or shut down
/// when. It throws only if memory runs out outside a request.
void run_scenario(std::uint64_t seed, tally& total);

}  // namespace xf::test
