#pragma once

#include <chrono>
#include <cstdint>

#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

inline constexpr clock::duration linger_time = std::chrono::seconds(2);

enum class parting_stage : std::uint8_t {
  flushing,   // the last bytes are going out
  lingering,  // they have gone, and what still comes is dropped, for `linger_time` at most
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

}  // namespace xf::http::detail
