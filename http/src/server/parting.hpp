#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

inline constexpr clock::duration linger_time = std::chrono::seconds(2);

enum class parting_stage : std::uint8_t {
  flushing,   // the last bytes are going out
  lingering,  // the system has them, and what still comes is dropped
  over,
};

/// Takes a connection that has nothing more to say towards its close. Closing with bytes unread resets it, which can
/// destroy an answer before the client has read it, so it `lingers` if the client may send more.
inline parting_stage continue_parting(net::detail::stream_core& stream, bool lingers) noexcept {
  stream.consume(stream.input().size());
  if (lingers) stream.end_output();
  if (stream.failure() || stream.dismissed()) return parting_stage::over;
  if (!stream.drained()) {
    stream.notify_when_sent();
    return parting_stage::flushing;
  }
  return lingers && !stream.input_over() ? parting_stage::lingering : parting_stage::over;
}

/// Ends a connection at a shutdown's deadline. If it has said all that it had to, the system still delivers that.
inline void cut_short(net::detail::stream_core& stream, bool has_said_all) noexcept {
  constexpr clock::duration time_to_close = std::chrono::milliseconds(100);
  if (has_said_all && stream.drained() && !stream.dismissed()) return stream.close(time_to_close);
  stream.abort();
}

/// Follows a client as it takes the tail: the bytes that have left this process, and that the system still holds.
/// That can be megabytes, so no fixed time is enough for a slow client.
class tail_progress {
 public:
  /// Takes a look, `waited` after the one before or after the start.
  void look(const net::detail::stream_core& stream, clock::duration waited) noexcept {
    const std::uint32_t before = std::exchange(tail_, stream.backlog_below());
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
