#include "retries.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "text.hpp"

namespace xfetch {
namespace {

constexpr std::array statuses_that_pass = {408, 429, 500, 502, 503, 504};
constexpr xf::clock::duration longest_back_off = std::chrono::minutes(10);
constexpr std::chrono::seconds longest_asked_wait = std::chrono::hours(6);

std::chrono::seconds wait_asked_by(const xf::http::response& answer) {
  const std::string text(answer.header("retry-after").value_or(""));
  std::uint64_t seconds = whole_number(text).value_or(0);
  if (std::tm date{}; ::strptime(text.c_str(), "%a, %d %b %Y %T GMT", &date) != nullptr) {
    seconds = static_cast<std::uint64_t>(std::max<std::time_t>(::timegm(&date) - std::time(nullptr), 0));
  }
  return std::chrono::seconds(std::min<std::uint64_t>(seconds, longest_asked_wait.count()));
}

}  // namespace

std::optional<xf::clock::duration> retries::after(const xf::http::response& answer) {
  const bool fails = answer.status() >= 400 && (given_.fail || given_.fail_with_body);
  const bool may_pass = std::ranges::count(statuses_that_pass, answer.status()) != 0;
  return may_pass || (fails && given_.retry_all) ? take_one(wait_asked_by(answer)) : std::nullopt;
}

std::optional<xf::clock::duration> retries::after(exit_code code, bool was_refused) {
  using enum exit_code;
  if (code == usage || code == cannot_read || code == bad_status) return std::nullopt;
  const bool may_pass = code == timeout || code == unknown_host || (was_refused && given_.retry_refused);
  return may_pass || given_.retry_all ? take_one({}) : std::nullopt;
}

std::optional<xf::clock::duration> retries::take_one(xf::clock::duration asked) {
  const bool has_end = given_.retry_max_time.count() != 0;
  if (left_ == 0 || (has_end && xf::clock::now() - start_ + asked >= given_.retry_max_time)) return std::nullopt;
  --left_;
  if (asked.count() != 0) return asked;
  if (given_.retry_delay.count() != 0) return given_.retry_delay;
  return std::exchange(back_off_, std::min(back_off_ * 2, longest_back_off));
}

}  // namespace xfetch
