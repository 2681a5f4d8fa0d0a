#include "redis/src/scanner.hpp"

#include <algorithm>
#include <charconv>

#include <xfuture/core/error.hpp>

namespace xf::redis::detail {
namespace {

// Far more than Redis can hold, and little enough that no sum overflows.
constexpr std::uint64_t most_due = std::uint64_t{1} << 48;

[[noreturn]] void refuse_input(std::string_view why) { throw exception(error_kind::protocol, "read from Redis", why); }

// Most lines are a few digits, for which a loop is quicker than a call.
std::size_t find_line_feed(std::string_view text) noexcept {
  const std::size_t brief = std::min<std::size_t>(text.size(), 8);
  for (std::size_t index = 0; index < brief; ++index) {
    if (text[index] == '\n') return index;
  }
  return text.find('\n', brief);
}

std::int64_t integer_in(std::string_view digits) {
  std::int64_t value = 0;
  const auto [end, fault] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (fault != std::errc() || end != digits.data() + digits.size()) refuse_input("a number is malformed");
  return value;
}

}  // namespace

std::size_t scanner::scan(std::string_view input) {
  std::string_view rest = input;
  while (!is_done()) {
    if (is_in_string_) {
      const std::size_t count = std::min<std::uint64_t>(string_due_, rest.size());
      rest.remove_prefix(count);
      string_due_ -= count;
      if (rest.size() < 2) break;
      if (!rest.starts_with("\r\n")) refuse_input("a string is longer than it said");
      rest.remove_prefix(2);
      is_in_string_ = false;
      continue;
    }
    const std::size_t end = find_line_feed(rest.substr(0, longest_line));
    if (end == std::string_view::npos) {
      if (rest.size() >= longest_line) refuse_input("a line is longer than 64 KiB");
      break;
    }
    if (end < 2 || rest[end - 1] != '\r') refuse_input("a line is malformed");
    take_line(rest.substr(0, end - 1));
    rest.remove_prefix(end + 1);
  }
  return input.size() - rest.size();
}

void scanner::take_line(std::string_view line) {
  --elements_due_;
  const char type = line.front();
  if (type == '+' || type == '-') return;
  if (type != ':' && type != '$' && type != '*') refuse_input("this is not Redis's protocol");
  const std::int64_t value = integer_in(line.substr(1));
  if (type == ':' || value == -1) return;
  const auto length = static_cast<std::uint64_t>(value);
  if (line[1] == '-' || length > most_due - elements_due_) refuse_input("a length is out of range");
  is_in_string_ = type == '$';
  (is_in_string_ ? string_due_ : elements_due_) += length;
}

}  // namespace xf::redis::detail
