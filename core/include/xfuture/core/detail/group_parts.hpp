#pragma once

#include <iterator>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/spawned.hpp>

// `Group` is always `task_group`. It is a parameter because that class is defined after these.
namespace xf::detail {

class group_core;
void retain(group_core& core) noexcept;
void release(group_core& core) noexcept;

error zero_limit() noexcept;
error missing_loop(std::string_view operation) noexcept;
/// Why a group cannot spawn a function on this thread, if it cannot.
std::optional<error> spawn_refusal(bool is_empty) noexcept;

/// A spawned member's function, which tells the caller of `spawn` when it has been started.
template <class F>
struct member_function {
  decltype(auto) operator()() {
    if (started.token().requested()) confirm_cancel();
    // A job returns only at its end.
    if constexpr (!returns_future<F>) started.resolve();
    const struct notice {
      const xpromise<void>& promise;
      ~notice() { promise.resolve(); }
    } on_return{started};
    return function();
  }

  F function;
  xpromise<void> started;
};

/// Waits for a group to have no members.
class group_waiter : public list_node<group_waiter> {
 public:
  /// On the thread that ended the last member.
  virtual void on_empty() noexcept = 0;

 protected:
  group_waiter() = default;
  ~group_waiter() = default;
};

/// The part of `with_group` that does not depend on the body's type.
class group_scope_base : public pooled, private watch, private group_waiter {
 public:
  virtual ~group_scope_base() = default;

  static std::string describe() { return "task group"; }

 protected:
  explicit group_scope_base(group_core& group) noexcept
      : watch([](watch& self) noexcept { static_cast<group_scope_base&>(self).on_body_ended(); }), group_(group) {}

  /// Ends the set-up of `out`. `body` is a member of the derived object, and is empty only after `body_threw`.
  void supervise(const any_future& body, bridge_base& out) noexcept;
  void body_threw(const error& failure) noexcept { failure_ = failure; }

 private:
  /// Reports as the body ended.
  virtual void forward_body() noexcept = 0;

  void on_body_ended() noexcept;
  void on_empty() noexcept override;

  group_core& group_;
  const any_future* body_ = nullptr;
  bridge_base* out_ = nullptr;
  std::optional<error> failure_;
  bool body_saw_cancel_ = false;
};

template <class Group, class Body>
class group_scope final : public group_scope_base {
 public:
  using value = eventual_value<Body, Group&>;

  group_scope(const Group& group, Body body)
      : group_scope_base(*access::core_of(group)), group_(group), body_(std::move(body)) {}

  xfuture<value> start() noexcept {
    xfuture<value> future = out_.future();
    try {
      outcome_ = call_as_future(body_, lent_);
    } catch (...) {
      body_threw(current_error());
    }
    supervise(outcome_, bridge_access::base_of(out_));
    return future;
  }

 private:
  void forward_body() noexcept override { forward_ending(outcome_, out_); }

  bridge<value> out_{this};
  const Group group_;
  Group lent_ = group_;  // the body may assign to it
  Body body_;
  xfuture<value> outcome_;
};

/// Spawns a member for each element, and reads the next one only when the last has been started.
template <class Group, class Range, class F>
class element_feeder final : public chained_task<void> {
 public:
  element_feeder(const Group& group, Range& range, F& function)
      : group_(group), function_(function), next_(std::ranges::begin(range)), end_(std::ranges::end(range)) {}

  void feed() noexcept {
    try {
      if (!spawn_next()) return static_cast<void>(out().resolve());
    } catch (...) {
      return static_cast<void>(out().fail(current_error()));
    }
    await(started_);
  }

 private:
  using iterator = decltype(std::ranges::begin(std::declval<Range&>()));
  using reference = std::iter_reference_t<iterator>;

  // An element that would not outlast the iterator's next step is kept with its task.
  struct call {
    using kept = std::conditional_t<std::forward_iterator<iterator> && std::is_lvalue_reference_v<reference>, reference,
                                    std::remove_cvref_t<reference>>;

    decltype(auto) operator()() {
      if constexpr (std::is_invocable_v<F&, kept>) {
        return function(std::forward<kept>(element));
      } else {
        return function(element);
      }
    }

    F& function;
    kept element;
  };

  bool spawn_next() {
    const local_scope inherited = locals().enter();
    if (started_.valid()) ++next_;
    if (next_ == end_) return false;
    started_ = group_.spawn(call{function_, *next_});
    return true;
  }

  void step() noexcept override {
    started_.state() == future_state::resolved ? feed() : forward_ending(started_, out());
  }

  Group group_;
  F& function_;
  iterator next_;
  decltype(std::ranges::end(std::declval<Range&>())) end_;
  xfuture<void> started_;
};

/// The body that `for_each` gives to `with_group`. `Range` is a reference if it is borrowed.
template <class Range, class F>
struct each_element {
  template <class Group>
  xfuture<void> operator()(const Group& group) {
    auto* feeder = new element_feeder<Group, std::remove_reference_t<Range>, F>(group, range, function);
    xfuture<void> future = feeder->future();
    feeder->feed();
    return future;
  }

  Range range;
  F function;
};

}  // namespace xf::detail
