#pragma once

#include <optional>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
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

/// Gives a loop its turns from an `io_context`. Its handlers keep it alive, and may run after the loop has gone.
class asio_host final : public loop_host {
 public:
  explicit asio_host(asio::io_context& context) noexcept
      : context_(context), scheduler_(asio::use_service<asio::detail::io_context_impl>(context)) {}

  /// Takes note of `operation`, until it unlinks itself, if this thread's loop lives on `context`.
  /// Null stands for whichever context that is.
  static void track(host_operation& operation, const asio::execution_context* context) noexcept {
    asio_host* const host = of_this_thread();
    if (host != nullptr && (context == nullptr || context == &host->context_)) host->operations_.push_back(operation);
  }

 private:
  static asio_host*& of_this_thread() noexcept {
    static constinit thread_local asio_host* host = nullptr;
    return host;
  }

  void attach(loop_core& guest, int descriptor) override {
    alarm_.emplace(context_);
    events_.emplace(context_, descriptor);
    guest_ = &guest;
    of_this_thread() = this;
  }

  void detach() noexcept override {
    end_operations();
    of_this_thread() = nullptr;
    guest_ = nullptr;
    events_->release();
    events_.reset();
    alarm_.reset();
  }

  void request_turn() noexcept override {
    try {
      asio::post(context_, [this, keeper = counted<loop_host>(this)] { take_turn(); });
    } catch (...) {
      log(log_level::error, "a loop's io_context could not be woken", current_error().message());
    }
  }

  void end_operations() noexcept override {
    while (host_operation* operation = operations_.pop_front()) operation->abandon(*guest_);
  }

  void take_turn() {
    set_busy(false);
    if (guest_ == nullptr) return;
    const host_plan plan = take_hosted_turn(*guest_);
    set_busy(plan.busy);
    if (plan.wait <= clock::duration::zero()) return request_turn();
    watch_events();
    if (plan.wait != clock::duration::max()) set_alarm(std::chrono::steady_clock::now() + plan.wait);
  }

  // Only a busy loop counts as the context's work, and the two waits do not: each gives its count back as it starts,
  // and its handler takes it again. So idle connections are served while the context runs, but do not keep it running.
  // The count is lowered only inside a handler, since at zero it would stop the context.
  void set_busy(bool busy) noexcept {
    if (std::exchange(busy_, busy) != busy) busy ? scheduler_.work_started() : scheduler_.work_finished();
  }

  void watch_events() {
    if (watching_) return;
    events_->async_wait(asio::posix::stream_descriptor::wait_read, wake_up(watching_));
    scheduler_.work_finished();
    watching_ = true;
  }

  // An alarm that comes early costs only a turn, so one is never put off.
  void set_alarm(std::chrono::steady_clock::time_point time) {
    if (alarm_is_set_ && alarm_->expiry() <= time) return;
    alarm_->expires_at(time);
    alarm_->async_wait(wake_up(alarm_is_set_));
    scheduler_.work_finished();
    alarm_is_set_ = true;
  }

  struct waker {
    void operator()(const std::error_code& failure) const {
      auto& woken = static_cast<asio_host&>(*host);
      woken.scheduler_.work_started();
      if (failure == asio::error::operation_aborted && woken.guest_ != nullptr) return;
      *pending = false;
      woken.take_turn();
    }

    counted<loop_host> host;
    bool* pending;
  };
  waker wake_up(bool& pending) noexcept { return {counted<loop_host>(this), &pending}; }

  asio::io_context& context_;
  asio::detail::io_context_impl& scheduler_;  // its executors have the same two calls, but not in every configuration
  loop_core* guest_ = nullptr;
  std::optional<asio::posix::stream_descriptor> events_;
  std::optional<asio::steady_timer> alarm_;
  list<host_operation> operations_;
  bool busy_ = false;
  bool watching_ = false;
  bool alarm_is_set_ = false;
};

template <>
struct host_traits<asio::io_context> {
  static counted<loop_host> make(asio::io_context& context) {
    return counted<loop_host>::adopt(new asio_host(context));
  }
};

}  // namespace xf::detail
