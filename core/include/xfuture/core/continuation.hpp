#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/task_local.hpp>

// Makes `then`, `on_error` and `finally` of `xfuture` usable. They are described there.
namespace xf::detail {

/// A function that waits for its source, apart from its types.
class continuation_base : public pooled, private watch {
 public:
  continuation_base(const continuation_base&) = delete;
  continuation_base& operator=(const continuation_base&) = delete;
  virtual ~continuation_base() = default;

  static error empty_function(runs_on trigger) noexcept;
  std::string describe() const;

 protected:
  continuation_base(runs_on trigger, bool has_executor) noexcept;

  /// Ends set-up, and may delete this.
  void start(any_future source, bridge_base& out) noexcept;
  /// The function has returned a future.
  void await(any_future returned) noexcept;
  /// Reports how the source ended.
  void pass_source_on() noexcept;

  /// Calls the function, and then one of the two above, unless it reports.
  virtual void call() = 0;
  virtual void execute(unique_function<void()> work) = 0;
  /// These report the value of a future that has one.
  virtual void resolve_from_source() = 0;
  virtual void resolve_from_returned() = 0;

  any_future source_;
  any_future returned_;
  task_locals locals_ = task_locals::current();

 private:
  bool listen_to(const any_future& awaited) noexcept;
  void on_source_ended() noexcept;
  void on_returned_ended() noexcept;
  void hand_to_executor() noexcept;
  void run() noexcept;
  void forward_cancel_once_returned() noexcept;
  void pass_on(const any_future& ended, void (continuation_base::*resolve)()) noexcept;
  void fail(const error& failure) noexcept;

  bridge_base* out_ = nullptr;
  runs_on trigger_;
  bool has_executor_;
  std::atomic<bool> cancelled_or_returned_{false};
};

/// What a continuation's function is called with, or `void`. `Source` is `xfuture<T>`, with const for an lvalue.
template <runs_on Trigger, class Source, class T = typename Source::value_type>
using continuation_argument =
    std::conditional_t<Trigger == runs_on::value, std::conditional_t<std::is_const_v<Source>, const_reference<T>, T>,
                       std::conditional_t<Trigger == runs_on::failure, const error&, void>>;

template <class F, class Argument>
struct call_result : std::invoke_result<F&, Argument> {};
template <class F>
struct call_result<F, void> : std::invoke_result<F&> {};

template <runs_on Trigger, class Source, class F, class Executor>
class continuation final : public continuation_base {
  using input = typename Source::value_type;
  using argument = continuation_argument<Trigger, Source>;
  static_assert(
      requires { typename call_result<F, argument>::type; },
      "the function of then() takes the value, which is const unless the future is an rvalue; that of "
      "on_error() takes a const xf::error&; and that of finally() takes nothing");
  using returned = std::remove_cvref_t<typename call_result<F, argument>::type>;
  using returned_value = typename future_traits<returned>::value_type;
  using output = std::conditional_t<Trigger == runs_on::value, returned_value, input>;
  static_assert(Trigger != runs_on::failure || std::is_convertible_v<returned_value, input>,
                "the function of on_error() must give the future's type of value");
  static_assert(Trigger == runs_on::value || !std::is_const_v<Source> || is_copyable<stored<input>>::value,
                "on_error() and finally() pass the value on, so a future of a move-only value must be an rvalue");

 public:
  static xfuture<output> attach(Source& source, F& function, const Executor& where) {
    if (is_empty_callable(function)) return failed<output>(empty_function(Trigger));
    auto* operation = new continuation(function, where);
    xfuture<output> future = operation->out_.future();
    operation->start(std::move(source), bridge_access::base_of(operation->out_));
    return future;
  }

 private:
  continuation(F& function, const Executor& where)
      : continuation_base(Trigger, !std::is_same_v<Executor, where_it_ends>),
        function_(std::move(function)),
        executor_(where) {}

  template <class T>
  static state<T>& state_of(const any_future& future) noexcept {
    return static_cast<state<T>&>(*access::state_of(future));
  }

  decltype(auto) call_function() {
    const local_scope inherited = std::move(locals_).enter();
    if constexpr (std::is_void_v<argument>) {
      return function_();
    } else if constexpr (Trigger == runs_on::failure) {
      return function_(std::as_const(argument_.emplace(access::state_of(source_)->read_error())));
    } else if constexpr (std::is_const_v<Source>) {
      return function_(state_of<input>(source_).read());
    } else {
      return function_(std::move(argument_.emplace(state_of<input>(source_).take())));
    }
  }

  void call() override {
    if constexpr (future_traits<returned>::is_future) {
      await(call_function());
    } else if constexpr (Trigger == runs_on::any_ending) {
      static_cast<void>(call_function());
      pass_source_on();
    } else if constexpr (std::is_void_v<output>) {
      call_function();
      out_.resolve();
    } else {
      out_.resolve(call_function());
    }
  }

  void execute(unique_function<void()> work) override {
    auto where = std::move(executor_);  // the work may delete this operation before `execute` returns
    where.execute(std::move(work));
  }

  void resolve_from_source() override {
    if constexpr (Trigger != runs_on::value) resolve_from<input>(source_);
  }
  void resolve_from_returned() override {
    if constexpr (Trigger != runs_on::any_ending && future_traits<returned>::is_future) {
      resolve_from<returned_value>(returned_);
    }
  }

  template <class T>
  void resolve_from(const any_future& resolved) {
    if constexpr (std::is_void_v<T>) {
      out_.resolve();
    } else {
      out_.resolve(state_of<T>(resolved).take());
    }
  }

  bridge<output> out_{this};
  F function_;
  [[no_unique_address]] typename executor_handle<Executor>::type executor_;
  // Kept here, since a coroutine may refer to it after the call has returned.
  std::optional<std::conditional_t<Trigger == runs_on::failure, error,
                                   std::conditional_t<std::is_object_v<argument>, argument, nothing>>>
      argument_;
};

}  // namespace xf::detail
