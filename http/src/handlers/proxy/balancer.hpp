#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include <xfuture/http/client.hpp>
#include <xfuture/http/proxy.hpp>

namespace xf::http::detail {

/// How many requests an upstream has. It is shared, since a body or a tunnel may outlive the proxy.
using load_count = std::shared_ptr<std::atomic<std::size_t>>;

struct leave_load {
  void operator()(std::atomic<std::size_t>* counted) const noexcept {
    counted->fetch_sub(1, std::memory_order_relaxed);
  }
  load_count kept;
};

/// Counts one request for as long as it lives. Empty where nothing is counted.
using load_share = std::unique_ptr<std::atomic<std::size_t>, leave_load>;

struct upstream {
  /// Throws an `argument` error if `target` or an option is bad.
  upstream(const std::string& target, const proxy_options& options);

  load_share take_share() const noexcept;

  const client sender;
  const load_count in_flight;
  std::atomic<clock::time_point> paused_until{};  // the epoch while it is healthy
  std::atomic<std::uint64_t> answers{0};
  std::atomic<unsigned> failures_in_a_row{0};  // of requests that were sent after its last answer
};

/// Chooses among upstreams, and remembers which have failed. Any thread.
class balancer {
 public:
  explicit balancer(proxy_options options);

  std::size_t size() const noexcept { return upstreams_.size(); }

  /// The best of those that are not in `tried`, which must leave one. A paused one is chosen only if all are paused.
  upstream& choose(const std::vector<const upstream*>& tried) noexcept;
  void note_success(upstream& chosen) const noexcept;
  /// It could not be reached, or hung up. Returns whether it was healthy until now.
  bool note_outage(upstream& chosen) const noexcept;
  /// It took a request, and its answer was late or malformed. That may well be the fault of one endpoint.
  void note_failed_request(upstream& chosen, std::uint64_t answers_before) const noexcept;

 private:
  std::deque<upstream> upstreams_;
  const clock::duration failure_pause_;
  std::atomic<std::size_t> turn_{0};
};

}  // namespace xf::http::detail
