#pragma once

#include <array>
#include <charconv>
#include <concepts>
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
