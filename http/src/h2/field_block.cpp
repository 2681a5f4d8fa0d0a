#include "http/src/h2/field_block.hpp"

#include <algorithm>

#include "http/src/message/ascii.hpp"

namespace xf::http::h2 {
namespace {

using xf::detail::byte_buffer;
using namespace std::string_view_literals;

constexpr std::size_t line_overhead = ": \r\n"sv.size();
constexpr std::size_t usual_lines_size = 480;

template <class... Parts>
void append_all(byte_buffer& out, Parts... parts) {
  const std::size_t size = (parts.size() + ...);
  char* at = out.prepare(size);
  ((at = std::copy(parts.begin(), parts.end(), at)), ...);
  out.commit(size);
}

}  // namespace

byte_buffer* field_block::place_of(std::string_view pseudo_name) noexcept {
  if (pseudo_name == ":method") return &method_;
  if (pseudo_name == ":path") return &path_;
  if (pseudo_name == ":authority") return &authority_;
  if (pseudo_name == ":protocol") return &protocol_;
  return pseudo_name == ":status" ? &status_ : nullptr;
}

void field_block::add(std::string_view name, std::string_view value) {
  if (name.starts_with(':')) {
    size_ += value.size();
    if (byte_buffer* place = place_of(name)) place->append(value);
    return;
  }
  size_ += name.size() + value.size() + line_overhead;
  if (too_large()) return;
  if (name == "cookie" && !method_.empty()) return append_all(cookies_, cookies_.empty() ? ""sv : "; "sv, value);
  // A Host that differs from the authority stays, and is refused as a second one.
  if (name == "host" && !authority_.empty() && detail::equals_ignoring_case(value, authority_.view())) return;
  if (lines_.empty()) lines_.prepare(usual_lines_size);
  append_all(lines_, name, ": "sv, value, "\r\n"sv);
}

void field_block::clear() noexcept {
  size_ = 0;
  for (byte_buffer* each : {&method_, &path_, &authority_, &protocol_, &status_, &lines_, &cookies_}) each->clear();
}

byte_buffer field_block::request_head() const {
  const auto only_with = [](const byte_buffer& part, std::string_view text) { return part.empty() ? ""sv : text; };
  byte_buffer head;
  append_all(head, protocol_.empty() ? method() : "GET"sv, " "sv, path_.empty() ? authority_.view() : path(),
             " HTTP/1.1\r\n"sv, only_with(authority_, "host: "), authority_.view(), only_with(authority_, "\r\n"),
             lines(), only_with(cookies_, "cookie: "), cookies_.view(), only_with(cookies_, "\r\n"), "\r\n"sv);
  return head;
}

void field_block::append_response_head(byte_buffer& out) const {
  append_all(out, "HTTP/1.1 "sv, status(), " \r\n"sv, lines(), "\r\n"sv);
}

}  // namespace xf::http::h2
