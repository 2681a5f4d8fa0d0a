#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// The vocabulary of RFC 6455.
namespace xf::websocket::detail {

enum class role : bool { server, client };

enum class opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

inline constexpr std::uint8_t final_bit = 0x80;
inline constexpr std::uint8_t compressed_bit = 0x40;
inline constexpr std::uint8_t unused_bits = 0x30;
inline constexpr std::uint8_t opcode_bits = 0x0F;
inline constexpr std::uint8_t control_bit = 0x08;
inline constexpr std::uint8_t masked_bit = 0x80;
inline constexpr std::uint8_t length_in_2_bytes = 126;
inline constexpr std::uint8_t length_in_8_bytes = 127;

inline constexpr std::size_t longest_control_payload = 125;
inline constexpr std::size_t longest_close_reason = longest_control_payload - 2;
inline constexpr std::size_t largest_message = std::size_t{1} << 30;

namespace close_code {
inline constexpr std::uint16_t normal = 1000;
inline constexpr std::uint16_t going_away = 1001;
inline constexpr std::uint16_t protocol_error = 1002;
inline constexpr std::uint16_t none = 1005;
inline constexpr std::uint16_t abnormal = 1006;
inline constexpr std::uint16_t invalid_data = 1007;
inline constexpr std::uint16_t policy = 1008;
inline constexpr std::uint16_t too_large = 1009;
inline constexpr std::uint16_t internal_error = 1011;
inline constexpr std::uint16_t try_again_later = 1013;
}  // namespace close_code

/// Whether a close frame may carry it.
constexpr bool is_wire_code(int code) noexcept {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

/// What the handshake settled about permessage-deflate, seen from one side.
struct deflate_settings {
  bool agreed = false;
  bool sender_keeps_context = false;
  bool receiver_keeps_context = false;
  std::uint8_t sender_window_bits = 15;
};

/// All zeros leaves the bytes as they are.
struct masking_key {
  /// Copies `from` to `to`, masked or unmasked, and moves on by that many bytes. Returns whether the copy is all ASCII.
  bool apply(std::string_view from, char* __restrict to) noexcept {
    const auto narrow = std::bit_cast<std::uint32_t>(value);
    std::uint64_t bits = 0;
    std::size_t at = 0;
    const auto copy = [&]<class Word>(Word key) {
      Word word = 0;
      std::memcpy(&word, from.data() + at, sizeof(word));
      word ^= key;
      std::memcpy(to + at, &word, sizeof(word));
      bits |= word;
      at += sizeof(word);
    };
    for (std::size_t words = from.size() / 8; words != 0; --words) copy((std::uint64_t{narrow} << 32U) | narrow);
    if (from.size() % 8 >= 4) copy(narrow);
    for (std::size_t index = 0; index < from.size() % 4; ++index) copy(static_cast<std::uint8_t>(value[index]));
    skip(from.size());
    return (bits & 0x8080808080808080U) == 0;
  }

  /// Only moves on.
  void skip(std::size_t count) noexcept {
    const int shift = static_cast<int>(count % 4) * (std::endian::native == std::endian::little ? 8 : -8);
    value = std::bit_cast<decltype(value)>(std::rotr(std::bit_cast<std::uint32_t>(value), shift));
  }

  std::array<char, 4> value{};
};

}  // namespace xf::websocket::detail
