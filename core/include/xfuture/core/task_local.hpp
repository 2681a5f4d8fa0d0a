#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <xfuture/core/detail/local_table.hpp>
#include <xfuture/core/detail/thread_context.hpp>

namespace xf {

/// While it lives, the code that made it has other task-local values. It belongs on the stack, and scopes nest.
/// A coroutine or a job may wait inside one, and no other task then sees its values.
class [[nodiscard]] local_scope {
 public:
  local_scope(const local_scope&) = delete;
  local_scope& operator=(const local_scope&) = delete;
  ~local_scope() { detail::replace_locals(outer_); }

 private:
  friend class task_locals;

  explicit local_scope(detail::local_table* adopted) noexcept
      : outer_(std::exchange(detail::this_thread.locals, adopted)) {}

  detail::local_table* outer_;
};

/// All the task-local values that some code had at one moment, for a callback or a thread that inherits none by itself.
/// A counted handle for any thread. A default one has no values.
class task_locals {
 public:
  task_locals() noexcept = default;
  explicit task_locals(detail::local_table& adopted) noexcept : table_(&adopted) {}
  task_locals(const task_locals& other) noexcept : table_(detail::share(other.table_)) {}
  task_locals(task_locals&& other) noexcept : table_(std::exchange(other.table_, nullptr)) {}
  task_locals& operator=(task_locals other) noexcept {
    std::swap(table_, other.table_);
    return *this;
  }
  ~task_locals() { detail::let_go(table_); }

  /// Those of the calling code.
  static task_locals current() noexcept {
    task_locals shared;
    shared.table_ = detail::share(detail::this_thread.locals);
    return shared;
  }

  bool empty() const noexcept { return table_ == nullptr; }

  /// Puts these in place of all that the calling code has. Start work that serves many callers, such as a pool's
  /// connection, inside `xf::task_locals().enter()`, so that it does not keep the values of the first.
  local_scope enter() const& noexcept { return local_scope(detail::share(table_)); }
  local_scope enter() && noexcept { return local_scope(std::exchange(table_, nullptr)); }

 private:
  detail::local_table* table_ = nullptr;
};

namespace detail {
inline task_locals adopt_locals(local_table* owned) noexcept {
  return owned != nullptr ? task_locals(*owned) : task_locals();
}
}  // namespace detail

/// A variable that has its own value in each task, as a `thread_local` has in each thread. What a task calls, spawns or
/// starts inherits the value that it has at that moment: coroutines, jobs, continuations and work for a pool.
/// Declare it at namespace scope. Any thread, with or without a loop.
///
/// A continuation has the values of the code that attached it. A body's producer, a WebSocket's handler, a tunnel and
/// an `on_finished` callback have those of the code that made the body or the response, or added the callback. A watch,
/// a callback that a loop calls, such as a client's `on_head` or `dial`, and a thread of your own have none.
///
/// A task has one pointer for all its values. Setting one takes memory from the thread's free lists, and so none from
/// the heap in the steady state.
template <class T>
class task_local {
 public:
  constexpr task_local() noexcept = default;
  task_local(const task_local&) = delete;
  task_local& operator=(const task_local&) = delete;
  ~task_local() = default;

  /// Gives the calling code that value until the scope ends. Those that inherit it share it, perhaps on other threads,
  /// and the last of them destroys it.
  local_scope set(T value) const {
    auto* const made = new held(detail::assigned_key(key_), std::move(value));
    return detail::adopt_locals(detail::locals_with(made)).enter();
  }

  /// Null if the calling code has no value. It is valid until its scope ends or, if it was inherited, the caller does.
  const T* find() const noexcept {
    const detail::local_value* const found = detail::find_local(key_.load(std::memory_order_relaxed));
    return found != nullptr ? &static_cast<const held*>(found)->value : nullptr;
  }
  /// The same, but throws a `state` error if there is none.
  const T& get() const {
    const T* const found = find();
    if (found == nullptr) detail::refuse_missing_local();
    return *found;
  }

 private:
  struct held final : detail::local_value {
    static_assert(alignof(T) <= alignof(std::max_align_t), "a task_local cannot hold an over-aligned value");

    held(std::uint64_t variable, T&& given) : local_value(variable), value(std::move(given)) {}

    const T value;
  };

  mutable std::atomic<std::uint64_t> key_{0};
};

}  // namespace xf
