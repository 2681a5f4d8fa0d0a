#pragma once

#include <utility>

#include <xfuture/core/function.hpp>

namespace xf {

/// A copyable handle to a place where work can run, such as a loop or a GUI's event queue.
/// `execute` is called on any thread and must not block. It calls the work once, now or later, or else destroys it.
template <class Executor>
concept executor = requires(Executor& where, unique_function<void()> work) { where.execute(std::move(work)); };

namespace detail {

/// The default place for a continuation: the thread that ends its source.
struct where_it_ends {
  static void execute(const unique_function<void()>& work) { work(); }
};

/// What is kept of an executor. An owner that cannot be copied names its handle here.
template <class Executor>
struct executor_handle {
  using type = Executor;
};

}  // namespace detail

}  // namespace xf
