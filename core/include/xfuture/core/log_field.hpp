#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <xfuture/core/error.hpp>

namespace xf {
namespace detail {
class log_line;
}

/// A name and a value, for a line of the log or for a span. It borrows both, so make it in the call that takes it.
/// The value is text, a number, a bool, a duration in seconds, an error's message, or what converts to text or a
/// number.
class log_field {
 public:
  log_field(std::string_view name, std::string_view text) noexcept : name_(name), text_(text) {}
  log_field(std::string_view name, const std::string& text) noexcept : name_(name), text_(text) {}
  /// For what converts to both of those, as `api::text` does.
  template <class Text>
    requires(std::is_class_v<Text> && std::is_convertible_v<const Text&, std::string_view> &&
             std::is_convertible_v<const Text&, const std::string&>)
  log_field(std::string_view name, const Text& text) noexcept : name_(name) {
    const std::string_view view = text;
    text_ = view;
  }
  log_field(std::string_view name, const char* text) noexcept : name_(name), text_(text != nullptr ? text : "") {}
  log_field(std::string_view name, const error& failure) noexcept : name_(name), text_(failure.message()) {}

  template <class Rep, class Period>
  log_field(std::string_view name, std::chrono::duration<Rep, Period> time) noexcept
      : log_field(name, std::chrono::duration<double>(time).count()) {}

  template <class Number>
    requires requires(const Number& number) { requires std::is_arithmetic_v<decltype(+number)>; }
  log_field(std::string_view name, const Number& number) noexcept : name_(name) {
    if constexpr (std::is_same_v<Number, bool>) {
      type_ = type::boolean;
      whole_ = number ? 1 : 0;
    } else if constexpr (std::is_floating_point_v<decltype(+number)>) {
      type_ = type::real;
      real_ = static_cast<double>(+number);
    } else {
      type_ = std::is_signed_v<decltype(+number)> ? type::integer : type::unsigned_integer;
      whole_ = static_cast<std::uint64_t>(+number);
    }
  }

 private:
  friend class span;
  friend class detail::log_line;

  enum class type : std::uint8_t { text, boolean, integer, unsigned_integer, real };

  std::string_view name_;
  std::string_view text_;
  std::uint64_t whole_ = 0;
  double real_ = 0;
  type type_ = type::text;
};

}  // namespace xf
