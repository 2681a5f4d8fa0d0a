#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <xfuture/core/future.hpp>

namespace xf::detail {

enum class combining : std::uint8_t { any, race, all, gather, first };

/// Why `count` sources cannot be combined in that way, if they cannot.
std::optional<error> check_source_count(combining rule, std::size_t count) noexcept;

/// A pending combinator, apart from its types. Making it allocates all that it needs; then it takes its sources, and
/// is launched. Set-up, each watch and a running cancel hook hold it, and whoever lets go last ends its future.
class combination : public pooled, private cancel_hook {
 public:
  combination(const combination&) = delete;
  combination& operator=(const combination&) = delete;
  virtual ~combination();

  void add(any_future source) noexcept;
  /// Whether the sources so far already settle the outcome, so that no more work should be started.
  bool outcome_known() const noexcept { return outcome_known_; }
  /// Makes it fail with `why`, whatever the sources do.
  void refuse(const error& why) noexcept;
  void refuse_empty_callable() noexcept;
  /// Lists the sources that are pending. Any thread, under the lock of its future.
  void show(wait_link& link) const;

 protected:
  combination(combining rule, std::size_t capacity);

  /// Ends set-up, and may delete this.
  void listen() noexcept;

  std::size_t size() const noexcept { return size_; }
  std::size_t winner() const noexcept { return verdict_.load(std::memory_order_relaxed); }
  any_future& source(std::size_t index) const noexcept { return slots_[index].source; }

  /// Reads a resolved source as an rvalue.
  template <class T>
  stored<T> take(std::size_t index) const {
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return static_cast<state<T>*>(access::state_of(source(index)))->take();
    }
  }

  /// Stores the value of a combinator that has succeeded, and returns the ending to publish.
  virtual future_state store_result() = 0;

  state_base* out_ = nullptr;  // one promise
  bool keeps_callables_ = false;

 private:
  friend struct graph_access;

  struct slot : watch {
    slot(combination& parent, any_future watched) noexcept
        : watch(on_source_ended, on_watch_released), owner(parent), source(std::move(watched)) {}
    combination& owner;
    any_future source;
  };

  static constexpr std::size_t undecided = SIZE_MAX;
  static constexpr std::size_t by_cancellation = SIZE_MAX - 1;

  static void on_source_ended(watch& node) noexcept;
  static void on_watch_released(watch& node) noexcept;
  static void on_cancel(cancel_hook& hook) noexcept;

  std::span<slot> slots() const noexcept;
  bool waits_for_losers() const noexcept { return rule_ >= combining::gather; }
  bool is_decisive(const any_future& candidate) const noexcept;
  void decide(std::size_t verdict) noexcept;
  void act_once_listening_and_decided() noexcept;
  void cancel_sources() const noexcept;
  void let_go() noexcept;
  future_state conclude() noexcept;
  future_state conclude_without_a_value() noexcept;
  void skip_failures() const noexcept;

  combining rule_;
  bool outcome_known_ = false;
  std::atomic<bool> listening_or_decided_{false};
  std::atomic<std::uint32_t> holds_{1};
  std::atomic<std::size_t> verdict_{undecided};
  std::size_t capacity_;
  std::size_t size_ = 0;
  slot* slots_;
  std::optional<error> refusal_;
};

template <class Result>
class combination_of : public combination {
 public:
  using result_type = Result;

  /// Ends set-up, and may delete this.
  xfuture<Result> launch() noexcept {
    xfuture<Result> future = std::move(future_);
    listen();
    return future;
  }

 protected:
  combination_of(combining rule, std::size_t capacity)
      : combination(rule, capacity), future_(access::adopt(new state<Result>(future_state::pending))) {
    out_ = access::state_of(future_);
  }

  state<Result>& out() const noexcept { return static_cast<state<Result>&>(*out_); }

 private:
  xfuture<Result> future_;
};

template <class Range>
concept counted_range = requires(Range& range) {
  std::begin(range) != std::end(range);
  std::size(range);
};

template <class Range>
using element_of = std::remove_cvref_t<decltype(*std::begin(std::declval<Range&>()))>;

/// An rvalue container may be moved from, but not a view, which shows itself by staying writable when it is const.
template <class Range>
concept expiring_container = !std::is_reference_v<Range> && requires(const Range& range) {
  requires std::is_const_v<std::remove_reference_t<decltype(*std::begin(range))>>;
};

/// Combines the elements of `sources` with a new `Operation`.
template <class Operation, class Range>
xfuture<typename Operation::result_type> combine_range(combining rule, Range&& sources) {
  const auto count = static_cast<std::size_t>(std::size(sources));
  if (const auto refusal = check_source_count(rule, count)) return failed<typename Operation::result_type>(*refusal);
  auto* operation = new Operation(rule, count);
  try {
    auto next = std::begin(sources);
    for (std::size_t added = 0; added < count; ++added, ++next) {
      if constexpr (expiring_container<Range>) {
        operation->add(std::move(*next));
      } else {
        operation->add(*next);
      }
    }
  } catch (...) {
    operation->refuse(current_error());
  }
  return operation->launch();
}

}  // namespace xf::detail
