#pragma once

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
  /// Takes a look, `waited` after the one before or after the start.
  void look(const net::detail::stream_core& stream, clock::duration waited) noexcept {
    const std::uint32_t before = std::exchange(tail_, stream.bytes_in_flight());
    still_for_ = tail_ != before ? clock::duration() : still_for_ + waited;
    has_stalled_ = still_for_ >= stream.limits().write_timeout;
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
  clock::duration still_for_{};
  std::uint32_t tail_ = 0;
  bool was_held_ = false;
  bool was_slow_ = false;
  bool has_stalled_ = false;
};

}  // namespace xf::http::detail
