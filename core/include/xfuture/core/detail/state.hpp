#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/cancel_node.hpp>
#include <xfuture/core/result.hpp>
#include <xfuture/core/watch.hpp>

namespace xf::detail {

class bridge_core;
class combination;
class loop_core;
struct wait_link;

/// What stands above a future. A stopping loop cancels tasks in this order, each kind only when the earlier have ended,
/// so that a cancellation comes down from the top and a shield on its way still holds.
enum class supervision : std::uint8_t {
  none,
  relayed,  ///< something that is no task and only forwards a cancellation, such as a group; nobody may await it
  direct,   ///< a task that awaits it, or a shield
};

/// What a future and its promises share. A writer claims it, stores a value or an error, and then publishes.
class state_base : public cancel_node {
 public:
  /// Futures and other owners are counted in one word, so that one load can tell a sole owner.
  static constexpr std::uint64_t one_future = 1;
  static constexpr std::uint64_t one_keeper = std::uint64_t{1} << 32;

  /// A pending state is born with one future and one promise, and a complete one with only the future.
  state_base(future_state initial, std::uint8_t plain_bin) noexcept
      : owners_(initial == future_state::pending ? one_future + one_keeper : one_future), state_(initial) {
    plain_bin_ = plain_bin;
  }

  void retain(std::uint64_t owner) noexcept { owners_.fetch_add(owner, std::memory_order_relaxed); }
  void release(std::uint64_t owner) noexcept {
    if (owners_.load(std::memory_order_acquire) == owner ||
        owners_.fetch_sub(owner, std::memory_order_acq_rel) == owner) {
      expire();
    }
  }

  /// All promises together are one keeper. The last one to leave a pending state closes it.
  void retain_promise() noexcept { promises_.fetch_add(1, std::memory_order_relaxed); }
  void release_promise() noexcept;

  future_state state() const noexcept { return state_.load(std::memory_order_acquire); }
  bool done() const noexcept { return state() != future_state::pending; }
  /// Whether the ownership graph has cleared it as garbage, after which it gives no new handle and no value.
  bool collected() const noexcept { return collected_.load(std::memory_order_relaxed); }

  /// Takes the sole right to write.
  bool claim() noexcept { return !claimed_.exchange(true, std::memory_order_acq_rel); }
  /// Replaces any value that was stored. Only for the writer, before it publishes.
  void store_error(const error& failure) noexcept {
    drop_value();
    error_ = failure;
  }
  /// Runs the token's callbacks first if the ending is `cancelled` or `closed`. The caller must be an owner.
  void publish(future_state ending) noexcept;
  /// Claims, and publishes an ending that has no value.
  bool end(future_state ending, const error* failure = nullptr) noexcept;

  /// Resolves and lets go of the promise, for a writer that knows that the first future has not been handed out yet.
  /// Does nothing, and returns false, if a token has been.
  bool resolve_unseen() noexcept {
    if (!pinned_once()) return false;
    state_.store(future_state::resolved, std::memory_order_relaxed);
    owners_.store(one_future, std::memory_order_relaxed);
    return true;
  }

  watch_status add_watch(watch& node) noexcept;
  bool detach_watch(watch& node, bool wait_for_notification) noexcept;

  bool readable() const noexcept {
    return state() == future_state::resolved && !taken_.load(std::memory_order_relaxed);
  }
  /// Why a complete state has no value to read. From then on the failure counts as seen.
  error read_error() noexcept;
  void mark_failure_seen() noexcept { error_seen_.store(true, std::memory_order_relaxed); }
  [[noreturn]] void raise();

  /// Notes that something on `loop` waits for this future and decides whether to cancel it.
  void set_supervisor(const loop_core* loop, supervision kind = supervision::direct) noexcept {
    supervisor_.store(reinterpret_cast<std::uintptr_t>(loop) | static_cast<std::uintptr_t>(kind),
                      std::memory_order_relaxed);
  }
  supervision supervision_on(const loop_core& loop) const noexcept {
    const std::uintptr_t kind = supervisor_.load(std::memory_order_relaxed) ^ reinterpret_cast<std::uintptr_t>(&loop);
    return kind <= static_cast<std::uintptr_t>(supervision::direct) ? static_cast<supervision>(kind)
                                                                    : supervision::none;
  }

  /// Notes the future that this one's producer waits for, for stall reports and dumps. `bound` means that this one
  /// cannot end before that one. The producer keeps `source` alive until `forget_source` and a lock of this state.
  void set_source(state_base& source, bool bound) noexcept {
    source_.store(reinterpret_cast<std::uintptr_t>(&source) | (bound ? is_bound : 0), std::memory_order_release);
  }
  /// The same for the several sources of a combinator.
  void set_sources(const combination& sources) noexcept {
    source_.store(reinterpret_cast<std::uintptr_t>(&sources) | is_combination, std::memory_order_release);
  }
  void forget_source() noexcept { source_.store(0, std::memory_order_relaxed); }
  /// Likewise for the operation that will end it, where null forgets.
  void set_operation(const bridge_core* operation) noexcept { operation_.store(operation, std::memory_order_release); }
  /// Waits until no `inspect()` on another thread still reads what has just been forgotten.
  void wait_for_inspection() noexcept {
    lock_.lock();
    lock_.unlock();
  }
  /// What this future waits for at this moment. Any thread.
  wait_link inspect();

 protected:
  bool has_one_future() const noexcept { return owners_.load(std::memory_order_acquire) % one_keeper == one_future; }
  /// Wins the right to move the value out.
  bool mark_taken() noexcept {
    if (!has_one_future()) return !taken_.exchange(true, std::memory_order_acq_rel);
    if (taken_.load(std::memory_order_relaxed)) return false;  // by a future that has gone since `readable()`
    taken_.store(true, std::memory_order_relaxed);
    return true;
  }

 private:
  friend struct graph_access;
  friend class postponed_listeners;

  static constexpr std::uintptr_t is_bound = 1;
  static constexpr std::uintptr_t is_combination = 2;

  virtual void drop_value() noexcept = 0;
  void expire() noexcept;
  void expire_in_bounded_stack() noexcept;
  void drop_contents() noexcept;
  /// Runs the listeners of a chain of complete states, or leaves them to the listener that is running.
  static void notify(state_base& first, state_base& last) noexcept;
  void notify_watches() noexcept;

  std::atomic<std::uint64_t> owners_;
  std::atomic<std::uint32_t> promises_{1};
  std::atomic<future_state> state_;
  std::atomic<bool> claimed_{false};
  std::atomic<bool> taken_{false};
  std::atomic<bool> error_seen_{false};
  list<watch> watches_;
  const watch* notifying_ = nullptr;
  state_base* next_postponed_ = nullptr;
  std::atomic<std::uintptr_t> supervisor_{0};  // a loop's address, with a `supervision` in its low bits
  std::atomic<std::uintptr_t> source_{0};      // an address, with those two flags in its low bits
  std::atomic<const bridge_core*> operation_{nullptr};
  std::optional<error> error_;
};

/// Stands for the `std::optional` of a future that has no value, and takes no room.
struct no_value {
  no_value() noexcept = default;
  explicit no_value(std::in_place_t /*tag*/) noexcept {}
  void emplace(nothing /*unused*/ = {}) const noexcept {}
  void reset() const noexcept {}
};

template <class T>
class state final : public state_base {
  static_assert(!std::is_reference_v<T>, "a future owns its value: use a pointer or std::reference_wrapper");
  static_assert(alignof(stored<T>) <= alignof(std::max_align_t), "a future cannot hold an over-aligned value");

 public:
  explicit state(future_state initial) noexcept : state_base(initial, plain_bin()) {}
  template <class... Args>
  explicit state(std::in_place_t /*tag*/, Args&&... args)
      : state_base(future_state::resolved, plain_bin()), value_(std::in_place, std::forward<Args>(args)...) {}

  /// Only for the writer. Returns the ending to publish, which is `failed` if the value's constructor threw.
  template <class... Args>
  future_state store_value(Args&&... args) noexcept {
    try {
      value_.emplace(std::forward<Args>(args)...);
      return future_state::resolved;
    } catch (...) {
      store_error(current_error());
      return future_state::failed;
    }
  }

  const_reference<T> read() {
    if (!readable()) raise();
    if constexpr (!std::is_void_v<T>) return *value_;
  }

  /// Reads for a future that is an rvalue.
  T take() {
    if (!readable()) raise();
    if constexpr (!std::is_void_v<T>) {
      if constexpr (is_copyable<T>::value) {
        if (std::is_trivially_copyable_v<T> || !has_one_future()) return *value_;
      }
      if (!mark_taken()) raise();
      return std::move(*value_);
    }
  }

 private:
  static constexpr std::uint8_t plain_bin() noexcept {
    static_assert(pool_bin_of(sizeof(state)) != 0);
    constexpr bool is_plain = std::is_trivially_destructible_v<stored<T>> && sizeof(state) <= pool_largest;
    return static_cast<std::uint8_t>(is_plain ? pool_bin_of(sizeof(state)) : 0);
  }

  void drop_value() noexcept override { value_.reset(); }

  [[no_unique_address]] std::conditional_t<std::is_void_v<T>, no_value, std::optional<stored<T>>> value_;
};

}  // namespace xf::detail
