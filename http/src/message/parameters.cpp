#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include <xfuture/http/detail/request_values.hpp>
#include <xfuture/http/error.hpp>

namespace xf::http::detail {
namespace {

[[noreturn]] void refuse(parameter_name whose, const std::string& expected) {
  throw error(400,
              "the " + std::string(whose.place) + " parameter \"" + std::string(whose.name) + "\" is not " + expected);
}

template <class Number>
std::optional<Number> read_number(std::string_view text) noexcept {
  Number value{};
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (fault != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class Number>
Number parse_whole(std::string_view text, parameter_name whose, Number least, Number most) {
  const std::optional<Number> value = read_number<Number>(text);
  if (!value || *value < least || *value > most) {
    refuse(whose, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return *value;
}

}  // namespace

std::int64_t parse_signed(std::string_view text, parameter_name whose, std::int64_t least, std::int64_t most) {
  return parse_whole(text, whose, least, most);
}

std::uint64_t parse_unsigned(std::string_view text, parameter_name whose, std::uint64_t most) {
  return parse_whole<std::uint64_t>(text, whose, 0, most);
}

double parse_real(std::string_view text, parameter_name whose, long double most) {
  const std::optional<double> value = read_number<double>(text);
  if (!value || !std::isfinite(*value) || std::abs(*value) > most) refuse(whose, "a finite number");
  return *value;
}

bool parse_bool(std::string_view text, parameter_name whose) {
  if (text == "true" || text == "1") return true;
  if (text != "false" && text != "0") refuse(whose, "true, false, 1 or 0");
  return false;
}

}  // namespace xf::http::detail
