#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <deque>
#include <optional>
#include <stdexcept>
#include <vector>

#include "bench/load/connection.hpp"
#include "bench/load/hello.hpp"
#include "bench/probe/probe.hpp"

namespace probe {
namespace {

using clock = std::chrono::steady_clock;

std::size_t take_what_came(const load::connection& peer) {
  static std::array<char, std::size_t{64} * 1024> unread;
  // MSG_TRUNC drops the bytes without copying them.
  const ssize_t count = recv(peer.descriptor(), unread.data(), unread.size(), MSG_DONTWAIT | MSG_TRUNC);
  if (count == 0) throw std::runtime_error("the server closed a connection");
  return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
}

// Pipelines as much as the server takes, in steps small enough not to delay the measurement itself.
class greedy_client {
 public:
  explicit greedy_client(std::uint16_t port) : peer_(port, nullptr) {
    while (batch_.size() < std::size_t{16} * 1024) batch_ += load::hello_request();
  }

  void step() {
    const ssize_t sent =
        send(peer_.descriptor(), batch_.data() + at_, batch_.size() - at_, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) at_ = (at_ + static_cast<std::size_t>(sent)) % batch_.size();
    take_what_came(peer_);
  }

 private:
  load::connection peer_;
  std::string batch_;
  std::size_t at_ = 0;
};

struct awaited {
  load::connection* peer;
  clock::time_point due;
  std::size_t missing;
};

}  // namespace

// It spins, since waking up would take longer than an answer does.
void latency(const options& chosen) {
  const std::string request = load::hello_request();
  std::deque<load::connection> connections;
  std::deque<load::connection*> unused;
  std::size_t answer_size = 0;
  while (connections.size() < chosen.connections) {
    unused.push_back(&connections.emplace_back(chosen.port, nullptr));
    answer_size = unused.back()->exchange(request, load::hello_body).size();
  }
  std::optional<greedy_client> greedy;
  if (chosen.greedy) greedy.emplace(chosen.port);

  const auto wanted = static_cast<std::size_t>(chosen.seconds * chosen.rate) + 1;
  std::vector<double> times;
  times.reserve(wanted + chosen.connections);
  std::vector<awaited> under_way;
  for (clock::time_point due = clock::now(); times.size() < wanted;) {
    if (clock::now() - due > std::chrono::seconds(3)) throw std::runtime_error("the server does not keep up");
    if (clock::now() >= due && !unused.empty()) {
      unused.front()->send_now(request);
      under_way.push_back({unused.front(), due, answer_size});
      unused.pop_front();
      due += std::chrono::nanoseconds(1'000'000'000 / chosen.rate);
    }
    for (awaited& each : under_way) {
      each.missing -= take_what_came(*each.peer);
      if (each.missing != 0) continue;
      times.push_back(std::chrono::duration<double, std::micro>(clock::now() - each.due).count());
      unused.push_back(each.peer);
    }
    std::erase_if(under_way, [](const awaited& each) { return each.missing == 0; });
    if (greedy) greedy->step();
  }

  std::ranges::sort(times);
  const auto at = [&](std::size_t thousandths) { return times[times.size() * thousandths / 1000]; };
  std::printf("{\"p50\": %.1f, \"p99\": %.1f, \"p99.9\": %.1f}\n", at(500), at(990), at(999));
}

}  // namespace probe
