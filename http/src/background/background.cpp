#include <xfuture/http/background.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>

#include <xfuture/core.hpp>
#include <xfuture/http/background_runner.hpp>

namespace xf::http {
namespace {

constexpr clock::duration first_restart_pause = std::chrono::seconds(1);
constexpr clock::duration longest_restart_pause = std::chrono::seconds(30);

background_work checked_work(background_work work) {
  if (!work.function) throw exception(error_kind::argument, "background work", "the callable is empty");
  if (work.period < clock::duration::zero()) {
    throw exception(error_kind::argument, "background work", "the period is negative");
  }
  return work;
}

struct scheduled_work {
  std::string title() const { return work.name.empty() ? "background work" : work.name; }

  background_work work;
  clock::time_point due;  // of the round that is under way, or else of the next
};

std::vector<scheduled_work> succeed(std::vector<scheduled_work> earlier, const std::vector<background_work>& work) {
  std::vector<scheduled_work> all;
  all.reserve(work.size());
  for (const background_work& each : work) {
    const auto predecessor = std::ranges::find_if(earlier, [&](const scheduled_work& other) {
      return other.work.name == each.name && other.work.period == each.period;
    });
    all.push_back({each, predecessor != earlier.end() ? predecessor->due : clock::after(each.period)});
    if (predecessor != earlier.end()) earlier.erase(predecessor);
  }
  return all;
}

xfuture<void> call_once(const scheduled_work& item) { co_await item.work.function(); }

// Gives whether it resolved, and ends `cancelled` if it was cut short.
xfuture<bool> attempt(const scheduled_work& item) {
  const result<void> outcome = co_await xf::settle(call_once(item));
  if (outcome) co_return true;
  const bool is_stopping = this_task::token().requested();
  if (!is_stopping || !outcome.error().is(error_kind::cancelled)) {
    xf::detail::log_without_waiting(log_level::error, item.title() + " failed", outcome.error().message());
  }
  if (is_stopping) confirm_cancel();
  co_return false;
}

xfuture<void> run_rounds(scheduled_work& item) {
  for (;;) {
    co_await xf::sleep_until(item.due);
    if (this_task::token().requested()) co_return;
    co_await attempt(item);
    item.due = std::max(clock::now(), item.due + std::min(item.work.period, clock::never - item.due));
    // Rounds that overrun and never wait must still let the loop serve its requests.
    co_await xf::yield();
  }
}

xfuture<void> run_until_done(const scheduled_work& item) {
  clock::duration pause = first_restart_pause;
  while (!this_task::token().requested()) {
    const clock::time_point began = clock::now();
    if (co_await attempt(item)) co_return;
    if (clock::now() - began > longest_restart_pause) pause = first_restart_pause;
    co_await xf::sleep(pause);
    pause = std::min(pause * 2, longest_restart_pause);
  }
}

xfuture<void> run_until(const event& replaced, std::vector<scheduled_work>& all, task_group& tasks) {
  for (scheduled_work& each : all) {
    const std::string title = each.title();
    const bool is_periodic = each.work.period != clock::duration::zero();
    co_await tasks.spawn([&each, is_periodic] { return is_periodic ? run_rounds(each) : run_until_done(each); },
                         {.name = title});
  }
  co_await replaced.wait();
  tasks.cancel();
}

}  // namespace

class background_runner::state {
 public:
  static xfuture<void> run(std::shared_ptr<state> self) {
    const auto release = [](state* ended) { ended->is_running_ = false; };
    if (self->is_running_.exchange(true)) throw exception(error_kind::state, "background work", "it runs already");
    const std::unique_ptr<state, decltype(release)> claim(self.get(), release);

    std::vector<scheduled_work> all;
    while (!this_task::token().requested()) {
      all = succeed(std::move(all), self->take_latest());
      co_await with_group([&](task_group& tasks) { return run_until(self->replaced_, all, tasks); },
                          {.on_failure = on_failure::log});
    }
    confirm_cancel();
  }

  void replace(std::vector<background_work> work) {
    for (background_work& each : work) each = checked_work(std::move(each));
    const std::lock_guard guard(mutex_);
    latest_.swap(work);
    replaced_.set();
  }

 private:
  std::vector<background_work> take_latest() {
    const std::lock_guard guard(mutex_);
    replaced_.reset();
    return latest_;
  }

  std::mutex mutex_;
  std::vector<background_work> latest_;
  const event replaced_;
  std::atomic<bool> is_running_{false};
};

background_work every(clock::duration period, hook<> round, std::string name) {
  if (period <= clock::duration::zero()) throw exception(error_kind::argument, "every", "the period is not positive");
  return checked_work({std::move(round), period, std::move(name)});
}

background_work background(hook<> function, std::string name) {
  return checked_work({std::move(function), {}, std::move(name)});
}

background_runner::background_runner(std::vector<background_work> work) : state_(std::make_shared<state>()) {
  replace(std::move(work));
}

xfuture<void> background_runner::run() const { return state::run(state_); }

void background_runner::replace(std::vector<background_work> work) const { state_->replace(std::move(work)); }

}  // namespace xf::http
