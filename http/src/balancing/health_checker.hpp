#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/core/metrics.hpp>

#include "http/src/balancing/balancer.hpp"

namespace xf::http::detail {

enum class check_rounds : bool { one, until_cancelled };

struct checker_options {
  std::string name;
  std::optional<health_check> check;
  std::optional<metric_registry> metrics;
  std::optional<xf::tls::client_context> tls = {};
  http2_mode http2 = http2_mode::off;
  std::string greeting = {};  // what each connection begins with
};

/// Checks the upstreams of a balancer, and follows their names. Requests under way do not hold it, so that its figures
/// leave the metrics as soon as its proxy or relay has been replaced. Any thread.
class health_checker {
 public:
  /// `earlier` may be null. Throws an `argument` error that names a bad option.
  health_checker(balancer_options upstreams, checker_options options, const health_checker* earlier);

  const std::shared_ptr<balancer>& upstreams() const noexcept { return balancer_; }
  /// Runs on this thread's loop. Resolves at once if there are no checks.
  static xfuture<void> run(std::shared_ptr<const health_checker> self, check_rounds rounds);

 private:
  class report;
  struct watched_target;

  xfuture<void> watch(watched_target& target, check_rounds rounds) const;
  xfuture<upstream_list> look_up(watched_target& target) const;
  xfuture<void> check(std::size_t target, const upstream& member) const;
  xfuture<void> ask(const upstream& member) const;

  const checker_options options_;
  const std::shared_ptr<balancer> balancer_;
  std::vector<std::shared_ptr<report>> reports_;  // for each target
  mutable std::atomic<clock::time_point> due_{};  // so that a single round is not repeated at once
};

}  // namespace xf::http::detail
