#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/semaphore.hpp>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// Lets one coroutine at a time read on in a body, from any thread.
class reading_turns {
 public:
  /// `input` must outlive it.
  explicit reading_turns(const body& input) : source_(access::source_of(input)) {}

  std::optional<loop_handle> home() const noexcept { return source_ != nullptr ? source_->home() : std::nullopt; }

  /// Calls `start` with a permit for the coroutine to keep.
  template <class F, class Future = std::invoke_result_t<F&, permit>>
  Future take(F start) const {
    permit turn = lock_.try_lock();
    if (!turn) return failed<typename Future::value_type>(overlapping_read());
    return start_near(source_,
                      [call = std::move(start), kept = std::move(turn)]() mutable { return call(std::move(kept)); });
  }

 private:
  xf::mutex lock_;
  const body_source* source_;
};

}  // namespace xf::http::detail
