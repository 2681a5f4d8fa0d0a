#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/semaphore.hpp>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// Lets one coroutine at a time read on in a body, from any thread.
class read_lock {
 public:
  /// `input` must outlive it.
  explicit read_lock(const body& input) : source_(access::source_of(input)) {}

  std::optional<loop_handle> home() const noexcept { return source_ != nullptr ? source_->home() : std::nullopt; }

  /// Calls `start` with the lock for the coroutine to hold, or fails if another holds it.
  template <class F, class Future = std::invoke_result_t<F&, permit>>
  Future run(F start) const {
    permit held = lock_.try_lock();
    if (!held) return failed<typename Future::value_type>(overlapping_read());
    return start_near(source_,
                      [call = std::move(start), kept = std::move(held)]() mutable { return call(std::move(kept)); });
  }

 private:
  xf::mutex lock_;
  const body_source* source_;
};

}  // namespace xf::http::detail
