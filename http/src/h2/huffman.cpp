#include "http/src/h2/huffman.hpp"

#include <array>
#include <cstdint>
#include <tuple>
#include <utility>

namespace xf::http::h2::huffman {
namespace {

constexpr std::size_t end_of_string = 256;
constexpr unsigned longest_code = 30;
// Codes up to this length, which cover letters, digits and most punctuation, are decoded by one lookup.
constexpr unsigned lookup_bits = 10;

// The code is canonical: its words count up by length and then by symbol, so the lengths say it all.
// clang-format off
constexpr std::array<std::uint8_t, end_of_string + 1> lengths = {
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28,
    28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
     6, 10, 10, 12, 13,  6,  8, 11, 10, 10,  8, 11,  8,  6,  6,  6,
     5,  5,  5,  6,  6,  6,  6,  6,  6,  6,  7,  8, 15,  6, 12, 10,
    13,  6,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,
     7,  7,  7,  7,  7,  7,  7,  7,  8,  7,  8, 13, 19, 13, 14,  6,
    15,  5,  6,  5,  6,  5,  6,  6,  6,  5,  7,  7,  6,  6,  6,  5,
     6,  7,  6,  5,  5,  6,  7,  7,  7,  7,  7, 15, 11, 14, 13, 28,
    20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23,
    24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
    22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23,
    21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
    26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25,
    19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
    20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23,
    26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
    30};
// clang-format on

struct code_tables {
  struct short_code {
    std::uint8_t symbol;
    std::uint8_t length;  // zero if the bits start a longer one
  };

  std::array<std::uint32_t, lengths.size()> words{};
  std::array<short_code, 1U << lookup_bits> by_first_bits{};
  std::array<std::uint16_t, lengths.size()> symbols{};  // in the order of their words
  // For each length: its first word, and that word's place among the symbols.
  std::array<std::uint32_t, longest_code + 1> first_word{};
  std::array<std::uint16_t, longest_code + 2> first_place{};
};

constexpr code_tables tables = [] {
  code_tables made;
  std::uint32_t word = 0;
  std::uint16_t place = 0;
  for (std::uint8_t length = 1; length <= longest_code; ++length, word <<= 1) {
    made.first_word[length] = word;
    for (std::size_t symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths[symbol] != length) continue;
      const unsigned spare_bits = length <= lookup_bits ? lookup_bits - length : 0;
      for (std::uint32_t rest = 0; length <= lookup_bits && rest < 1U << spare_bits; ++rest) {
        made.by_first_bits[(word << spare_bits) | rest] = {static_cast<std::uint8_t>(symbol), length};
      }
      made.symbols[place++] = static_cast<std::uint16_t>(symbol);
      made.words[symbol] = word++;
    }
    made.first_place[length + 1] = place;
  }
  return made;
}();
static_assert(tables.words[end_of_string] == (1U << longest_code) - 1, "the code must be complete");

// The symbol and its length. The code is complete, so any bits start some word.
std::pair<std::size_t, unsigned> long_word_of(std::uint64_t bits) noexcept {
  for (unsigned length = lookup_bits + 1;; ++length) {
    const std::uint64_t place = tables.first_place[length] + (bits >> (64 - length)) - tables.first_word[length];
    if (place < tables.first_place[length + 1]) return {tables.symbols[place], length};
  }
}

}  // namespace

std::size_t encoded_size(std::string_view text) noexcept {
  std::size_t bits = 0;
  for (const char c : text) bits += lengths[static_cast<unsigned char>(c)];
  return (bits + 7) / 8;
}

char* encode(std::string_view text, char* out) noexcept {
  std::uint64_t bits = 0;
  unsigned count = 0;
  for (const char c : text) {
    const auto symbol = static_cast<unsigned char>(c);
    bits = (bits << lengths[symbol]) | tables.words[symbol];
    for (count += lengths[symbol]; count >= 8; count -= 8) *out++ = static_cast<char>(bits >> (count - 8));
  }
  if (count != 0) *out++ = static_cast<char>((bits << (8 - count)) | (0xffU >> count));
  return out;
}

// The bits are topped up only when the next word needs more than there are, which a short text never does.
char* decode(std::string_view code, char* out) noexcept {
  std::uint64_t bits = 0;  // the first `count` of them, from the top
  unsigned count = 0;
  const char* const end = code.data() + code.size();
  for (const char* next = code.data(); next != end;) {
    for (; count <= 56 && next != end; count += 8)
      bits |= std::uint64_t{static_cast<unsigned char>(*next++)} << (56 - count);
    for (;;) {
      const code_tables::short_code word = tables.by_first_bits[bits >> (64 - lookup_bits)];
      unsigned length = word.length;
      std::size_t symbol = word.symbol;
      if (length == 0) [[unlikely]]
        std::tie(symbol, length) = long_word_of(bits);
      if (length > count) break;
      if (symbol == end_of_string) return nullptr;
      *out++ = static_cast<char>(symbol);
      bits <<= length;
      count -= length;
    }
  }
  const bool is_padding = count < 8 && bits == ~(~std::uint64_t{0} >> count);
  return is_padding ? out : nullptr;
}

}  // namespace xf::http::h2::huffman
