#pragma once

#include <memory>
#include <vector>

#include <xfuture/http/background.hpp>

namespace xf::http {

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
