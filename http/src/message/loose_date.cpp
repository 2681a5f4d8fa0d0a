#include "http/src/message/loose_date.hpp"

#include <algorithm>

#include "http/src/message/ascii.hpp"
#include "http/src/message/escape.hpp"

namespace xf::http::detail {
namespace {

using std::chrono::seconds;

// Removes a number of `least` to `most` digits from the start of `text`.
std::optional<int> take_number(std::string_view& text, std::size_t least, std::size_t most) noexcept {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  if (digits.size() < least || digits.size() > most) return std::nullopt;
  text.remove_prefix(digits.size());
  return static_cast<int>(parse_decimal(digits).value_or(0));
}

std::optional<int> number_in(std::string_view word, std::size_t least, std::size_t most) noexcept {
  return take_number(word, least, most);
}

std::optional<seconds> time_in(std::string_view word) noexcept {
  int total = 0;
  for (const int limit : {24, 60, 60}) {
    const std::optional<int> part = take_number(word, 1, 2);
    if (!part || *part >= limit) return std::nullopt;
    total = (total * 60) + *part;
    if (word.starts_with(':')) word.remove_prefix(1);
  }
  return seconds(total);
}

std::optional<int> month_in(std::string_view word) noexcept {
  constexpr std::string_view names = "janfebmaraprmayjunjulaugsepoctnovdec";
  for (std::size_t index = 0; index < 12; ++index) {
    if (equals_ignoring_case(word.substr(0, 3), names.substr(index * 3, 3))) return static_cast<int>(index + 1);
  }
  return std::nullopt;
}

}  // namespace

// Servers write these dates in many ways, so the parts are found by their shapes, in any order.
std::optional<std::int64_t> parse_date(std::string_view date) noexcept {
  const auto is_part = [](char c) { return is_digit(c) || c == ':' || is_letter(c); };
  std::optional<seconds> time;
  std::optional<int> day;
  std::optional<int> month;
  std::optional<int> year;
  const auto fills = [](auto& part, auto found) { return !part && (part = found).has_value(); };
  while (!date.empty()) {
    const std::string_view word(date.begin(), std::ranges::find_if_not(date, is_part));
    date.remove_prefix(std::min(word.size() + 1, date.size()));
    if (fills(time, time_in(word)) || fills(day, number_in(word, 1, 2)) || fills(month, month_in(word))) continue;
    fills(year, number_in(word, 2, 4));
  }
  if (!time || !day || !month || !year) return std::nullopt;
  if (*year < 100) *year += *year < 70 ? 2000 : 1900;
  const std::chrono::year_month_day when = std::chrono::year(*year) / *month / *day;
  if (!when.ok()) return std::nullopt;
  return (std::chrono::sys_days(when) + *time).time_since_epoch().count();
}

std::optional<seconds> time_until(std::string_view date) noexcept {
  const std::optional<std::int64_t> moment = parse_date(date);
  if (!moment) return std::nullopt;
  return seconds(*moment) - std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace xf::http::detail
