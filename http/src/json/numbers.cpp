#include "http/src/json/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

constexpr long double past_64_bits = 0x1p64L;

// Whether a number as JSON writes it is exactly `whole`, which is an integer below 2^64, apart from its sign.
bool is_exactly(std::string_view text, long double whole) noexcept {
  constexpr long long far = 1'000'000'000'000;
  const std::size_t end_of_digits = std::min(text.find_first_of("eE"), text.size());
  long long exponent = 0;
  for (const char c : text.substr(end_of_digits)) {
    if (is_digit(c)) exponent = std::min((exponent * 10) + (c - '0'), far);
  }
  if (text.find('-', end_of_digits) != std::string_view::npos) exponent = -exponent;

  const std::string_view digits =
      text.substr(text.starts_with('-') ? 1 : 0, end_of_digits - (text.starts_with('-') ? 1 : 0));
  long long before_point = exponent + (std::ranges::find_if_not(digits, is_digit) - digits.begin());
  long double value = 0;
  for (const char c : digits) {
    if (!is_digit(c)) continue;
    if (before_point-- > 0) {
      value = std::min((value * 10) + (c - '0'), past_64_bits);
    } else if (c != '0') {
      return false;
    }
  }
  for (; before_point > 0 && value != 0 && value < past_64_bits; --before_point) value *= 10;
  return value == std::fabs(whole);
}

// An integer is kept if it comes back from the shortest text of the nearest value, as 12345000000 does from a float.
template <class Float>
bool fits_in(const nlohmann::json& value) noexcept {
  const long double number = number_in(value);
  const auto nearest = static_cast<Float>(number);
  if (value.is_number_float()) return std::isfinite(nearest) && (nearest != 0 || number == 0);
  if (nearest == number) return true;
  std::array<char, 32> text{};
  const char* const end = std::to_chars(text.begin(), text.end(), nearest, std::chars_format::scientific).ptr;
  return is_exactly({text.data(), end}, number);
}

}  // namespace

void rounded_numbers::note(const nlohmann::json& value, std::string_view text) {
  const long double number = number_in(value);
  if (std::fabs(number) >= past_64_bits || number != std::trunc(number)) return;
  const bool is_rounded = !is_exactly(text, number);
  if (!is_rounded) has_exact_ = true;
  if (is_rounded || !notes_.empty()) notes_.push_back({&value, static_cast<std::uint32_t>(notes_.size()), is_rounded});
}

void rounded_numbers::sort() noexcept {
  std::ranges::sort(notes_, {}, [](const noted& each) { return std::pair(each.place, ~each.order); });
}

// The first test also knows a copy of the value.
bool rounded_numbers::contains(const nlohmann::json& value) const noexcept {
  if (notes_.empty() || !value.is_number_float()) return false;
  const auto latest = std::ranges::lower_bound(notes_, &value, {}, &noted::place);
  return !has_exact_ || (latest != notes_.end() && latest->place == &value && latest->is_rounded);
}

long double number_in(const nlohmann::json& value) noexcept {
  using json = nlohmann::json;
  if (value.is_number_unsigned()) return static_cast<long double>(*value.get_ptr<const json::number_unsigned_t*>());
  if (value.is_number_integer()) return static_cast<long double>(*value.get_ptr<const json::number_integer_t*>());
  if (value.is_number_float()) return *value.get_ptr<const json::number_float_t*>();
  return *value.get_ptr<const json::boolean_t*>() ? 1 : 0;
}

std::string_view loss_in_cast(const nlohmann::json& value, json_number_type type, const rounded_numbers& rounded) {
  if (value.is_boolean()) return "type must be number, but is boolean";
  const long double number = number_in(value);
  if (!type.is_integer) {
    const bool fits = type.digits == std::numeric_limits<float>::digits    ? fits_in<float>(value)
                      : type.digits == std::numeric_limits<double>::digits ? fits_in<double>(value)
                                                                           : true;
    const bool has_vanished = number == 0 && rounded.contains(value);
    return fits && !has_vanished ? "" : "the number is too large, too small or too precise for its field";
  }
  if (value.is_number_float() &&
      (std::fabs(number) >= past_64_bits || number != std::trunc(number) || rounded.contains(value))) {
    return "the number is not an integer that its field can hold";
  }
  const auto most = static_cast<long double>(~std::uint64_t{0} >> (64 - type.digits));
  return number <= most && number >= (type.is_signed ? -most - 1 : 0) ? "" : "the number is out of its field's range";
}

}  // namespace xf::http::detail
