#pragma once

#include <optional>
#include <string>

#include <xfuture/core/detail/bridge_core.hpp>
#include <xfuture/core/function.hpp>

namespace xf::detail {

struct bridge_access;

/// The part of `xf::bridge` that does not depend on the value's type.
class bridge_base final : public bridge_core {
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
  bridge_base(state_base* target, void* operation, const operation_type& type) noexcept
      : bridge_core(target), operation_(operation), type_(type) {}
  ~bridge_base() override { drop_target(); }  // while the hook is still there

  std::string describe() const override { return type_.describe(operation_); }

  void set_hook(unique_function<void()> hook);
  void end_setup(const error* failure);

 private:
  void stop() override { hook_(); }
  void finish(future_state ending) noexcept override;
  void dispose() noexcept override;

  bool setup_ended_ = false;
  void* operation_;
  const operation_type& type_;
  unique_function<void()> hook_;
  std::optional<error> setup_failure_;
};

}  // namespace xf::detail
