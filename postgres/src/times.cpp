#include <xfuture/postgres/detail/values.hpp>

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

// Times in the forms of `DateStyle = ISO` and `IntervalStyle = postgres`, which every connection has.
namespace xf::postgres::detail {
namespace {

using std::chrono::microseconds;

constexpr std::int64_t per_second = 1'000'000;
constexpr std::int64_t per_minute = 60 * per_second;
constexpr std::int64_t per_hour = 60 * per_minute;
constexpr std::int64_t per_day = 24 * per_hour;
constexpr std::int64_t last_year = 32'767;  // of std::chrono::year

std::int64_t multiply_add(std::int64_t count, std::int64_t unit, std::int64_t rest) {
  std::int64_t total = 0;
  if (__builtin_mul_overflow(count, unit, &total) || __builtin_add_overflow(total, rest, &total)) {
    refuse_value("it does not fit the type");
  }
  return total;
}

class time_scanner {
 public:
  time_scanner(std::string_view text, std::string_view complaint) noexcept : rest_(text), complaint_(complaint) {}

  bool at_end() const noexcept { return rest_.empty(); }

  bool skip(std::string_view word) noexcept {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  void require(bool holds) const {
    if (!holds) refuse_value(complaint_);
  }

  /// Zero if there is none.
  int sign() noexcept { return skip("-") ? -1 : static_cast<int>(skip("+")); }

  std::int64_t number() {
    std::uint32_t value = 0;
    const auto [end, fault] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(fault == std::errc());
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  std::int64_t number_after(std::string_view separator) {
    require(skip(separator));
    return number();
  }

  /// "HH[:MM[:SS[.ffffff]]]", in microseconds.
  std::int64_t clock_time() {
    const std::int64_t hours = number();
    std::int64_t below = skip(":") ? number() * per_minute : 0;
    if (skip(":")) below += number() * per_second;
    if (skip(".")) {
      const std::size_t before = rest_.size();
      std::int64_t fraction = number();
      require(before - rest_.size() <= 6);
      for (std::size_t digits = before - rest_.size(); digits < 6; ++digits) fraction *= 10;
      below += fraction;
    }
    return multiply_add(hours, per_hour, below);
  }

 private:
  std::string_view rest_;
  std::string_view complaint_;
};

void write_clock_time(std::string& out, std::int64_t length) {
  std::array<char, 64> text{};
  const auto part = [](std::int64_t value) { return static_cast<long long>(value); };
  std::snprintf(text.data(), text.size(), "%02lld:%02lld:%02lld.%06lld", part(length / per_hour),
                part(length / per_minute % 60), part(length / per_second % 60), part(length % per_second));
  out += text.data();
}

}  // namespace

microseconds read_time(std::string_view text) {
  const bool before_christ = text.ends_with(" BC");
  time_scanner in(text.substr(0, text.size() - (before_christ ? 3 : 0)), "it is not a date or a timestamp");
  const std::int64_t year = in.number();
  const std::int64_t month = in.number_after("-");
  const std::int64_t day = in.number_after("-");
  const std::int64_t of_day = in.skip(" ") ? in.clock_time() : 0;
  const int sign = in.sign();
  const std::int64_t offset = sign != 0 ? in.clock_time() : 0;
  in.require(in.at_end() && month <= 12 && day <= 31 && of_day <= per_day && offset <= per_day);
  if (year > last_year) refuse_value("it does not fit the type");

  const std::chrono::year_month_day date(std::chrono::year(static_cast<int>(before_christ ? 1 - year : year)),
                                         std::chrono::month(static_cast<unsigned>(month)),
                                         std::chrono::day(static_cast<unsigned>(day)));
  in.require(date.ok());
  return std::chrono::sys_days(date).time_since_epoch() + microseconds(of_day - sign * offset);
}

microseconds read_duration(std::string_view text) {
  if (text.find("year") != std::string_view::npos || text.find("mon") != std::string_view::npos) {
    refuse_value("an interval with months or years has no fixed length");
  }
  time_scanner in(text, "it is not an interval or a time of day");
  std::int64_t days = 0;
  if (text.find("day") != std::string_view::npos) {
    const int sign = in.sign();
    days = sign < 0 ? -in.number() : in.number();
    in.require(in.skip(" days") || in.skip(" day"));
    if (in.at_end()) return microseconds(multiply_add(days, per_day, 0));
    in.require(in.skip(" "));
  }
  const int sign = in.sign();
  const std::int64_t length = in.clock_time();
  in.require(in.at_end() && text.find(':') != std::string_view::npos);
  return microseconds(multiply_add(days, per_day, sign < 0 ? -length : length));
}

std::int64_t scale_exactly(std::int64_t count, std::int64_t times, std::int64_t over, std::uint64_t most) {
  if (count % over != 0) refuse_value("it is finer than the type can hold");
  const std::int64_t scaled = multiply_add(count / over, times, 0);
  if (static_cast<std::uint64_t>(scaled < 0 ? -(scaled + 1) : scaled) > most) refuse_value("it does not fit the type");
  return scaled;
}

void write_time(std::string& out, microseconds since_epoch) {
  constexpr std::int64_t most_days = (last_year - 2000) * 365;
  const auto days = std::chrono::floor<std::chrono::days>(since_epoch);
  if (std::abs(days.count()) > most_days) refuse_value("the time is out of range");
  const std::chrono::year_month_day date{std::chrono::sys_days(days)};
  const int year = static_cast<int>(date.year());
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02u-%02u ", year > 0 ? year : 1 - year,
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  out += text.data();
  write_clock_time(out, (since_epoch - days).count());
  out += year > 0 ? "+00" : "+00 BC";
}

void write_duration(std::string& out, microseconds length) {
  if (length.count() < 0) out += '-';
  write_clock_time(out, std::abs(length.count()));
}

}  // namespace xf::postgres::detail
