#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The numbers and the frame header of RFC 9113.
namespace xf::http::h2 {

inline constexpr std::string_view client_preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

inline constexpr std::size_t frame_header_size = 9;
/// Of a payload, in both directions. Larger frames would only let one stream hold up the others for longer.
inline constexpr std::size_t largest_frame = 16384;
inline constexpr std::size_t setting_size = 6;
inline constexpr std::uint32_t initial_window = 65535;
/// Also the largest window.
inline constexpr std::uint32_t largest_stream_id = INT32_MAX;

enum class frame_type : std::uint8_t {
  data,
  headers,
  priority,
  rst_stream,
  settings,
  push_promise,
  ping,
  goaway,
  window_update,
  continuation,
  priority_update = 0x10,
};

namespace flag {
inline constexpr std::uint8_t none = 0;
inline constexpr std::uint8_t end_stream = 0x01;
inline constexpr std::uint8_t ack = 0x01;
inline constexpr std::uint8_t end_headers = 0x04;
inline constexpr std::uint8_t padded = 0x08;
inline constexpr std::uint8_t priority = 0x20;
}  // namespace flag

enum class setting : std::uint16_t {  // it holds whatever a peer sends
  header_table_size = 1,
  enable_push,
  max_concurrent_streams,
  initial_window_size,
  max_frame_size,
  max_header_list_size,
  enable_connect_protocol = 8,
  no_rfc7540_priorities,
};

enum class error_code : std::uint32_t {  // it holds whatever a peer sends
  no_error,
  protocol_error,
  internal_error,
  flow_control_error,
  settings_timeout,
  stream_closed,
  frame_size_error,
  refused_stream,
  cancel,
  compression_error,
  connect_error,
  enhance_your_calm,
  inadequate_security,
  http_1_1_required,
};

constexpr std::string_view name_of(error_code code) noexcept {
  constexpr std::array<std::string_view, 14> names = {"NO_ERROR",
                                                      "PROTOCOL_ERROR",
                                                      "INTERNAL_ERROR",
                                                      "FLOW_CONTROL_ERROR",
                                                      "SETTINGS_TIMEOUT",
                                                      "STREAM_CLOSED",
                                                      "FRAME_SIZE_ERROR",
                                                      "REFUSED_STREAM",
                                                      "CANCEL",
                                                      "COMPRESSION_ERROR",
                                                      "CONNECT_ERROR",
                                                      "ENHANCE_YOUR_CALM",
                                                      "INADEQUATE_SECURITY",
                                                      "HTTP_1_1_REQUIRED"};
  const auto index = static_cast<std::size_t>(code);
  return index < names.size() ? names[index] : "an unknown error code";
}

/// Thrown, within this room only, for a fault that ends the connection.
struct connection_error {
  error_code code;
  const char* reason;  // static text
};

inline void require(bool holds, error_code code, const char* reason) {
  if (!holds) [[unlikely]] {
    throw connection_error{code, reason};
  }
}

/// The number in the first `Size` bytes, which must be there.
template <std::size_t Size>
constexpr std::uint32_t read_number(std::string_view text) noexcept {
  std::uint32_t number = 0;
  for (std::size_t index = 0; index < Size; ++index) number = (number << 8) | static_cast<unsigned char>(text[index]);
  return number;
}

/// A stream's number or a window's increment, whose top bit is reserved.
constexpr std::uint32_t read_31_bits(std::string_view text) noexcept { return read_number<4>(text) & INT32_MAX; }

template <std::size_t Size>
constexpr char* write_number(char* at, std::size_t number) noexcept {
  for (std::size_t index = Size; index-- != 0;) *at++ = static_cast<char>(number >> (8 * index));
  return at;
}

struct frame_header {
  std::size_t length = 0;
  frame_type type = frame_type::data;
  std::uint8_t flags = flag::none;
  std::uint32_t stream_id = 0;

  static constexpr frame_header read(std::string_view text) noexcept {
    return {read_number<3>(text), static_cast<frame_type>(text[3]), static_cast<std::uint8_t>(text[4]),
            read_31_bits(text.substr(5))};
  }
  /// Returns where the payload goes.
  constexpr char* write(char* at) const noexcept {
    at = write_number<3>(at, length);
    *at++ = static_cast<char>(type);
    *at++ = static_cast<char>(flags);
    return write_number<4>(at, stream_id);
  }
  constexpr bool has(std::uint8_t wanted) const noexcept { return (flags & wanted) != 0; }
};

}  // namespace xf::http::h2
