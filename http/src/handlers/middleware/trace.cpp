#include <xfuture/http/trace.hpp>

#include <memory>

#include <xfuture/core/span.hpp>

#include "core/internal/current_span.hpp"
#include "http/internal/random.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/field_lines.hpp"
#include "recycled_slot.hpp"
#include "request_span.hpp"

namespace xf::http {
namespace {

using xf::detail::current_span;
using xf::detail::longest_request_id;
using xf::detail::trace_access;

constexpr std::size_t room_for_the_rest = 96;  // of the two lines, beside the id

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

// These write in place, since a recycled string has the right size already.
char* sized(std::string& text, std::size_t size) {
  if (text.size() != size) text.resize(size);
  return text.data();
}

void assign(std::string& text, std::string_view value) { value.copy(sized(text, value.size()), value.size()); }

class id_filter final : public detail::filter {
 public:
  explicit id_filter(request_id_options options) noexcept : sink_(std::move(options.spans)) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    const current_span* const outer = current_span::find();
    trace* const earlier = outer != nullptr ? incoming.find<trace>() : nullptr;
    if (earlier == nullptr || earlier->trace_id != outer->context.trace_id()) {
      give_ids(incoming, steps);
    } else if (sink_ != nullptr && outer->sink == nullptr) {
      take_over(incoming, *earlier, *outer, steps);
    }
    return std::nullopt;
  }

 private:
  void give_ids(request& incoming, detail::reply_steps& steps) const {
    const sent_fields sent(std::as_const(incoming).headers());
    const trace_context caller = sent.traceparents == 1 ? trace_context::parse(sent.traceparent) : trace_context();
    trace& made = detail::recycled_slot<trace>::set_in(incoming);
    is_request_id(sent.id) ? assign(made.request_id, sent.id)
                           : detail::fill_random_hex({sized(made.request_id, 32), 32});

    auto own = std::make_unique<current_span>(made.request_id);
    trace_context& context = own->context;
    trace_access::begin(context);
    const std::span<char> trace_id = trace_access::trace_id(context);
    caller.valid() ? static_cast<void>(caller.trace_id().copy(trace_id.data(), trace_id.size()))
                   : detail::fill_random_hex(trace_id);
    detail::fill_random_hex(trace_access::span_id(context));
    decide_sampling(*own, caller);
    assign(made.trace_id, context.trace_id());
    assign(made.parent_id, caller.span_id());
    assign(made.traceparent, context.traceparent());

    if (sent.id.data() != nullptr) incoming.headers().erase("x-request-id");
    if (sent.traceparents != 0) incoming.headers().erase("traceparent");
    if (sent.has_tracestate && !caller.valid()) incoming.headers().erase("tracestate");
    write_fields(incoming, made, steps);
    make_current(std::move(own), incoming, made, steps);
  }

  // An earlier one has given the request its ids, but records nothing.
  void take_over(request& incoming, trace& given, const current_span& outer, detail::reply_steps& steps) const {
    auto own = std::make_unique<current_span>(outer.request_id());
    own->context = outer.context;
    trace_context caller = given.parent_id.empty() ? trace_context() : outer.context;
    given.parent_id.copy(trace_access::span_id(caller).data(), trace_access::span_id(caller).size());
    decide_sampling(*own, caller);
    assign(given.traceparent, own->context.traceparent());
    incoming.headers().set("traceparent", given.traceparent);
    make_current(std::move(own), incoming, given, steps);
  }

  void decide_sampling(current_span& own, const trace_context& caller) const noexcept {
    const bool is_sampled = sink_ != nullptr ? sink_->samples(own.context.trace_id(), caller) : caller.sampled();
    trace_access::set_sampled(own.context, is_sampled);
    if (is_sampled) own.sink = sink_;
  }

  static void write_fields(request& incoming, const trace& made, detail::reply_steps& steps) {
    detail::request_data& data = detail::access::data_of(incoming);
    xf::detail::byte_buffer lines;
    lines.prepare(made.request_id.size() + room_for_the_rest);
    detail::append_line(lines, "X-Request-Id", made.request_id);
    const std::size_t id_line_size = lines.size();
    detail::append_line(lines, "traceparent", made.traceparent);
    data.append_fields(lines.view());

    lines.truncate(id_line_size);
    data.id_line = std::move(lines);
    steps.add([&data](response& answer) {
      answer.headers().erase("x-request-id");
      detail::headers_access::append(answer.headers(), {data.id_line.view()});
      // A relayed body was made by a loop, for no task, and its failure is logged for this request.
      detail::body_source* const source = detail::access::source_of(answer.body());
      if (source != nullptr && source->locals.empty()) source->locals = task_locals::current();
    });
  }

  static void make_current(std::unique_ptr<current_span> own, request& incoming, const trace& given,
                           detail::reply_steps& steps) {
    if (own->sink != nullptr) detail::record_span(incoming, *own, given.parent_id, steps);
    xf::detail::replace_locals(xf::detail::locals_with(own.release()));
  }

  const std::shared_ptr<span_sink> sink_;
};

}  // namespace

middleware request_ids() { return request_ids({}); }

middleware request_ids(request_id_options options) { return detail::make_filter<id_filter>(std::move(options)); }

}  // namespace xf::http
