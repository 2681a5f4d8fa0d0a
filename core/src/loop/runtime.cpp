#include <xfuture/core/runtime.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <xfuture/core/log.hpp>

#include "core/internal/loop_core.hpp"
#include "core/src/sync/blocking.hpp"

namespace xf {
namespace {

constexpr std::size_t most_threads = 1024;

void run_worker(const loop_options& options, const xpromise<loop_handle>& started, const promise_and_future<void>& stop,
                std::shared_ptr<detail::pool_threads> pool) noexcept {
  try {
    const loop own(options);
    detail::use_for_blocking(std::move(pool));
    started.resolve(loop_handle(own));
    // By the token too: inside a listener, which may destroy a runtime, the future's own wake-up is put off.
    stop.future.wait(clock::never, stop.promise.token());
  } catch (...) {
    const error failure = detail::current_error();
    if (!started.fail(failure)) log(log_level::error, "a runtime's loop failed", failure.message());
  }
}

// Waits for each loop's drain in turn. It needs no loop of its own, since plain threads ask for it too.
class drain_all final : public detail::pooled, private watch {
 public:
  explicit drain_all(std::vector<xfuture<void>> drains)
      : watch([](watch& self) noexcept { static_cast<drain_all&>(self).advance(); }), drains_(std::move(drains)) {}

  xfuture<void> launch() noexcept {
    xfuture<void> future = out_.future();
    out_.on_cancel([this] { std::ranges::for_each(drains_, &any_future::cancel); });
    advance();
    out_.ready();
    return future;
  }

 private:
  void advance() noexcept {
    while (next_ != drains_.size()) {
      if (drains_[next_++].add_watch(*this) == watch_status::pending) return;
    }
    const auto cancelled = [](const any_future& drain) { return drain.state() == future_state::cancelled; };
    std::ranges::any_of(drains_, cancelled) ? out_.cancel() : out_.resolve();
  }

  bridge<void> out_{this};
  std::vector<xfuture<void>> drains_;
  std::size_t next_ = 0;
};

}  // namespace

struct runtime::workers {
  ~workers() { join(); }

  void join() noexcept {
    stop.promise.close();
    const std::lock_guard guard(joining);
    threads.clear();
  }

  bool owns_this_thread() const noexcept {
    return std::ranges::any_of(loops, [](const auto& each) { return detail::access::core_of(each)->is_current(); });
  }

  promise_and_future<void> stop = make_promise<void>();
  std::shared_ptr<detail::pool_threads> pool = detail::make_blocking_threads();  // joined by the last loop to stop
  std::vector<loop_handle> loops;
  std::atomic<std::size_t> turn{0};
  std::mutex joining;
  std::vector<std::jthread> threads;
};

runtime::runtime(std::size_t threads, const loop_options& options) {
  if (threads == 0 || threads > most_threads) {
    throw exception(error_kind::argument, "start a runtime",
                    "threads is " + std::to_string(threads) + ", not from 1 to " + std::to_string(most_threads));
  }
  auto made = std::make_unique<workers>();
  while (made->loops.size() < threads) {
    auto started = make_promise<loop_handle>();
    made->threads.emplace_back(run_worker, options, std::move(started.promise), std::cref(made->stop), made->pool);
    // Not `wait()`, which a running loop would refuse; a thread takes only moments to start.
    for (detail::backoff wait; !started.future.done();) wait.pause();
    made->loops.push_back(started.future.get());
  }
  workers_ = std::move(made);
}

runtime::~runtime() {
  if (!workers_->owns_this_thread() && !workers_->pool->owns_this_thread()) return;
  log(log_level::error, "a runtime cannot be destroyed on one of its own threads");
  flush_logs();
  std::terminate();
}

std::size_t runtime::size() const noexcept { return workers_->loops.size(); }

loop_handle runtime::at(std::size_t index) const {
  if (index >= size()) throw exception(error_kind::range, "runtime::at", "there is no loop " + std::to_string(index));
  return workers_->loops[index];
}

loop_handle runtime::next() const noexcept {
  return workers_->loops[workers_->turn.fetch_add(1, std::memory_order_relaxed) % size()];
}

xfuture<void> runtime::drain() const {
  if (workers_->owns_this_thread()) return this_loop().drain();
  std::vector<xfuture<void>> drains;
  drains.reserve(size());
  for (const loop_handle& each : workers_->loops) drains.push_back(each.drain());
  return (new drain_all(std::move(drains)))->launch();
}

void runtime::stop() {
  if (workers_->owns_this_thread() || workers_->pool->owns_this_thread()) {
    throw exception(error_kind::state, "stop a runtime", "one of its own threads would wait for itself");
  }
  workers_->join();
}

}  // namespace xf
