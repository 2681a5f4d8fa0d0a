#include "api/src/json/times.hpp"

#include <chrono>
#include <optional>

#include <xfuture/api/detail/kind_of.hpp>
#include <xfuture/core/error.hpp>

#include "api/src/json/scalars.hpp"

namespace xf::api::detail {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t seconds_in_a_day = 86'400;
constexpr std::int64_t first_day = chrono::sys_days(chrono::year(0) / 1 / 1).time_since_epoch().count();
constexpr std::int64_t last_day = chrono::sys_days(chrono::year(9999) / 12 / 31).time_since_epoch().count();

/// Takes a time apart from the left. After a part that is not there, it has failed for good.
class time_scanner {
 public:
  explicit time_scanner(std::string_view content) noexcept : rest_(content) {}

  bool is_whole() const noexcept { return !has_failed_ && rest_.empty(); }
  bool at_digit() const noexcept { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }

  bool take(std::string_view choices) noexcept {
    if (rest_.empty() || choices.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void require(std::string_view choices) noexcept { has_failed_ |= !take(choices); }

  int number(int digits, int most) noexcept {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits, rest_.remove_prefix(1)) value = (value * 10) + (rest_.front() - '0');
    has_failed_ |= digits != 0 || value > most;
    return value;
  }

  std::int64_t day() noexcept {
    const int year = number(4, 9999);
    require("-");
    const int month = number(2, 12);
    require("-");
    const chrono::year_month_day date = chrono::year(year) / month / number(2, 31);
    has_failed_ |= !date.ok();
    return chrono::sys_days(date).time_since_epoch().count();
  }

  /// In seconds.
  std::int64_t hours_and_minutes() noexcept {
    const int hours = number(2, 23);
    require(":");
    return ((hours * 60) + number(2, 59)) * 60;
  }

  /// Nothing if it is finer than a tick.
  std::optional<std::int64_t> fraction(std::int64_t ticks_in_a_second) noexcept {
    if (!take(".")) return 0;
    std::int64_t ticks = 0;
    std::int64_t worth = ticks_in_a_second;
    bool is_exact = true;
    do {
      const int digit = number(1, 9);
      worth /= 10;
      ticks += digit * worth;
      is_exact = is_exact && (worth != 0 || digit == 0);
    } while (at_digit());
    return is_exact ? std::optional(ticks) : std::nullopt;
  }

  std::int64_t offset() noexcept {
    if (take("Zz")) return 0;
    if (take("-")) return -hours_and_minutes();
    require("+");
    return hours_and_minutes();
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

struct floored {
  floored(std::int64_t value, std::int64_t unit) noexcept : whole(value / unit), rest(value % unit) {
    if (rest >= 0) return;
    --whole;
    rest += unit;
  }

  std::int64_t whole;
  std::int64_t rest;
};

void append_two_digits(std::string& out, std::string_view before, std::int64_t number) {
  out += before;
  out += static_cast<char>('0' + (number / 10));
  out += static_cast<char>('0' + (number % 10));
}

void append_date(std::string& out, std::int64_t day) {
  if (day < first_day || day > last_day) refuse_bad_date();
  const chrono::year_month_day date{chrono::sys_days(chrono::days(day))};
  append_two_digits(out, "", static_cast<int>(date.year()) / 100);
  append_two_digits(out, "", static_cast<int>(date.year()) % 100);
  append_two_digits(out, "-", static_cast<unsigned>(date.month()));
  append_two_digits(out, "-", static_cast<unsigned>(date.day()));
}

}  // namespace

void refuse_bad_date() {
  throw exception(error_kind::argument, "write JSON", "a date is no day of the years 0 to 9999");
}

std::string read_time(const shape& type, std::string_view content, void* value) {
  time_scanner scan(content);
  std::int64_t count = scan.day();
  if (type.is == kind::time) {
    scan.require("Tt");
    std::int64_t seconds = (count * seconds_in_a_day) + scan.hours_and_minutes();
    scan.require(":");
    seconds += scan.number(2, 59);
    const std::optional<std::int64_t> ticks = scan.fraction(type.ticks_in_a_second);
    seconds -= scan.offset();
    if (!scan.is_whole()) return expectation_of(type);
    if (!ticks) return "has a finer fraction of a second than can be kept";

    // Before 1970 it counts back from the next second, so that the earliest time does not overflow on the way.
    const std::int64_t back = seconds < 0 ? 1 : 0;
    const std::int64_t day = floored(seconds, seconds_in_a_day).whole;
    if (day < first_day || day > last_day || __builtin_mul_overflow(seconds + back, type.ticks_in_a_second, &count) ||
        __builtin_add_overflow(count, *ticks - (back * type.ticks_in_a_second), &count)) {
      return "is too far in the past or the future";
    }
  }
  if (!scan.is_whole()) return expectation_of(type);
  store_integer(static_cast<std::uint64_t>(count), value, type.size);
  return {};
}

std::string write_time(const shape& type, const void* value) {
  std::string out;
  if (type.is == kind::date) {
    append_date(out, load_signed(value, type.size));
    return out;
  }
  const floored seconds(load_signed(value, type.size), type.ticks_in_a_second);
  const floored days(seconds.whole, seconds_in_a_day);
  append_date(out, days.whole);
  append_two_digits(out, "T", days.rest / 3600);
  append_two_digits(out, ":", days.rest / 60 % 60);
  append_two_digits(out, ":", days.rest % 60);
  if (seconds.rest != 0) {
    // The sum has a 1 in front of the fraction's leading zeros.
    std::string fraction = std::to_string(type.ticks_in_a_second + seconds.rest);
    fraction.front() = '.';
    while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
    out += fraction;
  }
  out += 'Z';
  return out;
}

}  // namespace xf::api::detail
