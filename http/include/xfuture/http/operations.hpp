#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <xfuture/core/metrics.hpp>
#include <xfuture/http/middleware.hpp>

// Each class here is a copyable handle for any thread. What it hands out keeps its state alive.
// A request that routers give to a handler of `metrics` or `health` never waits for a slow access log.
namespace xf::http {

/// Counts requests for Prometheus, by method, route pattern and status. It is also the registry for a program's own
/// counters, gauges and histograms, which its page shows too.
class metrics : public metric_registry {
 public:
  metrics();

  /// Measures the requests that pass it. While they come, it also measures how late each loop's timers are.
  middleware recorder() const;
  /// Answers with `text()`.
  handler page() const;
  /// The library's figures and the program's own, in Prometheus's text format.
  std::string text() const;  // NOLINT(bugprone-derived-method-shadowing-base-method): it adds to that page

 private:
  class registry;

  explicit metrics(const std::shared_ptr<registry>& made);

  std::shared_ptr<registry> registry_;
};

/// Tells a supervisor whether the service is alive, and a balancer whether to send it requests.
class health {
 public:
  health();

  /// Answers 200 for as long as the loop runs.
  handler live() const;
  /// Answers 200 if it is ready and every check resolves, and otherwise 503 with the names of those that did not.
  handler ready() const;

  /// It starts ready. Call this with false from `server_options::on_shutdown`, and set a `shutdown_delay`.
  void set_ready(bool is_ready) const noexcept;
  /// `check` is called for each request to `ready()`, on its loop, and is cancelled after `limit`. Failures are logged.
  void add_check(std::string name, std::function<xfuture<void>()> check,
                 clock::duration limit = std::chrono::seconds(2)) const;

 private:
  struct state;

  std::shared_ptr<state> state_;
};

/// Shows what every task waits for, as `xf::dump_tasks` does. That names source files and peers, so guard its route.
class task_dump {
 public:
  task_dump();

  /// Sets the loops to show, as `server_options::on_start` gives them. Until then it shows the request's own.
  void watch(std::vector<loop_handle> loops) const;
  /// Answers with text, or for `?format=json` with a JSON list that has an item for each loop.
  /// A loop that does not answer within 5 s is reported as blocked, or as null.
  handler page() const;

 private:
  struct state;

  std::shared_ptr<state> state_;
};

}  // namespace xf::http
