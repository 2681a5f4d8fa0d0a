#pragma once

#include <cstddef>
#include <utility>

#include <xfuture/core/detail/owned.hpp>
#include <xfuture/core/loop.hpp>

namespace xf {

/// Owns a number of threads, each running a loop of its own. Its methods are for any thread.
class runtime {
 public:
  /// Returns once every loop is up. Throws an `argument` error unless `threads` is from 1 to 1024.
  explicit runtime(std::size_t threads, const loop_options& options = {});
  /// Stops the runtime, so it must not run on one of the runtime's own threads.
  ~runtime();

  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;

  std::size_t size() const noexcept;
  /// Throws a `range` error if there is no such loop.
  loop_handle at(std::size_t index) const;
  /// Each loop in turn.
  loop_handle next() const noexcept;

  /// `next().spawn(function, options)`.
  template <class F>
  xfuture<detail::eventual_value<F>> spawn(F function, const spawn_options& options = {}) const {
    return next().spawn(std::move(function), options);
  }

  /// Resolves when every loop has been without tasks, and cancels none. Cancelling only ends the wait.
  /// Fails with `state` in one of the runtime's own tasks.
  xfuture<void> drain() const;

  /// Stops every loop as `loop::stop()` does, and blocks until the threads have ended.
  /// Throws a `state` error on one of those threads.
  void stop();

 private:
  struct workers;
  detail::owned<workers> workers_;
};

}  // namespace xf
