#include "http/src/h1/machine.hpp"

#include <utility>

namespace xf::http::h1 {

using detail::connection_ending;
using detail::event_kind;
using detail::input_end;
using detail::input_state;
using detail::message_event;
using detail::version_code;

namespace {

void give_head(const parsed_head& head, detail::incoming_head& given) {
  if (!given.fields.empty()) given.fields = {};
  detail::headers_access::append(given.fields, head.fields);
  given.version = head.minor_version == 0 ? version_code::http_1_0 : version_code::http_1_1;
}

}  // namespace

std::size_t machine::next(std::string_view input, input_end end, message_event& event) {
  event.kind = event_kind::paused;
  event.last = false;
  if (!in_use_) {
    if (over()) return 0;
    if (serves()) return read_request(input, end, event);
    // A server may not speak unasked.
    if (!input.empty() || end != input_end::open) end_connection(connection_ending::close);
    return 0;
  }
  if (input_ == input_state::open) {
    return awaits_response_ ? read_response(input, end, event) : read_body(input, end, event);
  }
  const std::size_t dropped = input_ == input_state::dropping ? drop_body(input, end) : 0;
  if (has_news_) report(input_ == input_state::cut ? event_kind::cut : event_kind::update, event);
  return dropped;
}

void machine::report(event_kind kind, message_event& event) noexcept {
  event.kind = kind;
  event.stream = this;
  has_news_ = false;
}

// `parse(text, size_limit)` fills `head`, which points into the input or into the repaired text.
template <class Head, class Parse>
verdict machine::read_head(std::string_view input, Head& head, Parse parse) {
  if (!repair_.started()) [[likely]] {
    const verdict strict = parse(input, options_.limits.head_size);
    if (!strict.refused() || !repair_.start(strict, options_.role)) return strict;
  }
  verdict result = repair_.repair(input, options_.limits.head_size, options_.role);
  if (result.complete()) result = parse(repair_.text(), largest_head);
  if (!result.complete()) return result;
  // Another reader might have found the message's end elsewhere, so nothing may follow it.
  head.size = repair_.size();
  keep_alive_ = false;
  return result;
}

std::size_t machine::read_request(std::string_view input, input_end end, message_event& event) {
  request_head head;
  verdict result = unfinished;
  if (!input.empty()) {
    result = read_head(input, head, [&](std::string_view text, std::size_t size_limit) {
      return parser_.parse(text, {size_limit, options_.limits.target_size}, head);
    });
  }
  if (result.incomplete()) {
    // Some clients send an empty line after a body, which starts no request.
    in_head_ = input.find_first_not_of("\r\n") != std::string_view::npos;
    if (end == input_end::broken || (!in_head_ && end == input_end::finished)) end_connection(connection_ending::close);
    if (!in_head_ || over()) return 0;
    event.kind = event_kind::need_more;
    if (end == input_end::open && !head_expired_) return 0;
    result =
        head_expired_ ? refusal(408, "the head did not arrive in time") : refusal(400, "the request ended in its head");
  }

  detail::incoming_head& given = event.head;
  if (result.refused()) {
    begin_exchange();
    given.method = input.starts_with("HEAD ") ? "HEAD" : "";
    event.fault = result;
    end_input(input_state::stopped);
    report(event_kind::malformed, event);
    return 0;
  }
  give_head(head, given);
  begin_exchange();
  const bool is_connect = head.method == "CONNECT";
  given.method = head.method;
  given.target = head.target;
  given.protocol = {};
  given.expects_continue = head.expects_continue;
  given.wants_upgrade = head.wants_upgrade && !is_connect;
  given.starts_tunnel = false;
  peer_is_http_1_0_ = head.minor_version == 0;
  // After CONNECT the client's next bytes are meant for a tunnel.
  peer_keeps_alive_ = head.keep_alive && !is_connect;
  keep_alive_ = keep_alive_ && peer_keeps_alive_;
  begin_body(head.body, event);
  return head.size;
}

std::size_t machine::read_response(std::string_view input, input_end end, message_event& event) {
  response_head head;
  verdict result = unfinished;
  if (!input.empty()) {
    heard_peer_ = true;
    result = read_head(input, head, [&](std::string_view text, std::size_t size_limit) {
      return parser_.parse(text, framing_method_, size_limit, head);
    });
  }
  if (result.incomplete() && end == input_end::open) {
    event.kind = event_kind::need_more;
    return 0;
  }
  if (!result.complete()) {
    event.fault = result;
    end_input(result.refused() ? input_state::stopped : input_state::cut);
    report(result.refused() ? event_kind::malformed : event_kind::cut, event);
    return 0;
  }

  detail::incoming_head& given = event.head;
  give_head(head, given);
  given.status = head.status;
  // The repaired text goes with this head, as another may follow it. The status line is the same in the input.
  given.reason =
      repair_.started() && !head.reason.empty()
          ? input.substr(static_cast<std::size_t>(head.reason.data() - repair_.text().data()), head.reason.size())
          : head.reason;
  repair_ = {};
  given.starts_tunnel = head.starts_tunnel;
  if (head.status < 200 && !head.starts_tunnel) {
    report(event_kind::head, event);
    return head.size;
  }
  awaits_response_ = false;
  keep_alive_ = keep_alive_ && head.keep_alive;
  begin_body(head.body, event);
  return head.size;
}

void machine::begin_body(framing body, message_event& event) noexcept {
  const bool is_counted = body.kind == framing_kind::length || body.kind == framing_kind::none;
  event.head.length = is_counted ? std::optional(body.length) : std::nullopt;
  event.last = !body.has_body();
  if (event.last) {
    end_input(input_state::ended);
  } else {
    decoder_ = body_decoder(body, default_trailers_limit, serves() ? leniency::strict : leniency::lenient);
  }
  report(event_kind::head, event);
}

// The window shuts only when the input has run out, so that all which came together is given together.
std::size_t machine::read_body(std::string_view input, input_end end, message_event& event) {
  if (window_is_shut_ && unused_data_ != 0) return 0;
  window_is_shut_ = false;
  const body_step step = decoder_.step(input);
  std::size_t consumed = step.consumed;
  if (step.event == body_event::data) {
    // Data that leaves nothing in the input can take over its memory.
    consumed += decoder_.skip_framing(input.substr(consumed));
    unused_data_ += step.data.size();
    event.data = step.data;
    event.last = decoder_.done() && !decoder_.has_trailers();
    if (event.last) end_input(input_state::ended);
    report(event_kind::data, event);
  } else if (step.event == body_event::refused) {
    event.fault = step.fault;
    end_input(input_state::stopped);
    report(event_kind::malformed, event);
  } else if (step.event == body_event::end || (end == input_end::finished && decoder_.may_end_here())) {
    event.head.fields = decoder_.take_trailers();
    end_input(input_state::ended);
    report(event_kind::end, event);
  } else if (end != input_end::open) {
    end_input(input_state::cut);
    report(event_kind::cut, event);
  } else {
    window_is_shut_ = true;
  }
  return consumed;
}

std::size_t machine::drop_body(std::string_view input, input_end end) {
  std::size_t dropped = 0;
  body_step step;
  do {
    step = decoder_.step(input.substr(dropped));
    dropped += step.consumed;
  } while (step.event == body_event::data);

  if (step.event == body_event::end) {
    end_input(input_state::ended);
  } else if (step.event == body_event::refused || end != input_end::open ||
             dropped + decoder_.known_remaining() > may_drop_) {
    end_input(input_state::stopped);
  } else {
    may_drop_ -= dropped;
  }
  return dropped;
}

void machine::drop_input(std::uint64_t most) noexcept {
  if (input_ != input_state::open && input_ != input_state::dropping) return;
  if (most == 0 || awaits_response_ || decoder_.known_remaining() > most) return end_input(input_state::stopped);
  input_ = input_state::dropping;
  may_drop_ = most;
  close_if_done();
}

detail::stream_handle machine::open_stream() {
  begin_exchange();
  heard_peer_ = false;
  awaits_response_ = true;
  return detail::stream_handle(this);
}

void machine::begin_exchange() noexcept {
  user = nullptr;
  in_use_ = heard_peer_ = true;
  in_head_ = head_expired_ = sent_end_ = closed_ = window_is_shut_ = has_news_ = false;
  input_ = input_state::open;
  sent_framing_ = framing_kind::none;
  unused_data_ = last_byte_at_ = 0;
}

void machine::end_input(input_state how) noexcept {
  input_ = how;
  has_news_ = true;
  if (how != input_state::ended || decoder_.forgave()) keep_alive_ = false;
  close_if_done();
}

// There is no point in reading past a body to a request that will not be served.
void machine::close_if_done() noexcept {
  if (!sent_end_) return;
  if (input_ == input_state::dropping && !keep_alive_) input_ = input_state::stopped;
  closed_ = input_ != input_state::open && input_ != input_state::dropping;
}

void machine::end_connection(connection_ending how) noexcept {
  if (!over()) ending_ = how;
  keep_alive_ = in_head_ = false;
  if (!in_use_ || closed_) return;
  if (input_ != input_state::ended) input_ = input_state::cut;
  cause_ = detail::reset_cause::connection_ended;
  closed_ = has_news_ = true;
}

void machine::cancel() noexcept {
  // A request of which nothing was sent leaves the connection as it was.
  if (!serves() && last_byte_at_ == 0 && !heard_peer_) {
    input_ = input_state::stopped;
    closed_ = true;
  }
  if (!closed_) end_connection(connection_ending::abort);
}

void machine::go_away() noexcept {
  keep_alive_ = false;
  if (!in_use_) end_connection(connection_ending::close);
}

void machine::release() noexcept {
  cancel();
  in_use_ = false;
  if (keep_alive_) return;
  const bool peer_may_send = peer_keeps_alive_ || input_ != input_state::ended;
  end_connection(peer_may_send ? connection_ending::linger : connection_ending::close);
}

}  // namespace xf::http::h1
