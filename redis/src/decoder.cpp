#include <xfuture/redis/reply.hpp>

#include "redis/src/errors.hpp"
#include "redis/src/scanner.hpp"

namespace xf::redis {
namespace {

reply_kind kind_at(std::string_view wire) noexcept {
  if (wire.empty()) return reply_kind::nil;
  if (wire[0] == '+') return reply_kind::text;
  if (wire[0] == '-') return reply_kind::error;
  if (wire[0] == ':') return reply_kind::integer;
  if (wire[1] == '-') return reply_kind::nil;
  return wire[0] == '$' ? reply_kind::text : reply_kind::list;
}

// What stands between the type and the line's end.
std::string_view cut_line(std::string_view& rest) noexcept {
  const std::size_t end = rest.find('\n');
  const std::string_view line = rest.substr(1, end - 2);
  rest.remove_prefix(end + 1);
  return line;
}

std::size_t cut_length(std::string_view& rest) noexcept {
  std::size_t length = 0;
  std::size_t end = 1;
  for (; rest[end] != '\r'; ++end) length = (length * 10) + static_cast<std::size_t>(rest[end] - '0');
  rest.remove_prefix(end + 2);
  return length;
}

// No message shows a value, which may be a secret.
[[noreturn]] void refuse_shape(std::string_view why) { throw exception(error_kind::argument, "convert a reply", why); }

[[noreturn]] void refuse_kind(std::string_view rest, std::string_view otherwise) {
  const reply_kind found = kind_at(rest);
  if (found == reply_kind::error) detail::server_error("Redis", rest.substr(0, rest.find('\n') + 1)).raise();
  refuse_shape(found == reply_kind::nil ? "it is nil, which only a std::optional can hold" : otherwise);
}

}  // namespace

reply_kind reply::kind() const noexcept { return kind_at(wire_.view()); }

namespace detail {

std::size_t decoder::take_list() {
  if (kind_at(rest_) != reply_kind::list) refuse_kind(rest_, "it is one value, and not a list");
  return cut_length(rest_);
}

std::string_view decoder::take_text() {
  const reply_kind found = kind_at(rest_);
  if (found != reply_kind::text && found != reply_kind::integer) refuse_kind(rest_, "it is a list, and not one value");
  if (rest_.front() != '$') return cut_line(rest_);
  const std::size_t length = cut_length(rest_);
  const std::string_view text = rest_.substr(0, length);
  rest_.remove_prefix(length + 2);
  return text;
}

std::string_view decoder::take_whole() {
  const std::string_view whole = rest_.substr(0, scanner().scan(rest_));
  rest_.remove_prefix(whole.size());
  return whole;
}

bool decoder::skip_nil() {
  if (kind_at(rest_) != reply_kind::nil) return false;
  take_whole();
  return true;
}

bool decoder::take_bool() {
  if (skip_nil()) return false;
  const std::string_view text = take_text();
  if (text != "0" && text != "1" && text != "OK") refuse_shape("it is not 0, 1, OK or nil");
  return text != "0";
}

void decoder::take_list_of(std::size_t count) {
  const std::size_t found = take_list();
  if (found != count) refuse_shape("the list has " + std::to_string(found) + " items, not " + std::to_string(count));
}

std::size_t decoder::half_of(std::size_t count) {
  if (count % 2 != 0) refuse_shape("the list has an odd number of items, and so is not one of pairs");
  return count / 2;
}

void decoder::refuse_number() {
  throw exception(error_kind::range, "convert a reply", "it is not a number that this type can hold");
}

}  // namespace detail
}  // namespace xf::redis
