#include <atomic>
#include <mutex>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/operations.hpp>

#include "http/internal/succession.hpp"
#include "probe.hpp"

namespace xf::http {
namespace {

struct readiness_check {
  std::string name;
  std::function<xfuture<void>()> start;
  clock::duration limit;
};

xfuture<void> run_check(const readiness_check& check) { co_await xf::timeout(check.start(), check.limit); }

response uncached(response answer) { return std::move(answer).with_header("Cache-Control", "no-store"); }

}  // namespace

struct health::state {
  std::atomic<bool> is_ready{true};
  std::mutex mutex;
  std::vector<std::shared_ptr<const readiness_check>> checks;

  auto checks_now() {
    const std::lock_guard guard(mutex);
    return checks;
  }
};

health::health() : state_(std::make_shared<state>()) {}

handler health::live() const {
  return detail::as_probe([] { return uncached(text("ok\n")); });
}

handler health::ready() const {
  return detail::as_probe([shared = state_](request incoming) -> xfuture<response> {
    // After an upgrade a balancer's next connection reaches the new process, so it must not take this machine out.
    const bool is_going_away = incoming.draining().requested() && !detail::has_been_upgraded();
    if (!shared->is_ready || is_going_away) co_return uncached(error(503, "not ready"));
    const auto checks = shared->checks_now();
    std::vector<xfuture<void>> running;
    running.reserve(checks.size());
    for (const auto& check : checks) running.push_back(run_check(*check));

    std::string failed_names;
    for (std::size_t index = 0; index < checks.size(); ++index) {
      const result<void> outcome = co_await xf::settle(running[index]);
      if (outcome) continue;
      failed_names.append(failed_names.empty() ? "" : ", ").append(checks[index]->name);
      if (outcome.state() == future_state::cancelled) continue;
      xf::detail::log_without_waiting(log_level::warning, "the readiness check " + checks[index]->name + " failed",
                                      outcome.error().message());
    }
    co_return uncached(failed_names.empty() ? text("ok\n") : response(error(503, "not ready: " + failed_names)));
  });
}

void health::set_ready(bool is_ready) const noexcept { state_->is_ready = is_ready; }

void health::add_check(std::string name, std::function<xfuture<void>()> check, clock::duration limit) const {
  if (!check) detail::refuse_empty_callable("health::add_check");
  auto added = std::make_shared<const readiness_check>(readiness_check{std::move(name), std::move(check), limit});
  const std::lock_guard guard(state_->mutex);
  state_->checks.push_back(std::move(added));
}

}  // namespace xf::http
