#include "http/src/h2/head_reader.hpp"

#include <algorithm>
#include <utility>

#include "http/src/h2/frame.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::h2 {
namespace {

using detail::char_class;
using detail::verdict;
using namespace std::string_view_literals;
namespace known = detail::known;

constexpr std::size_t line_overhead = ": \r\n"sv.size();
constexpr std::size_t head_overhead = "  HTTP/1.1\r\n\r\n"sv.size();
constexpr std::size_t most_unpacked_heads = 4;
constexpr std::size_t usual_lines_size = 480;

constexpr verdict not_a_path = detail::refusal(400, ":path is not a path");

// Beside the known fields, `keeps` looks at these.
bool has_meaning(std::string_view name) noexcept {
  return name == "cookie" || name == "priority" || name == "te" || name == "keep-alive" || name == "proxy-connection";
}

}  // namespace

inline bool head_reader::insist(bool holds, const char* violation) noexcept {
  if (!holds && violation_ == nullptr) violation_ = violation;
  return holds;
}

// Most of a browser's fields are entries of the table that have come before.
void head_reader::add(field entry, field_note& note) {
  const std::size_t line_size = entry.name.size() + entry.value.size() + line_overhead;
  const bool takes_pseudo_fields = kind_ == kind::request && !past_pseudo_fields_;
  if (note == field_note::plain && size_ + line_size <= limits_.head_size) {
    size_ += line_size;
    past_pseudo_fields_ = true;
    detail::copy_text({&entry.name.front(), line_size}, lines_.prepare(line_size));
    lines_.commit(line_size);
  } else if (note == field_note::method && takes_pseudo_fields && method_.empty()) {
    size_ += entry.value.size();
    method_ = entry.value;
  } else if (note == field_note::web_scheme && takes_pseudo_fields && !has_scheme_) {
    has_scheme_ = scheme_is_http_ = true;
  } else {
    entry.name.starts_with(':') ? add_pseudo(entry, note) : add_regular(entry, note);
  }
}

inline void head_reader::count(std::size_t size) {
  size_ += size;
  require((size_ + most_unpacked_heads - 1) / most_unpacked_heads <= limits_.head_size, error_code::enhance_your_calm,
          "a head is far past the size limit");
}

[[gnu::noinline]] void head_reader::add_pseudo(field entry, field_note& note) {
  count(entry.value.size());
  if (violation_ != nullptr) return;
  insist(!past_pseudo_fields_ && !entry.value.empty() && takes_pseudo_field(entry, note),
         "a pseudo-field is unknown, repeated, late, empty or malformed");
}

[[gnu::noinline]] void head_reader::add_regular(field entry, field_note& note) {
  const bool is_further_cookie = !cookies_.empty() && entry.name == "cookie";
  count(entry.value.size() + (is_further_cookie ? 0 : entry.name.size() + line_overhead));
  if (violation_ != nullptr) return;
  past_pseudo_fields_ = true;
  if (size_ > limits_.head_size) return;
  if (note == field_note::none) {
    insist(!entry.name.empty() && detail::is_all<char_class::lower_token>(entry.name),
           "a field's name is malformed or not in lower case");
    insist(detail::is_all<char_class::text>(entry.value), "a control character in a field's value");
    if (violation_ != nullptr) return;
    const std::size_t size = std::exchange(entry.value, detail::trim(entry.value)).size();
    if (size == entry.value.size()) note = field_note::valid;
  }
  const detail::known_set bit = detail::classify(entry.name);
  const bool is_plain = bit == known::none && !has_meaning(entry.name);
  if (is_plain && note == field_note::valid) note = field_note::plain;
  if (is_plain || keeps(entry, bit)) add_line(entry, bit);
}

// A method and a path are checked with the head, as they are in HTTP/1.
[[gnu::always_inline]] inline bool head_reader::takes_pseudo_field(field entry, field_note& note) {
  const auto [name, value] = entry;
  if (kind_ != kind::request) {
    if (kind_ != kind::response || name != ":status" || status_ != 0 || value.size() != 3) return false;
    status_ = static_cast<int>(detail::parse_decimal(value).value_or(0));
    return status_ != 0;
  }
  if (name == ":method") return std::exchange(method_, room_.method.keep(value)).empty();
  if (name == ":path") return std::exchange(path_, room_.path.keep(value)).empty();
  if (name == ":protocol") {
    return std::exchange(protocol_, room_.protocol.keep(value)).empty() && detail::is_all<char_class::text>(value);
  }
  if (name == ":scheme") {
    size_ -= value.size();
    scheme_is_http_ = value.starts_with("http");
    return !std::exchange(has_scheme_, true) && detail::is_all<char_class::text>(value);
  }
  if (name != ":authority" || authority_size_ != 0) return false;
  size_ += "host"sv.size() + line_overhead;
  if (note == field_note::valid || detail::is_authority(value)) {
    note = field_note::valid;
  } else {
    verdict_ = detail::invalid_host;
    if (!detail::is_all<char_class::text>(value) || std::ranges::any_of(value, detail::is_blank)) return false;
  }
  add_line({"host", value}, known::host);
  authority_size_ = value.size();
  return true;
}

std::string_view head_reader::authority_in(std::string_view lines) const noexcept {
  return authority_size_ != 0 ? std::string_view(lines.data() + "host: "sv.size(), authority_size_)
                              : std::string_view();
}

// Notes what the field means, and returns whether it gets a line of its own.
bool head_reader::keeps(field entry, detail::known_set bit) {
  const auto [name, value] = entry;
  const bool concerns_connection = (bit & (known::connection | known::transfer_encoding | known::upgrade)) != 0 ||
                                   name == "keep-alive" || name == "proxy-connection" ||
                                   (name == "te" && !detail::equals_ignoring_case(value, "trailers"));
  insist(!concerns_connection, "a field of an HTTP/1 connection");
  if (kind_ == kind::trailers) return (bit & detail::head_only_fields) == 0;
  if (bit == known::content_length) {
    const bool is_repeated = std::exchange(length_, detail::parse_decimal(value)).has_value();
    insist(length_ && !is_repeated, "content-length is repeated, or not a plain number");
  }
  if (kind_ != kind::request) return true;

  if (bit == known::host && (known_ & known::host) != 0) {
    if (!detail::equals_ignoring_case(value, authority_in(lines_.view()))) verdict_ = detail::repeated_host;
    return false;
  }
  if (bit == known::host && !detail::is_authority(value)) verdict_ = detail::invalid_host;
  if (bit == known::expect && !detail::read_expectations(value, expects_continue_)) {
    verdict_ = detail::unknown_expectation;
  }
  if (name == "priority") priority_ = h2::priority::parse(value);
  if (name != "cookie") return true;
  if (value.empty()) return false;
  if (!cookies_.empty()) {
    cookies_.append("; ");
    size_ += "; "sv.size();
  }
  cookies_.append(value);
  return false;
}

inline void head_reader::add_line(field entry, detail::known_set bit) {
  if (lines_.empty()) lines_.prepare(usual_lines_size);
  detail::append_line(lines_, entry.name, entry.value);
  known_ |= bit;
}

verdict head_reader::finish(detail::incoming_head& head) {
  if (!cookies_.empty()) add_line({"cookie", cookies_.view()}, known::none);
  detail::headers_access::adopt(head.fields, std::move(lines_), known_);
  head.length = length_;
  head.version = detail::version_code::http_2;
  head.starts_tunnel = false;
  if (kind_ == kind::trailers) return size_ > limits_.head_size ? detail::trailers_too_large : detail::well_formed;
  size_ += head_overhead;
  if (kind_ == kind::request) return finish_request(head);
  finish_response(head);
  return size_ > limits_.head_size ? detail::head_too_large : detail::well_formed;
}

verdict head_reader::finish_request(detail::incoming_head& head) {
  head.method = method_;
  head.protocol = protocol_;
  head.expects_continue = expects_continue_;
  head.wants_upgrade = !protocol_.empty();
  const bool is_connect = head.method == "CONNECT";
  const bool names_only_a_host = is_connect && protocol_.empty();
  head.target = names_only_a_host ? authority_in(detail::headers_access::wire(head.fields)) : path_;

  insist(head.method == "GET" || detail::is_token(head.method), ":method is missing or malformed");
  insist(is_connect ? authority_size_ != 0 : protocol_.empty(), "the pseudo-fields do not suit the method");
  insist(has_scheme_ != names_only_a_host && path_.empty() == names_only_a_host,
         ":scheme and :path are both needed, except by CONNECT");
  const bool is_path = head.target.starts_with('/') || (head.target == "*" && head.method == "OPTIONS");
  insist(is_path || !scheme_is_http_, not_a_path.reason);
  const bool is_target = detail::is_all<char_class::target>(head.target);
  insist(is_target || head.target[detail::span_of<char_class::target>(head.target)] == '#',
         "white space or a control character in :path");
  if (violation_ != nullptr) return detail::well_formed;

  if (!is_path && !names_only_a_host) return not_a_path;
  if (head.method.size() > detail::longest_method) return detail::method_too_long;
  if (head.target.size() > limits_.target_size) return detail::target_too_long;
  if (!is_target) return detail::malformed_target;
  if (size_ > limits_.head_size) return detail::head_too_large;
  insist((known_ & known::host) != 0, "there is neither :authority nor host");
  if (is_connect) head.length.reset();
  head.starts_tunnel = is_connect;
  std::string_view host;
  return verdict_.refused() || !names_only_a_host ? verdict_
                                                  : detail::check_target_form(head.method, head.target, host);
}

void head_reader::finish_response(detail::incoming_head& head) noexcept {
  head.status = status_;
  head.reason = {};
  insist(head.status >= 100 && head.status != 101, ":status is missing or malformed");
}

}  // namespace xf::http::h2
