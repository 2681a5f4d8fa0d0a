#include <xfuture/http/trace.hpp>

#include "http/internal/random.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/field_lines.hpp"
#include "recycled_slot.hpp"

namespace xf::http {
namespace {

constexpr std::size_t longest_request_id = 128;
constexpr std::size_t traceparent_size = 55;
constexpr std::size_t room_for_the_rest = 96;  // of the two lines, beside the id

bool is_hex(std::string_view text, std::size_t size) {
  return text.size() == size && std::ranges::all_of(text, [](char letter) {
           return detail::is_digit(letter) || (letter >= 'a' && letter <= 'f');
         });
}

bool is_trace_id(std::string_view text, std::size_t size) {
  return is_hex(text, size) && text.find_first_not_of('0') != std::string_view::npos;
}

bool is_request_id(std::string_view text) {
  return !text.empty() && text.size() <= longest_request_id && std::ranges::all_of(text, [](char letter) {
    const char lower = detail::to_lower(letter);
    return (lower >= 'a' && lower <= 'z') || detail::is_digit(letter) ||
           std::string_view("-_.:=+/").find(letter) != std::string_view::npos;
  });
}

struct sent_fields {
  explicit sent_fields(const headers& fields) noexcept {
    for (std::string_view rest = detail::headers_access::wire(fields); !rest.empty();) {
      const std::string_view line = detail::take_line(rest);
      detail::note_first(line, "x-request-id", id);
      detail::note_first(line, "traceparent", traceparent);
      if (detail::is_line_of(line, "traceparent")) ++traceparents;
      if (detail::is_line_of(line, "tracestate")) has_tracestate = true;
    }
  }

  std::string_view id;
  std::string_view traceparent;
  int traceparents = 0;
  bool has_tracestate = false;
};

struct caller_span {
  std::string_view trace_id;
  std::string_view id;
  bool is_sampled = false;
};

// All empty unless the field is valid.
caller_span read_traceparent(std::string_view sent) noexcept {
  std::string_view rest = sent;
  const std::string_view version = detail::take_until(rest, '-');
  const std::string_view trace_id = detail::take_until(rest, '-');
  const std::string_view parent_id = detail::take_until(rest, '-');
  const std::string_view flags = detail::take_until(rest, '-');
  // Only a later version may have more parts.
  const bool valid = is_hex(version, 2) && version != "ff" && (version != "00" || sent.size() == traceparent_size) &&
                     is_trace_id(trace_id, 32) && is_trace_id(parent_id, 16) && is_hex(flags, 2);
  return valid ? caller_span{trace_id, parent_id, detail::hex_value(flags[1]) % 2 == 1} : caller_span();
}

// These write in place, since a recycled string has the right size already.
char* sized(std::string& text, std::size_t size) {
  if (text.size() != size) text.resize(size);
  return text.data();
}

void keep_or_make(std::string& id, std::string_view sent) {
  sent.empty() ? detail::fill_random_hex({sized(id, 32), 32}) : static_cast<void>(id = sent);
}

void fill(trace& made, const sent_fields& sent) {
  const caller_span caller = sent.traceparents == 1 ? read_traceparent(sent.traceparent) : caller_span();
  keep_or_make(made.request_id, is_request_id(sent.id) ? sent.id : "");
  keep_or_make(made.trace_id, caller.trace_id);
  caller.id.empty() ? made.parent_id.clear() : static_cast<void>(made.parent_id = caller.id);

  char* at = std::copy_n("00-", 3, sized(made.traceparent, traceparent_size));
  at = std::copy_n(made.trace_id.data(), 32, at);
  *at++ = '-';
  detail::fill_random_hex({at, 16});
  std::copy_n(caller.is_sampled ? "-01" : "-00", 3, at + 16);
}

class id_filter final : public detail::filter {
 public:
  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    const sent_fields sent(std::as_const(incoming).headers());
    trace& made = detail::recycled_slot<trace>::set_in(incoming);
    fill(made, sent);

    if (sent.id.data() != nullptr) incoming.headers().erase("x-request-id");
    if (sent.traceparents != 0) incoming.headers().erase("traceparent");
    if (sent.has_tracestate && made.parent_id.empty()) incoming.headers().erase("tracestate");
    xf::detail::byte_buffer lines;
    lines.prepare(made.request_id.size() + room_for_the_rest);
    detail::append_line(lines, "X-Request-Id", made.request_id);
    const std::size_t id_line_size = lines.size();
    detail::append_line(lines, "traceparent", made.traceparent);
    detail::access::data_of(incoming).append_fields(lines.view());

    lines.truncate(id_line_size);
    steps.add([id_line = std::move(lines)](response& answer) {
      answer.headers().erase("x-request-id");
      detail::headers_access::append(answer.headers(), {id_line.view()});
    });
    return std::nullopt;
  }
};

}  // namespace

middleware request_ids() { return detail::make_filter<id_filter>(); }

}  // namespace xf::http
