#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#include <xfuture/core/error.hpp>
#include <xfuture/core/function.hpp>

namespace xf {
namespace detail {
class fiber_state;
fiber_state* innermost_fiber() noexcept;
}  // namespace detail

struct fiber_options {
  std::size_t stack_size = std::size_t{256} * 1024;  ///< from 16 KiB to 1 GiB
};

/// A function on a stack of its own, which runs only inside `resume()`. It needs no loop, is no task, and stays on the
/// thread that first resumes it. In a job it may wait for futures as the job does.
class fiber {
 public:
  /// Owns `body`, which does not start yet. Throws an `argument` error if it is empty, and `memory` without a stack.
  explicit fiber(unique_function<void()> body, const fiber_options& options = {});
  /// Unwinds a suspended body, by an exception from its `suspend()` that it must let pass.
  /// That exception is no `std::exception`, so only a `catch (...)` has to rethrow it.
  ~fiber();

  fiber(fiber&& other) noexcept : core_(std::exchange(other.core_, nullptr)) {}
  fiber& operator=(fiber&& other) noexcept {
    fiber replaced(std::move(other));
    std::swap(core_, replaced.core_);
    return *this;
  }

  /// Runs the body up to its next `suspend()` and returns true, or to its end and returns false. Throws what it throws.
  /// Throws a `state` error if it has finished, is running, or belongs to another thread.
  bool resume();
  bool finished() const noexcept;

  /// Returns from the `resume()` of the innermost running fiber. Throws a `state` error outside one, and inside a
  /// coroutine, a job, a listener, a `no_suspend` scope or a `local_scope` that began within it.
  static void suspend();

 private:
  template <class T>
  friend class generator;

  /// Leaves `target` from inside it, even from within the fibers that it is resuming.
  static void suspend(detail::fiber_state& target, void* parcel);
  /// What the last suspension left for the resumer.
  void* take_parcel() noexcept;

  detail::fiber_state* core_;
};

/// A range whose body runs on a fiber, so that it can yield from any depth. It is read once, on one thread.
/// The body starts at `begin()`, and what it throws comes out of the iteration. Destroying it early unwinds the body.
/// When a job reads it, the body may `get()` futures, and the job waits.
template <class T>
class generator {
 public:
  /// What the body gets. It may be passed down, even into the body of another generator that this one reads.
  class yielder {
   public:
    /// Throws a `state` error outside the body.
    void operator()(T value) const { fiber::suspend(*home_, &value); }

   private:
    friend class generator;
    explicit yielder(detail::fiber_state& home) noexcept : home_(&home) {}

    detail::fiber_state* home_;
  };

  class iterator {
   public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    /// The value may be moved from, and is valid until the next step.
    T& operator*() const noexcept { return *owner_->current_; }
    iterator& operator++() {
      owner_->advance();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return owner_->current_ == nullptr; }

   private:
    friend class generator;
    explicit iterator(generator& owner) noexcept : owner_(&owner) {}

    generator* owner_;
  };

  /// Owns `body`, which takes a `yielder&`. Throws as `fiber` does.
  template <class Body>
    requires std::is_invocable_v<Body&, yielder&>
  explicit generator(Body body, const fiber_options& options = {}) : fiber_(bind(std::move(body)), options) {}

  iterator begin() {
    if (current_ == nullptr) advance();
    return iterator(*this);
  }
  std::default_sentinel_t end() const noexcept { return {}; }

  generator(generator&& other) noexcept
      : current_(std::exchange(other.current_, nullptr)), fiber_(std::move(other.fiber_)) {}
  generator& operator=(generator&& other) noexcept {
    current_ = std::exchange(other.current_, nullptr);
    fiber_ = std::move(other.fiber_);
    return *this;
  }
  ~generator() = default;

 private:
  template <class Body>
  static unique_function<void()> bind(Body body) {
    if (detail::is_empty_callable(body)) return {};
    return [kept = std::move(body)]() mutable {
      yielder yield(*detail::innermost_fiber());
      kept(yield);
    };
  }

  void advance() {
    current_ = nullptr;
    while (current_ == nullptr && !fiber_.finished() && fiber_.resume())
      current_ = static_cast<T*>(fiber_.take_parcel());
  }

  T* current_ = nullptr;
  fiber fiber_;
};

}  // namespace xf
