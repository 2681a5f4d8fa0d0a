#include <xfuture/http/headers.hpp>

#include <algorithm>
#include <functional>
#include <string>

#include <xfuture/core/error.hpp>

#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http {
namespace {

using detail::append_line;
using detail::char_class;
using detail::value_of;
using xf::detail::byte_buffer;

// The offending byte is described and never quoted, since the message may go into a log.
std::string describe(char c) {
  switch (c) {
    case '\r': return "a carriage return (CR)";
    case '\n': return "a line feed (LF)";
    case '\0': return "a NUL";
    case ' ': return "a space";
    case ':': return "a colon";
    default: break;
  }
  constexpr std::string_view digits = "0123456789abcdef";
  const auto code = static_cast<unsigned char>(c);
  return std::string("the byte 0x") + digits[code / 16] + digits[code % 16];
}

[[noreturn]] void refuse(const std::string& reason) { throw exception(error_kind::argument, "set a header", reason); }

void check(std::string_view name, std::string_view value) {
  if (detail::is_token(name) && detail::is_all<char_class::text>(value)) return;
  if (name.empty()) refuse("the name is empty");
  if (const std::size_t good = detail::span_of<char_class::token>(name); good != name.size()) {
    refuse("the name holds " + describe(name[good]) + " after \"" + std::string(name.substr(0, good)) + '"');
  }
  if (const std::size_t good = detail::span_of<char_class::text>(value); good != value.size()) {
    refuse("the value of " + std::string(name) + " holds " + describe(value[good]));
  }
}

bool points_into(const byte_buffer& buffer, std::string_view text) noexcept {
  const std::string_view held = buffer.view();
  return !std::less()(text.data(), held.data()) && std::less()(text.data(), held.data() + held.size());
}

bool is_named(std::string_view line, std::string_view name) noexcept {
  return line.size() > name.size() && line[name.size()] == ':' &&
         detail::equals_ignoring_case(detail::name_of(line), name);
}

byte_buffer lines_without(std::string_view lines, std::string_view name) {
  byte_buffer kept;
  while (!lines.empty()) {
    if (const std::string_view line = detail::take_line(lines); !is_named(line, name)) kept.append(line);
  }
  return kept;
}

}  // namespace

headers::iterator::iterator(std::string_view lines) noexcept : rest_(lines) {
  if (rest_.empty()) return;
  const std::string_view line = detail::take_line(rest_);
  current_.name = detail::name_of(line);
  current_.value = value_of(line, current_.name.size());
}

headers::headers(std::initializer_list<field> fields) {
  for (const field& each : fields) add(each.name, each.value);
}

std::optional<std::string_view> headers::get(std::string_view name) const& noexcept {
  for (std::string_view rest = lines_.view(); !rest.empty();) {
    if (const std::string_view line = detail::take_line(rest); is_named(line, name)) return value_of(line, name.size());
  }
  return std::nullopt;
}

std::vector<std::string_view> headers::get_all(std::string_view name) const& {
  std::vector<std::string_view> values;
  for (const field each : *this) {
    if (detail::equals_ignoring_case(each.name, name)) values.push_back(each.value);
  }
  return values;
}

void headers::add(std::string_view name, std::string_view value) {
  check(name, value);
  const detail::known_set bit = detail::classify(name);
  if (points_into(lines_, name) || points_into(lines_, value)) {
    byte_buffer line;
    append_line(line, name, detail::trim(value));
    lines_.append(line.view());
  } else {
    append_line(lines_, name, detail::trim(value));
  }
  known_ |= bit;
}

void headers::set(std::string_view name, std::string_view value) {
  if (!contains(name)) {
    add(name, value);
    return;
  }
  check(name, value);
  byte_buffer kept = lines_without(lines_.view(), name);
  append_line(kept, name, detail::trim(value));
  lines_ = std::move(kept);
}

bool headers::erase(std::string_view name) {
  if (!contains(name)) return false;
  const detail::known_set bit = detail::classify(name);
  lines_ = lines_without(lines_.view(), name);
  known_ &= static_cast<detail::known_set>(~bit);
  return true;
}

}  // namespace xf::http
