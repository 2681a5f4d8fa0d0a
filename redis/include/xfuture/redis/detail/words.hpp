#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <string_view>
#include <type_traits>

#include <xfuture/core/bytes.hpp>

namespace xf::redis::detail {

struct access;

template <class T, class... Others>
concept one_of = (std::same_as<T, Others> || ...);

/// Not a `bool` or a character, of which nobody could tell what Redis is to get.
template <class T>
concept number = std::is_arithmetic_v<T> && !one_of<T, bool, char, wchar_t, char8_t, char16_t, char32_t>;

template <class T>
concept pair_like = requires { typename T::first_type; };

/// A header is a type, a number and a line end.
constexpr std::size_t size_of_header(std::size_t value) noexcept {
  std::size_t size = 4;
  for (; value >= 10; value /= 10) ++size;
  return size;
}

// Each of these writes at `place`, and returns where it has ended.

inline char* put_line_end(char* place) noexcept {
  place[0] = '\r';
  place[1] = '\n';
  return place + 2;
}

inline char* put_header(char* place, char type, std::size_t value) noexcept {
  *place = type;
  char* const end = place + size_of_header(value) - 2;
  for (char* digit = end - 1; digit != place; value /= 10) *digit-- = static_cast<char>('0' + (value % 10));
  return put_line_end(end);
}

inline char* put_word(char* place, std::string_view word) noexcept {
  place = put_header(place, '$', word.size());
  return put_line_end(place + word.copy(place, word.size()));
}

/// Calls `take` with each word that an argument of a command stands for.
template <class T, class Take>
void each_word(const T& argument, const Take& take) {
  if constexpr (std::same_as<T, bytes>) {
    take(argument.view());
  } else if constexpr (std::convertible_to<const T&, std::string_view> && !std::is_null_pointer_v<T>) {
    take(std::string_view(argument));
  } else if constexpr (number<T>) {
    std::array<char, 48> digits;
    take(std::string_view(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), argument).ptr));
  } else if constexpr (pair_like<T>) {
    each_word(argument.first, take);
    each_word(argument.second, take);
  } else {
    static_assert(std::ranges::forward_range<const T>,
                  "an argument of a Redis command is a string, xf::bytes, a number, or a pair or a range of those");
    for (const auto& each : argument) each_word(each, take);
  }
}

}  // namespace xf::redis::detail
