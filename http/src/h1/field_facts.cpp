#include "http/src/h1/field_facts.hpp"

#include "http/src/message/scan.hpp"

namespace xf::http::h1 {
namespace {

namespace known = detail::known;

// Empty elements are visited too, since in a field that frames the body they are a fault.
template <class Visitor>
void for_each_element(std::string_view list, Visitor visit) noexcept {
  for (;;) {
    const std::size_t comma = list.find(',');
    visit(detail::trim(list.substr(0, comma)));
    if (comma == std::string_view::npos) return;
    list.remove_prefix(comma + 1);
  }
}

}  // namespace

void field_facts::note_list(detail::known_set field, std::string_view list) noexcept {
  switch (field) {
    case known::connection: for_each_element(list, [this](auto each) { note_connection_option(each); }); break;
    case known::content_length: for_each_element(list, [this](auto each) { note_length(each); }); break;
    case known::transfer_encoding: for_each_element(list, [this](auto each) { note_coding(each); }); break;
    case known::expect: expects_other = !detail::read_expectations(list, expects_continue) || expects_other; break;
    default: break;
  }
}

void field_facts::note_length(std::string_view element) noexcept {
  const std::optional<std::uint64_t> number = detail::parse_decimal(element);
  if (!number) {
    framing_fault = "Content-Length is not a plain number, or is too large";
  } else if (length && length != number) {
    framing_fault = "Content-Length has values that disagree";
  }
  length = number;
}

void field_facts::note_coding(std::string_view element) noexcept {
  if (ends_in_chunked) framing_fault = "Transfer-Encoding goes on after chunked";
  ends_in_chunked = detail::is_word(element, "chunked");
  if (ends_in_chunked) return;
  has_other_coding = true;
  const std::string_view name = detail::trim(detail::take_until(element, ';'));
  if (!detail::is_token(name) || detail::is_word(name, "chunked")) framing_fault = "Transfer-Encoding is malformed";
}

void field_facts::note_connection_option(std::string_view element) noexcept {
  keep_alive = keep_alive || detail::is_word(element, "keep-alive");
  close = close || detail::is_word(element, "close");
  upgrade = upgrade || detail::is_word(element, "upgrade");
}

verdict field_facts::decide_framing(int minor_version, framing& body) const noexcept {
  if (framing_fault != nullptr) return refusal(400, framing_fault);
  if (has(known::transfer_encoding)) {
    if (minor_version == 0) return refusal(400, "Transfer-Encoding on HTTP/1.0");
    if (length) return refusal(400, "both Content-Length and Transfer-Encoding");
    if (!ends_in_chunked) return refusal(400, "Transfer-Encoding does not end in chunked");
    if (has_other_coding) return refusal(501, "a transfer coding other than chunked");
    body = framing::chunked();
  } else if (length) {
    body = framing::of_length(*length);
  }
  return well_formed;
}

}  // namespace xf::http::h1
