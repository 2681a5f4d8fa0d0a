#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tests/core/helpers.hpp"

// The circumstances in which two calls can follow each other. None of them may change what the calls do.
namespace xf::test {

struct circumstance {
  enum class caller : std::uint8_t { one_task, two_tasks, listener, another_thread };

  std::string text() const {
    const strings names = {"one task", "two tasks", "a listener", "another thread"};
    return names[static_cast<std::size_t>(from)] + ", with a budget of " + std::to_string(budget);
  }

  /// Makes both calls, and gives the loop no turn between them.
  void call(const std::function<void()>& first, const std::function<void()>& second) const {
    const auto both = [&] {
      xf::detail::this_thread.budget = budget;
      first();
      if (from == caller::two_tasks) xf::detail::this_thread.refill_budget();
      second();
    };
    if (from == caller::listener) return both();
    if (from == caller::another_thread) return std::jthread(both).join();
    spawn([&] {
      both();
      return resolved();
    }).get();
  }

  caller from;
  int budget;
};

enum class budgets : bool { spent_and_full, all };

inline std::vector<circumstance> circumstances(budgets tried) {
  using enum circumstance::caller;
  constexpr int full = xf::detail::task_budget;
  std::vector<circumstance> all = {{another_thread, full}, {listener, full}, {listener, 0}};
  for (int budget = 0; budget <= full; budget += tried == budgets::all ? 1 : full) {
    all.push_back({one_task, budget});
    if (budget != full) all.push_back({two_tasks, budget});
  }
  return all;
}

/// Makes the calls once `arrive` has ended `gate`, a pending operation on the object. A listener is one of `gate`.
inline void call_after(const xfuture<void>& gate, const std::function<void()>& arrive, const circumstance& how,
                       const std::function<void()>& first, const std::function<void()>& second) {
  const bool listens = how.from == circumstance::caller::listener;
  const xfuture<void> passed = gate.then([&] {
    if (listens) how.call(first, second);
  });
  arrive();
  passed.get();
  if (!listens) how.call(first, second);
}

/// Waits until a call has ended, and tells what it gave.
using call_result = std::function<std::string()>;

inline call_result gave(std::string text) {
  return [text = std::move(text)] { return text; };
}

/// Gives "ok", or the kind of the error.
inline call_result gave(xfuture<void> future) {
  return [future] { return future.result() ? "ok" : error_kind_of(future); };
}

/// Gives what `show` makes of the value, or the kind of the error.
template <class T, class Show>
call_result gave(xfuture<T> future, Show show) {
  return [future, show] { return error_kind_of(future) == "none" ? show(future.get()) : error_kind_of(future); };
}

/// Compares what `run(first, second, how)` sees with what `predict(first, second)` says, for each pair of `calls` in
/// each circumstance that `run` answers for. A call has a `name`.
template <class Calls, class Run, class Predict>
void check_each_pair(const Calls& calls, budgets tried, Run run, Predict predict) {
  for (const auto& first : calls) {
    for (const auto& second : calls) {
      const strings expected = predict(first, second);
      for (const circumstance& how : circumstances(tried)) {
        const std::optional<strings> seen = run(first, second, how);
        if (!seen || *seen == expected) continue;
        INFO(first.name << ", then " << second.name << ", from " << how.text());
        CHECK(*seen == expected);
        break;
      }
    }
  }
  SUCCEED();
}

}  // namespace xf::test
