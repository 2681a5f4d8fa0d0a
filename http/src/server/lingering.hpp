#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

/// Closing with bytes unread resets a connection, which can destroy an answer before the client has read it. So a
/// server lingers if the client may send more: it drops what comes, and looks this often whether it may close.
inline constexpr clock::duration linger_time = std::chrono::seconds(2);

/// Follows a client as it takes the tail: the bytes that have left this process, and that the system still holds.
/// That can be megabytes, so no fixed time is enough for a slow client.
class tail_progress {
 public:
  struct finding {
    bool is_held;      // the system holds a tail
    bool was_held;     // at this look or at the one before
    bool has_stalled;  // nothing has changed for the write timeout
  };

  /// Takes a look, whole seconds after the one before or after the start.
  finding look(const net::detail::stream_core& stream, clock::duration waited) noexcept {
    const std::uint32_t tail = stream.bytes_in_flight();
    const std::uint16_t before = std::exchange(mark_, static_cast<std::uint16_t>(tail == 0 ? 0 : 1 + (tail % 65'521)));
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(waited).count();
    seconds_still_ = (mark_ != before ? 0 : std::min<std::int64_t>(seconds_still_ + seconds, INT16_MAX)) & INT16_MAX;
    was_slow_ = was_slow_ || tail != 0;
    return {tail != 0, tail != 0 || before != 0, std::chrono::seconds(seconds_still_) >= stream.limits().write_timeout};
  }
  /// Whether the system held a tail at any look.
  bool was_slow() const noexcept { return was_slow_; }

 private:
  std::uint16_t mark_ = 0;  // changes with the tail's size, and is zero without one
  std::uint16_t seconds_still_ : 15 = 0;
  bool was_slow_ : 1 = false;
};

}  // namespace xf::http::detail
