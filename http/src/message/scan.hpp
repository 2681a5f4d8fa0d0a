#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Which bytes may stand where in a message, and fast ways past a run of them.
namespace xf::http::detail {

enum class char_class : std::uint8_t {
  token = 1,         // a method or a field's name
  text = 2,          // a field's value or a reason: anything but a control character, though a tab is allowed
  target = 4,        // text without blanks and '#'; wider than a URI's rules, since browsers leave much unescaped
  host = 8,          // a host name; no comma, which is what two joined Host fields would look like
  lower_token = 16,  // a field's name in HTTP/2
  plain_path = 32,   // anything but '%' and '?'
};

inline constexpr std::array<std::uint8_t, 256> char_classes = [] {
  std::array<std::uint8_t, 256> table{};
  for (unsigned code = 0; code < table.size(); ++code) {
    const auto among = [&](std::string_view set) { return set.find(static_cast<char>(code)) != set.npos; };
    const auto mark = [&](char_class kind) { table[code] |= static_cast<std::uint8_t>(kind); };
    const bool plain = (code >= '0' && code <= '9') || (code >= 'A' && code <= 'Z') || (code >= 'a' && code <= 'z');
    const bool visible = code > ' ' && code != 0x7f;
    if (plain || among("!#$%&'*+-.^_`|~")) mark(char_class::token);
    if ((plain || among("!#$%&'*+-.^_`|~")) && (code < 'A' || code > 'Z')) mark(char_class::lower_token);
    if (visible || among(" \t")) mark(char_class::text);
    if (!among("%?")) mark(char_class::plain_path);
    if (visible && code != '#') mark(char_class::target);
    if (plain || among("-._~%!$&'()*+;=")) mark(char_class::host);
  }
  return table;
}();

constexpr bool is_in(char_class kind, char c) noexcept {
  return (char_classes[static_cast<unsigned char>(c)] & static_cast<std::uint8_t>(kind)) != 0;
}

#ifdef __SSE2__
/// One bit for each of the 16 bytes that is not among the usual members of the class.
template <char_class Kind>
[[gnu::always_inline]] inline unsigned unusual_bytes(__m128i block) noexcept {
  const auto equal_to = [&](char c) { return _mm_cmpeq_epi8(block, _mm_set1_epi8(c)); };
  const auto between = [](__m128i values, char low, char high) {
    const __m128i distance = _mm_sub_epi8(values, _mm_set1_epi8(low));
    return _mm_cmpeq_epi8(_mm_min_epu8(distance, _mm_set1_epi8(static_cast<char>(high - low))), distance);
  };
  const auto bits = [](__m128i mask) { return static_cast<unsigned>(_mm_movemask_epi8(mask)); };

  if constexpr (Kind == char_class::text) {
    return bits(_mm_or_si128(between(block, 0, 0x1f), equal_to(0x7f)));
  } else if constexpr (Kind == char_class::target) {
    return bits(_mm_or_si128(between(block, 0, '#'), equal_to(0x7f)));
  } else if constexpr (Kind == char_class::plain_path) {
    return bits(_mm_or_si128(equal_to('%'), equal_to('?')));
  } else {
    const __m128i letters =
        between(_mm_or_si128(block, _mm_set1_epi8(Kind == char_class::lower_token ? 0 : 0x20)), 'a', 'z');
    return bits(_mm_or_si128(_mm_or_si128(letters, between(block, '0', '9')), between(block, '-', '.'))) ^ 0xffffU;
  }
}

inline __m128i load_16(const char* at) noexcept { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at)); }

/// Fills a block with the bytes of a text that has from 1 to 15, repeating some.
[[gnu::always_inline]] inline __m128i load_short(std::string_view text) noexcept {
  const auto both_ends = [&]<class Word>(Word first) {
    Word last = 0;
    std::memcpy(&first, &text.front(), sizeof first);
    std::memcpy(&last, text.data() + text.size() - sizeof last, sizeof last);
    return std::array<Word, 2>{first, last};
  };
  if (text.size() >= 8) {
    const auto [first, last] = both_ends(std::int64_t{});
    return _mm_set_epi64x(first, last);
  }
  if (text.size() >= 4) {
    const auto [first, last] = both_ends(std::int32_t{});
    return _mm_set_epi32(first, last, first, last);
  }
  const auto byte = [&](std::size_t index) { return std::uint32_t{static_cast<unsigned char>(text[index])}; };
  return _mm_set1_epi32(
      static_cast<int>((byte(0) * 0x01010000U) | (byte(text.size() / 2) << 8) | byte(text.size() - 1)));
}
#endif

/// The first byte from `at` that is not in the class, or `end`.
template <char_class Kind>
[[gnu::always_inline]] inline const char* skip(const char* at, const char* end) noexcept {
#ifdef __SSE2__
  while (end - at >= 16) {
    const unsigned unusual = unusual_bytes<Kind>(load_16(at));
    if (unusual == 0) {
      at += 16;
      continue;
    }
    at += std::countr_zero(unusual);
    if (!is_in(Kind, *at)) return at;
    ++at;
  }
#endif
  while (at != end && is_in(Kind, *at)) ++at;
  return at;
}

/// The length of the run of the class that `text` starts with.
template <char_class Kind>
std::size_t span_of(std::string_view text) noexcept {
  return static_cast<std::size_t>(skip<Kind>(text.data(), text.data() + text.size()) - text.data());
}

/// Whether every byte of `text` is in the class.
template <char_class Kind>
[[gnu::always_inline]] inline bool is_all(std::string_view text) noexcept {
  if (text.empty()) return true;
#ifdef __SSE2__
  unsigned unusual = unusual_bytes<Kind>(text.size() < 16 ? load_short(text) : load_16(&text[text.size() - 16]));
  for (std::size_t at = 0; at + 16 < text.size(); at += 16) unusual |= unusual_bytes<Kind>(load_16(&text[at]));
  if (unusual == 0) return true;
#endif
  return span_of<Kind>(text) == text.size();
}

/// Copies `text`, and returns its end. A short one costs no call.
[[gnu::always_inline]] inline char* copy_text(std::string_view text, char* to) noexcept {
  const std::size_t size = text.size();
  const auto both_ends = [&](std::size_t part) {
    std::memcpy(to, text.data(), part);
    std::memcpy(to + size - part, text.data() + size - part, part);
  };
  if (size > 32) {
    std::memcpy(to, text.data(), size);
  } else if (size >= 16) {
    both_ends(16);
  } else if (size >= 8) {
    both_ends(8);
  } else if (size >= 4) {
    both_ends(4);
  } else if (size != 0) {
    both_ends(1);
    to[size / 2] = text[size / 2];
  }
  return to + size;
}

inline bool is_token(std::string_view text) noexcept { return !text.empty() && is_all<char_class::token>(text); }

}  // namespace xf::http::detail
