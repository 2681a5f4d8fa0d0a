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
  const bool has_path;
  const load_count in_flight;
  std::atomic<clock::time_point> paused_until{};  // the epoch while it is healthy
};

/// Chooses among upstreams, and remembers which have failed. Any thread.
class balancer {
 public:
  explicit balancer(proxy_options options);

  std::size_t size() const noexcept { return upstreams_.size(); }
  bool any_has_path() const noexcept { return any_has_path_; }

  /// The best of those that are not in `tried`, which must leave one. A paused one is chosen only if all are paused.
  upstream& choose(const std::vector<const upstream*>& tried) noexcept;
  static void note_success(upstream& chosen) noexcept;
  /// Returns whether it was healthy until now.
  bool note_failure(upstream& chosen) const noexcept;

 private:
  std::deque<upstream> upstreams_;
  const clock::duration failure_pause_;
  bool any_has_path_ = false;
  std::atomic<std::size_t> turn_{0};
};

}  // namespace xf::http::detail
