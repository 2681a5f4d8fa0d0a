#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include <xfuture/core/detail/state.hpp>

namespace xf::detail {

/// The bridge's state machine, which ends a future only when nothing is left of its operation. `xf::bridge` adds a
/// stored cancel hook to it. The library's own operations override `stop` instead, which keeps an idle wait small.
///
/// Set-up and a running `stop` each hold a report back, and whoever lets go last finishes the operation.
class bridge_core : private cancel_hook {
 public:
  bridge_core(const bridge_core&) = delete;
  bridge_core& operator=(const bridge_core&) = delete;
  virtual ~bridge_core() { drop_target(); }

  state_base& target() const noexcept { return *target_; }
  /// What dumps show the operation as. Any thread.
  virtual std::string describe() const = 0;

  /// True for the operation's first report, which must then call one of the next three.
  bool begin_report() noexcept { return (flags_.fetch_or(reporting, std::memory_order_acq_rel) & reporting) == 0; }
  /// `pending` means that another producer has already claimed the future.
  void finish_report(future_state ending) noexcept;
  void finish_without_value(future_state ending, const error* failure) noexcept;
  template <class T, class... Args>
  void finish_with_value(Args&&... args) noexcept {
    auto& typed = static_cast<state<T>&>(*target_);
    finish_report(typed.claim() ? typed.store_value(std::forward<Args>(args)...) : future_state::pending);
  }

  /// Both steps in one. Each returns false if the operation has already reported.
  bool report(future_state ending, const error* failure = nullptr) noexcept;
  template <class T, class... Args>
  bool resolve(Args&&... args) noexcept {
    if (!begin_report()) return false;
    finish_with_value<T>(std::forward<Args>(args)...);
    return true;
  }

 protected:
  /// Takes over one promise of `target`.
  explicit bridge_core(state_base* target) noexcept : cancel_hook(run_stop), target_(target) {}

  enum class on_cancel : bool { nothing, stop };
  /// Ends set-up. It may delete the operation.
  void attach(on_cancel action) noexcept;
  /// Ends set-up, and stops the operation although nobody has cancelled it.
  void stop_at_once() noexcept;
  /// For an operation that is deleted without having reported. Its future is closed unless it has another promise.
  void drop_target() noexcept;

  /// Asks the operation to end. It runs at most once, on the cancelling thread, and never after a report.
  virtual void stop() = 0;
  /// Deletes the operation, and then publishes `ending`.
  virtual void finish(future_state ending) noexcept;
  /// Deletes the operation. A bridge that is only a member of it overrides this.
  virtual void dispose() noexcept { delete this; }

 private:
  enum flag : std::uint8_t { in_setup = 1, in_stop = 2, reporting = 4, reported = 8 };

  static void run_stop(cancel_hook& self) noexcept;
  void let_go(flag hold) noexcept;
  void detach(state_base& target) noexcept;

  state_base* target_;
  std::atomic<std::uint8_t> flags_{in_setup};
  future_state ending_ = future_state::pending;
  bool attached_ = false;
};

}  // namespace xf::detail
