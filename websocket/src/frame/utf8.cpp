#include "websocket/src/frame/utf8.hpp"

#include <array>
#include <cstring>

#include <xfuture/core/error.hpp>
#include <xfuture/websocket/message.hpp>

namespace xf::websocket {
namespace detail {
namespace {

// The second byte after E0, ED, F0 and F4 has a narrower range, which rules out long forms, surrogates and what lies
// past U+10FFFF.
enum utf8_state : unsigned { between, invalid, needs_1, needs_2, needs_3, after_e0, after_ed, after_f0, after_f4 };

constexpr utf8_state after_first_byte(unsigned byte) noexcept {
  if (byte < 0x80) return between;
  if (byte < 0xC2 || byte > 0xF4) return invalid;
  if (byte < 0xE0) return needs_1;
  if (byte == 0xE0) return after_e0;
  if (byte == 0xED) return after_ed;
  if (byte < 0xF0) return needs_2;
  if (byte == 0xF0) return after_f0;
  return byte == 0xF4 ? after_f4 : needs_3;
}

constexpr utf8_state next_state(unsigned state, unsigned byte) noexcept {
  const auto within = [byte](unsigned least, unsigned most, utf8_state next) {
    return byte >= least && byte <= most ? next : invalid;
  };
  switch (state) {
    case between: return after_first_byte(byte);
    case needs_1: return within(0x80, 0xBF, between);
    case needs_2: return within(0x80, 0xBF, needs_1);
    case needs_3: return within(0x80, 0xBF, needs_2);
    case after_e0: return within(0xA0, 0xBF, needs_1);
    case after_ed: return within(0x80, 0x9F, needs_1);
    case after_f0: return within(0x90, 0xBF, needs_2);
    case after_f4: return within(0x80, 0x8F, needs_2);
    default: return invalid;
  }
}

// One word holds a byte's effect on every state. A state is the offset of its own six bits there, so a step is a shift.
constexpr unsigned state_width = 6;
constexpr std::uint64_t state_mask = (1U << state_width) - 1;
constexpr std::array<std::uint64_t, 256> transitions = [] {
  std::array<std::uint64_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    for (unsigned state = between; state <= after_f4; ++state) {
      table[byte] |= std::uint64_t{next_state(state, byte)} * state_width << (state * state_width);
    }
  }
  return table;
}();

constexpr std::size_t short_block = 16;
constexpr std::size_t long_block = 128;

template <std::size_t Size>
bool begins_with_ascii(std::string_view text) noexcept {
  if (text.size() < Size) return false;
  std::uint64_t bits = 0;
  for (std::size_t at = 0; at < Size; at += sizeof(bits)) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof(word));
    bits |= word;
  }
  return (bits & 0x8080808080808080U) == 0;
}

std::uint64_t step_through(std::uint64_t state, std::string_view text) noexcept {
  for (const char byte : text) state = transitions[static_cast<unsigned char>(byte)] >> (state & state_mask);
  return state & state_mask;
}

}  // namespace

bool utf8_checker::feed(std::string_view piece) noexcept {
  std::uint64_t state = state_;
  while (piece.size() >= short_block) {
    const bool is_ascii = state == between && begins_with_ascii<short_block>(piece);
    if (!is_ascii) state = step_through(state, piece.substr(0, short_block));
    piece.remove_prefix(short_block);
    while (is_ascii && begins_with_ascii<long_block>(piece)) piece.remove_prefix(long_block);
  }
  state_ = static_cast<std::uint8_t>(step_through(state, piece));
  return state_ != invalid * state_width;
}

}  // namespace detail

message message::text(bytes data) {
  if (!detail::is_utf8(data.view())) {
    throw exception(error_kind::argument, "make a text message", "it is not UTF-8: send it as binary");
  }
  return {std::move(data), true};
}

}  // namespace xf::websocket
