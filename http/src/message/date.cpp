#include "http/src/message/date.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>

namespace xf::http::detail {
namespace {

constexpr std::int64_t last_second_of_9999 = 253'402'300'799;

#ifdef CLOCK_REALTIME_COARSE
constexpr clockid_t coarse_clock = CLOCK_REALTIME_COARSE;
#else
constexpr clockid_t coarse_clock = CLOCK_REALTIME;
#endif

struct cached_date {
  std::int64_t second = INT64_MIN;
  date_text text;
};

constinit thread_local cached_date cache;

}  // namespace

date_text format_date(std::int64_t unix_seconds) noexcept {
  namespace chrono = std::chrono;
  const chrono::sys_seconds moment{chrono::seconds(std::clamp<std::int64_t>(unix_seconds, 0, last_second_of_9999))};
  const chrono::sys_days day = chrono::floor<chrono::days>(moment);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss time(moment - day);

  date_text text;
  std::string_view("Www, 00 Mmm 0000 00:00:00 GMT").copy(text.characters.data(), text.characters.size());
  const auto put_name = [&](std::size_t offset, std::string_view names, std::size_t index) {
    names.copy(&text.characters[offset], 3, index * 3);
  };
  const auto put_number = [&](std::size_t last_offset, std::int64_t number) {
    for (; number != 0; number /= 10) text.characters[last_offset--] = static_cast<char>('0' + (number % 10));
  };
  put_name(0, "SunMonTueWedThuFriSat", chrono::weekday(day).c_encoding());
  put_number(6, static_cast<unsigned>(date.day()));
  put_name(8, "JanFebMarAprMayJunJulAugSepOctNovDec", static_cast<unsigned>(date.month()) - 1);
  put_number(15, static_cast<int>(date.year()));
  put_number(18, time.hours().count());
  put_number(21, time.minutes().count());
  put_number(24, time.seconds().count());
  return text;
}

std::string_view current_date() noexcept {
  timespec now{};
  clock_gettime(coarse_clock, &now);
  if (now.tv_sec != cache.second) cache = {now.tv_sec, format_date(now.tv_sec)};
  return cache.text.view();
}

}  // namespace xf::http::detail
