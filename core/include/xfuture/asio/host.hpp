#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <xfuture/asio/detail/asio_watch.hpp>
#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/detail/loop_host.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/loop.hpp>

namespace xf::detail {

/// An Asio operation that ends a future, and so needs its context to run.
class host_operation : public list_node<host_operation> {
 public:
  /// Ends the future without the operation, since `stopping` cannot run it.
  virtual void abandon(const loop_core& stopping) noexcept = 0;

 protected:
  host_operation() = default;
  ~host_operation() = default;
};

/// Gives a loop its turns from an `io_context`, on whose reactor the loop's descriptors wait. Its handlers keep it
/// alive, and may run after the loop has gone.
class asio_host final : public loop_host {
 public:
  explicit asio_host(asio::io_context& context) noexcept
      : context_(context), scheduler_(asio::use_service<asio::detail::io_context_impl>(context)) {}

  /// Whether this thread's loop lives on `context`.
  static bool hosts_this_thread(const asio::execution_context& context) noexcept {
    return of_this_thread() != nullptr && &of_this_thread()->context_ == &context;
  }

  /// Takes note of `operation`, until it unlinks itself, if this thread's loop lives on `context`.
  /// Null stands for whichever context that is.
  static void track(host_operation& operation, const asio::execution_context* context) noexcept {
    asio_host* const host = of_this_thread();
    if (host != nullptr && (context == nullptr || hosts_this_thread(*context))) host->operations_.push_back(operation);
  }

 private:
  enum class turn_state : std::uint8_t { none, running, to_repeat };

  class hosted_watch final : public asio_watch {
   public:
    hosted_watch(asio_host& host, int descriptor, descriptor_observer& observer)
        : asio_watch(host.context_, *host.watches_, descriptor, observer), host_(&host) {}

   private:
    asio_host& host() const noexcept { return static_cast<asio_host&>(*host_); }

    void start_wait(readiness condition) noexcept override {
      host().on_wait_started();
      asio_watch::start_wait(condition);
    }
    void wait_ended(readiness condition) noexcept override {
      asio_watch::wait_ended(condition);
      host().on_wait_ended();
    }

    counted<loop_host> host_;
  };

  static asio_host*& of_this_thread() noexcept {
    static constinit thread_local asio_host* host = nullptr;
    return host;
  }

  void attach(loop_core& guest, watch_set& watches) override {
    alarm_.emplace(context_);
    guest_ = &guest;
    watches_ = &watches;
    of_this_thread() = this;
  }

  void detach() noexcept override {
    end_operations();
    of_this_thread() = nullptr;
    guest_ = nullptr;
    alarm_.reset();
    if (extra_work_ != 0) request_turn();
  }

  descriptor_watch::pointer watch(int descriptor, descriptor_observer& observer) override {
    return descriptor_watch::pointer(new hosted_watch(*this, descriptor, observer));
  }

  void request_turn() noexcept override {
    if (turn_requested_.exchange(true, std::memory_order_acq_rel)) return;
    try {
      asio::post(context_, [this, keeper = counted<loop_host>(this)] { take_turn(); });
    } catch (...) {
      turn_requested_.store(false, std::memory_order_release);
      log(log_level::error, "a loop's io_context could not be woken", current_error().message());
    }
  }

  void end_operations() noexcept override {
    while (host_operation* operation = operations_.pop_front()) operation->abandon(*guest_);
  }

  void take_turn() {
    turn_requested_.exchange(false, std::memory_order_acq_rel);
    if (guest_ == nullptr) return set_extra_work(0);
    // A task may run the context itself. The turn that it is in then asks for another.
    if (turn_ != turn_state::none) {
      turn_ = turn_state::to_repeat;
      return;
    }
    // A turn that throws must not leave the context with work that never ends.
    if (extra_work_ > 0) set_extra_work(0);
    turn_ = turn_state::running;
    host_plan plan{};
    try {
      plan = take_hosted_turn(*guest_);
    } catch (...) {
      turn_ = turn_state::none;
      throw;
    }
    const bool repeats = std::exchange(turn_, turn_state::none) == turn_state::to_repeat;
    if (repeats || plan.wait <= clock::duration::zero()) {
      request_turn();
    } else if (plan.wait != clock::duration::max()) {
      set_alarm(std::chrono::steady_clock::now() + plan.wait);
    }
    set_extra_work(plan.busy ? 1 : -waits_);
  }

  // Asio counts each wait as work, and runs while it has any. But a busy loop must keep the context running even with
  // no wait, and an idle one must not, although its pooled connections wait. So the count is corrected. It is lowered
  // only inside a handler, since at zero it would stop the context.
  void set_extra_work(std::ptrdiff_t wanted) noexcept {
    for (; extra_work_ < wanted; ++extra_work_) scheduler_.work_started();
    for (; extra_work_ > wanted; --extra_work_) scheduler_.work_finished();
  }

  void on_wait_started() noexcept {
    ++waits_;
    if (turn_ == turn_state::none) request_turn();
  }

  void on_wait_ended() noexcept {
    --waits_;
    if (extra_work_ < -waits_) set_extra_work(-waits_);
    request_turn();
  }

  // An alarm that comes early costs only a turn, so one is never put off.
  void set_alarm(std::chrono::steady_clock::time_point time) {
    if (alarm_is_set_ && alarm_->expiry() <= time) return;
    alarm_is_set_ = false;
    alarm_->expires_at(time);
    alarm_->async_wait([this, keeper = counted<loop_host>(this)](const std::error_code& failure) {
      if (failure != asio::error::operation_aborted) alarm_is_set_ = false;
      on_wait_ended();
    });
    ++waits_;
    alarm_is_set_ = true;
  }

  asio::io_context& context_;
  asio::detail::io_context_impl& scheduler_;  // its executors have the same two calls, but not in every configuration
  loop_core* guest_ = nullptr;
  watch_set* watches_ = nullptr;
  std::optional<asio::steady_timer> alarm_;
  list<host_operation> operations_;
  std::ptrdiff_t waits_ = 0;  // for descriptors and the alarm, until their handlers have run
  std::ptrdiff_t extra_work_ = 0;
  std::atomic<bool> turn_requested_{false};
  turn_state turn_ = turn_state::none;
  bool alarm_is_set_ = false;
};

template <>
struct host_traits<asio::io_context> {
  static counted<loop_host> make(asio::io_context& context) {
    return counted<loop_host>::adopt(new asio_host(context));
  }
};

}  // namespace xf::detail
