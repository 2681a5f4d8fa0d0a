#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <xfuture/core/clock.hpp>

// How far a hub's subscriber may fall behind, be it a socket or a reader.
namespace xf::websocket::detail {

/// What a queued message costs beside its bytes, so that empty ones are bounded too.
inline constexpr std::size_t queued_overhead = 256;

/// A subscriber's state while it lags by more than its hub's backlog.
struct catching_up {
  clock::time_point next_look;
  std::size_t lag_at_last_look;
};

/// Whether to cut off a subscriber that lags by `behind`. A publisher never waits, so even a fast one lags after a
/// burst. It may, by several backlogs, while it gains. The first look only measures, since the burst went on after the
/// lag had passed the limit.
inline bool lags_too_much(std::size_t behind, std::size_t max_backlog, std::optional<catching_up>& lagging,
                          clock::time_point now) noexcept {
  constexpr std::size_t backlogs_in_a_burst = 16;
  constexpr clock::duration time_between_looks = std::chrono::seconds(1);
  if (behind <= max_backlog) {
    lagging.reset();
    return false;
  }
  if ((behind - 1) / backlogs_in_a_burst >= max_backlog) return true;
  if (lagging && now < lagging->next_look) return false;
  if (lagging && behind >= lagging->lag_at_last_look) return true;
  lagging = catching_up{now + time_between_looks, lagging ? behind : SIZE_MAX};
  return false;
}

}  // namespace xf::websocket::detail
