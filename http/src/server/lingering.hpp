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
  /// Takes a look, whole seconds after the one before or after the start.
  void look(const net::detail::stream_core& stream, clock::duration waited) noexcept {
    const std::uint32_t before = std::exchange(tail_, stream.bytes_in_flight());
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(waited).count();
    seconds_still_ =
        tail_ != before ? 0 : static_cast<std::uint16_t>(std::min<std::int64_t>(seconds_still_ + seconds, UINT16_MAX));
    has_stalled_ = std::chrono::seconds(seconds_still_) >= stream.limits().write_timeout;
    was_slow_ = was_slow_ || tail_ != 0;
    was_held_ = tail_ != 0 || before != 0;
  }

  /// Whether the system held a tail at this look or at the one before, and at any look.
  bool was_held() const noexcept { return was_held_; }
  bool was_slow() const noexcept { return was_slow_; }
  /// Whether nothing has changed for the write timeout.
  bool has_stalled() const noexcept { return has_stalled_; }
  /// Closes the connection, with a reset if its client has stopped taking the tail.
  void close(net::detail::stream_core& stream) const noexcept { tail_ != 0 ? stream.abort() : stream.close(); }

 private:
  std::uint32_t tail_ = 0;
  std::uint16_t seconds_still_ = 0;
  bool was_held_ : 1 = false;
  bool was_slow_ : 1 = false;
  bool has_stalled_ : 1 = false;
};

}  // namespace xf::http::detail
