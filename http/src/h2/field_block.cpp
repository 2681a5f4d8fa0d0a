#include "http/src/h2/field_block.hpp"

#include <algorithm>

#include "http/src/message/ascii.hpp"

namespace xf::http::h2 {
namespace {

using xf::detail::byte_buffer;
using namespace std::string_view_literals;

constexpr std::size_t line_overhead = ": \r\n"sv.size();
constexpr std::size_t usual_text_size = 480;

template <class... Parts>
void append_all(byte_buffer& out, Parts... parts) {
  const std::size_t size = (parts.size() + ...);
  char* at = out.prepare(size);
  ((at = std::copy(parts.begin(), parts.end(), at)), ...);
  out.commit(size);
}

}  // namespace

field_block::extent* field_block::place_of(std::string_view pseudo_name) noexcept {
  if (pseudo_name == ":method") return &pseudo_.method;
  if (pseudo_name == ":path") return &pseudo_.path;
  if (pseudo_name == ":authority") return &pseudo_.authority;
  if (pseudo_name == ":protocol") return &pseudo_.protocol;
  return pseudo_name == ":status" ? &pseudo_.status : nullptr;
}

void field_block::add(std::string_view name, std::string_view value) {
  if (text_.empty()) text_.prepare(usual_text_size);
  if (name.starts_with(':')) {
    size_ += value.size();
    if (extent* place = place_of(name)) {
      text_.append(value);
      *place = {pseudo_.end, value.size()};
      pseudo_.end += value.size();
    }
    return;
  }
  size_ += name.size() + value.size() + line_overhead;
  if (too_large()) return;
  if (name == "priority") states_priority_ = true;
  if (name == "cookie" && !method().empty()) return append_all(cookies_, cookies_.empty() ? ""sv : "; "sv, value);
  // A Host that differs from the authority stays, and is refused as a second one.
  if (name == "host" && !authority().empty() && detail::equals_ignoring_case(value, authority())) return;
  append_all(text_, name, ": "sv, value, "\r\n"sv);
}

void field_block::clear() noexcept {
  size_ = 0;
  pseudo_ = {};
  states_priority_ = false;
  text_.clear();
  cookies_.clear();
}

byte_buffer field_block::request_head() const {
  const auto only_with = [](std::string_view part, std::string_view text) { return part.empty() ? ""sv : text; };
  const std::string_view host = authority();
  const std::string_view cookies = cookies_.view();
  byte_buffer head;
  append_all(head, protocol().empty() ? method() : "GET"sv, " "sv, path().empty() ? host : path(), " HTTP/1.1\r\n"sv,
             only_with(host, "host: "), host, only_with(host, "\r\n"), lines(), only_with(cookies, "cookie: "), cookies,
             only_with(cookies, "\r\n"), "\r\n"sv);
  return head;
}

void field_block::append_response_head(byte_buffer& out) const {
  append_all(out, "HTTP/1.1 "sv, status(), " \r\n"sv, lines(), "\r\n"sv);
}

}  // namespace xf::http::h2
