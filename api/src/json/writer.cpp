#include "api/src/json/writer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include <xfuture/api/json.hpp>

#include "api/src/json/reader.hpp"
#include "api/src/json/scalars.hpp"
#include "api/src/json/times.hpp"
#include "api/src/json/utf8.hpp"

namespace xf::api::detail {
namespace {

constexpr std::size_t first_buffer = 512;
constexpr std::size_t longest_number = 32;

constexpr bool is_plain(char c) noexcept {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x20 && byte < 0x80 && c != '"' && c != '\\';
}

// The same for eight bytes. A subtraction sets the top bit of a byte that was less than what it takes away.
constexpr bool are_plain(std::uint64_t word) noexcept {
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
  const std::uint64_t marks =
      word | (word - (ones * 0x20)) | ((word ^ (ones * '"')) - ones) | ((word ^ (ones * '\\')) - ones);
  return (marks & (ones * 0x80)) == 0;
}

/// Copies the beginning of `rest` that needs no escape, and drops it.
char* copy_plain(std::string_view& rest, char* out) noexcept {
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof(word) <= rest.size(); at += sizeof(word)) {
    std::memcpy(&word, rest.data() + at, sizeof(word));
    if (!are_plain(word)) break;
    std::memcpy(out + at, &word, sizeof(word));
  }
  for (; at < rest.size() && is_plain(rest[at]); ++at) out[at] = rest[at];
  rest.remove_prefix(at);
  return out + at;
}

[[noreturn]] void refuse_to_write(std::string_view why) { throw exception(error_kind::argument, "write JSON", why); }

// Of `optional<optional<T>>`, the outer one says whether the key is there.
bool is_left_out(const shape& type, const void* source) {
  if (type.is != kind::nullable || type.inner().is != kind::nullable) return false;
  bool is_empty = true;
  type.each(source, [&](position /*at*/, const void* /*held*/) { is_empty = false; });
  return is_empty;
}

}  // namespace

char* json_writer::room_for(std::size_t size) {
  if (buffer_.size() - size_ < size) buffer_.resize(std::max({first_buffer, 2 * buffer_.size(), size_ + size}));
  return buffer_.data() + size_;
}

char* json_writer::begin_value(std::size_t size) {
  char* out = room_for(size + 1);
  if (std::exchange(needs_comma_, true)) *out++ = ',';
  return out;
}

json_writer& json_writer::open(char bracket) {
  if (++depth_ > deepest_json) refuse_to_write("the value is nested more than 1024 deep, or holds itself");
  literal({&bracket, 1});
  needs_comma_ = false;
  return *this;
}

json_writer& json_writer::close(char bracket) {
  --depth_;
  needs_comma_ = false;
  return literal({&bracket, 1});
}

json_writer& json_writer::key(std::string_view name) {
  string(name);
  *room_for(1) = ':';
  ++size_;
  needs_comma_ = false;
  return *this;
}

json_writer& json_writer::literal(std::string_view json) {
  wrote_up_to(std::copy(json.begin(), json.end(), begin_value(json.size())));
  return *this;
}

json_writer& json_writer::string(std::string_view content) {
  char* out = begin_value(content.size() + 2);
  *out++ = '"';
  for (out = copy_plain(content, out); !content.empty(); out = copy_plain(content, room_for(content.size() + 1))) {
    wrote_up_to(out);
    content.remove_prefix(escape_one(content));
  }
  *out++ = '"';
  wrote_up_to(out);
  return *this;
}

// Gives how many bytes it has dealt with.
std::size_t json_writer::escape_one(std::string_view rest) {
  constexpr std::string_view with_a_letter = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  constexpr std::string_view hex = "0123456789abcdef";
  const auto put = [this](std::string_view bytes) {
    wrote_up_to(std::copy(bytes.begin(), bytes.end(), room_for(bytes.size())));
  };
  const auto byte = static_cast<unsigned char>(rest.front());
  if (byte >= 0x80) {
    const std::size_t size = size_of_character(rest);
    put(size == 0 ? "\xEF\xBF\xBD" : rest.substr(0, size));
    return std::max<std::size_t>(size, 1);
  }
  if (const std::size_t found = with_a_letter.find(rest.front()); found != std::string_view::npos) {
    put("\\");
    put(letters.substr(found, 1));
  } else {
    put(byte < 16 ? "\\u000" : "\\u001");
    put(hex.substr(byte % 16, 1));
  }
  return 1;
}

template <class Number>
void json_writer::number(Number source) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (!std::isfinite(source)) refuse_to_write("a number is not finite");
  }
  char* const out = begin_value(longest_number);
  wrote_up_to(std::to_chars(out, out + longest_number, source).ptr);
}

void json_writer::fields(const shape& type, const void* source) {
  const std::size_t* const offsets = type.offsets(source);
  open('{');
  for (std::size_t index = 0; index < type.parts.size(); ++index) {
    const shape& field = type.parts[index].type();
    const void* const content = static_cast<const char*>(source) + offsets[index];
    if (!is_left_out(field, content)) key(type.names[index]).value(field, content);
  }
  close('}');
}

void json_writer::parts(const shape& type, const void* source) {
  const bool is_container = type.is == kind::array || type.is == kind::map;
  const std::size_t before = size_;
  if (is_container) open(type.is == kind::map ? '{' : '[');
  type.each(source, [&](position at, const void* content) {
    if (type.is == kind::map) key(at.key);
    if (type.is == kind::tree) {
      literal(as<std::string>(content));
    } else {
      value(type.parts[at.index].type(), content);
    }
  });
  if (is_container) close(type.is == kind::map ? '}' : ']');
  if (size_ == before) literal("null");
}

json_writer& json_writer::value(const shape& type, const void* source) {
  switch (type.is) {
    case kind::null: return literal("null");
    case kind::boolean: return literal(as<bool>(source) ? "true" : "false");
    case kind::signed_integer: number(load_signed(source, type.size)); break;
    case kind::unsigned_integer: number(load_unsigned(source, type.size)); break;
    case kind::real: type.size == sizeof(float) ? number(as<float>(source)) : number(as<double>(source)); break;
    case kind::string: return string(as<std::string>(source));
    case kind::enumeration: return string(name_of_enumerator(type, source));
    case kind::time:
    case kind::date: return string(write_time(type, source));
    case kind::object: fields(type, source); break;
    case kind::raw:
      if (as<raw_json>(source).text.empty()) return literal("null");
      return literal(from_json<raw_json>(as<raw_json>(source).text, {false, deepest_json, SIZE_MAX}).text);
    default: parts(type, source);
  }
  return *this;
}

std::string json_writer::take() {
  buffer_.resize(std::exchange(size_, 0));
  return std::move(buffer_);
}

std::string write_json(const shape& type, const void* value) { return json_writer().value(type, value).take(); }

}  // namespace xf::api::detail
