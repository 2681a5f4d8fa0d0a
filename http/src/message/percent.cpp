#include "http/src/message/percent.hpp"

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

// Takes the two digits that follow a '%', if they are there.
std::optional<char> take_escape(std::string_view& rest) noexcept {
  if (rest.size() < 2) return std::nullopt;
  const int high = hex_value(rest[0]);
  const int low = hex_value(rest[1]);
  if (high < 0 || low < 0) return std::nullopt;
  rest.remove_prefix(2);
  return static_cast<char>((high * 16) + low);
}

char take_byte(std::string_view& rest) noexcept {
  const char c = rest.front();
  rest.remove_prefix(1);
  return c;
}

char take_decoded_byte(std::string_view& rest) noexcept {
  const char c = take_byte(rest);
  return c == '%' ? take_escape(rest).value_or('%') : c;
}

char take_query_byte(std::string_view& rest) noexcept {
  if (rest.front() != '+') return take_decoded_byte(rest);
  rest.remove_prefix(1);
  return ' ';
}

}  // namespace

std::optional<std::size_t> decode_path(std::string_view encoded, char* out) noexcept {
  std::size_t size = 0;
  while (!encoded.empty()) {
    std::optional<char> c = take_byte(encoded);
    if (c == '%') c = take_escape(encoded);
    if (!c || *c == '\0') return std::nullopt;
    out[size++] = *c;
  }
  return size;
}

std::optional<std::string> decode_path(std::string_view encoded) {
  std::string plain(encoded.size(), '\0');
  const std::optional<std::size_t> size = decode_path(encoded, plain.data());
  if (!size) return std::nullopt;
  plain.resize(*size);
  return plain;
}

std::size_t decode_query(std::string_view encoded, char* out) noexcept {
  std::size_t size = 0;
  while (!encoded.empty()) out[size++] = take_query_byte(encoded);
  return size;
}

std::string decode_query(std::string_view encoded) {
  std::string plain(encoded.size(), '\0');
  plain.resize(decode_query(encoded, plain.data()));
  return plain;
}

std::string percent_decode(std::string_view encoded) {
  std::string plain;
  while (!encoded.empty()) plain += take_decoded_byte(encoded);
  return plain;
}

bool query_decodes_to(std::string_view encoded, std::string_view plain) noexcept {
  for (const char c : plain) {
    if (encoded.empty() || take_query_byte(encoded) != c) return false;
  }
  return encoded.empty();
}

}  // namespace xf::http::detail
