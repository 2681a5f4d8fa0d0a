#pragma once

#include <memory>
#include <string>
#include <vector>

#include <xfuture/core/clock.hpp>
#include <xfuture/http/hook.hpp>

namespace xf::http {

/// Work that runs beside a server's requests, as a task of its own. `every` and `background` make one.
struct background_work {
  hook<> function = {};
  clock::duration period = {};  ///< zero for work that is not periodic
  std::string name = {};        ///< for the log and the task dump
};

/// Calls `round` once in each `period`, first after one period. Rounds never overlap: after one that overruns, the next
/// begins at once, and those that were missed are not made up. A failure is logged, and the next round comes as usual.
/// Throws an `argument` error if `round` is empty or `period` is not positive.
background_work every(clock::duration period, hook<> round, std::string name = {});

/// Calls `function`, whose future may last for as long as the server does. A failure is logged, and it is called again
/// after a pause that grows from 1 s to 30 s. Throws an `argument` error if it is empty.
background_work background(hook<> function, std::string name = {});

/// Runs a list of background work, which can be replaced while it runs. A server has one for its options' list.
/// A copyable handle for any thread.
class background_runner {
 public:
  /// Throws an `argument` error for an empty function or a negative period.
  explicit background_runner(std::vector<background_work> work = {});
  // Never moved from, so that no handle is ever empty.
  background_runner(const background_runner&) noexcept = default;
  background_runner& operator=(const background_runner&) noexcept = default;
  ~background_runner() = default;

  /// Runs the list on this thread's loop. Cancelling cancels the work, and ends the future once all of it has ended.
  /// Fails with `state` if another call's future is still pending.
  xfuture<void> run() const;

  /// Cancels the work that runs, and starts `work` once all of that has ended. Periodic work keeps the schedule of its
  /// predecessor with the same name and period, and a round that was cut short is due at once. It never waits.
  /// Throws as the constructor does, and then changes nothing.
  void replace(std::vector<background_work> work) const;

 private:
  class state;

  std::shared_ptr<state> state_;
};

}  // namespace xf::http
