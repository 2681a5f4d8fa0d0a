#pragma once

#include <cstddef>
#include <utility>

#include <xfuture/core/detail/waiter.hpp>

namespace xf {
namespace detail {
class semaphore_core;
}

/// Places of a semaphore, or the lock of a mutex, which it gives back when it is destroyed, on any thread.
/// A default or moved-from one holds nothing.
class [[nodiscard]] permit {
 public:
  permit() noexcept = default;
  permit(permit&&) noexcept = default;
  permit& operator=(permit other) noexcept {
    std::swap(core_, other.core_);
    std::swap(places_, other.places_);
    return *this;
  }
  ~permit() {
    if (core_) release();
  }

  explicit operator bool() const noexcept { return static_cast<bool>(core_); }
  /// Gives back now what it holds, if anything.
  void release() noexcept;

 private:
  friend class detail::semaphore_core;

  permit(detail::counted<detail::monitor> core, std::size_t places) noexcept
      : core_(std::move(core)), places_(places) {}

  detail::counted<detail::monitor> core_;
  std::size_t places_ = 0;
};

/// A fixed number of places, handed out strictly in the order of the calls.
/// A copyable handle for any thread, which needs no loop. Permits and waits may outlive it.
class semaphore {
 public:
  /// Throws an `argument` error if `places` is zero.
  explicit semaphore(std::size_t places);
  // Never moved from, so that no handle is ever empty.
  semaphore(const semaphore&) noexcept = default;
  semaphore& operator=(const semaphore&) noexcept = default;
  ~semaphore() = default;

  /// Resolves once so many places are free and every earlier call has been served. The future owns the permit until
  /// it is moved out, so a dropped one gives the places back. Cancelling leaves the line and takes nothing.
  /// Fails with `range` unless `places` is from 1 to all that there are.
  xfuture<permit> acquire(std::size_t places = 1) const;
  /// An empty permit where `acquire` would wait, and a thrown error where it would fail.
  permit try_acquire(std::size_t places = 1) const;

 private:
  detail::counted<detail::monitor> core_;
};

/// A semaphore with one place. Its lock may be held across a wait, belongs to no thread, and is not recursive.
class mutex {
 public:
  using guard = permit;

  xfuture<guard> lock() const { return place_.acquire(); }
  guard try_lock() const { return place_.try_acquire(); }

 private:
  semaphore place_{1};
};

}  // namespace xf
