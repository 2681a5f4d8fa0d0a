#pragma once

#include <atomic>

#include <xfuture/core/detail/bridge_base.hpp>
#include <xfuture/core/detail/counted.hpp>

namespace xf::detail {

/// The right to report to a bridge, shared by handles that may outlive its operation.
/// If the last one goes before anyone has taken the right, it reports `closed`.
class one_report : public pooled {
 public:
  explicit one_report(bridge_base& out) noexcept : out_(&out) {}

  /// The bridge for the first caller, who must then see to a report, and null for the others.
  bridge_base* take() noexcept { return out_.exchange(nullptr, std::memory_order_acq_rel); }

  /// Takes the right and reports an ending that has no value. Returns whether it did.
  bool report(future_state ending, const error* failure = nullptr) noexcept {
    bridge_base* out = take();
    return out != nullptr && out->report(ending, failure);
  }

  friend void retain(one_report& shared) noexcept { shared.handles_.add(); }
  friend void release(one_report& shared) noexcept {
    if (!shared.handles_.drop()) return;
    shared.report(future_state::closed);
    delete &shared;
  }

 private:
  use_count handles_;
  std::atomic<bridge_base*> out_;
};

}  // namespace xf::detail
