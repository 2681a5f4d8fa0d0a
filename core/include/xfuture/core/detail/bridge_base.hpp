#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include <xfuture/core/detail/state.hpp>
#include <xfuture/core/function.hpp>

namespace xf::detail {

struct bridge_access;

/// The part of `xf::bridge` that does not depend on the value's type.
/// Set-up and a running cancel hook each hold a result back, and whoever lets go last finishes the operation.
class bridge_base : private cancel_hook {
 public:
  struct operation_type {
    void (*dispose)(void* operation) noexcept;
    std::string (*describe)(const void* operation);
  };

  template <class Operation>
  static constexpr operation_type type_of = {
      [](void* operation) noexcept { delete static_cast<Operation*>(operation); },
      []([[maybe_unused]] const void* operation) -> std::string {
        if constexpr (requires(const Operation& described) { described.describe(); }) {
          return static_cast<const Operation*>(operation)->describe();
        } else {
          return {};
        }
      }};

  /// Takes over one promise of `target`.
  bridge_base(state_base* target, void* operation, const operation_type& type) noexcept;
  ~bridge_base();

  bridge_base(const bridge_base&) = delete;
  bridge_base& operator=(const bridge_base&) = delete;

  state_base& target() const noexcept { return *target_; }
  std::string describe() const { return type_.describe(operation_); }

  void set_hook(unique_function<void()> hook);
  void end_setup(const error* failure);

  /// True for the operation's first report, which must then call `finish_report`.
  bool begin_report() noexcept { return (flags_.fetch_or(reporting, std::memory_order_acq_rel) & reporting) == 0; }
  /// `pending` means that another producer has already claimed the future.
  void finish_report(future_state ending) noexcept;
  bool report(future_state ending, const error* failure = nullptr) noexcept;

 private:
  enum flag : std::uint8_t { in_setup = 1, in_hook = 2, reporting = 4, reported = 8 };

  static void run_hook(cancel_hook& self) noexcept;
  void let_go(flag hold) noexcept;
  void finish() noexcept;
  void leave(state_base& target) noexcept;

  state_base* target_;
  void* operation_;
  const operation_type& type_;
  unique_function<void()> hook_;
  std::optional<error> setup_failure_;
  std::atomic<std::uint8_t> flags_{in_setup};
  future_state ending_ = future_state::pending;
  bool setup_ended_ = false;
  bool attached_ = false;
};

}  // namespace xf::detail
