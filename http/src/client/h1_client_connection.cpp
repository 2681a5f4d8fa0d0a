#include "http/src/client/h1_client_connection.hpp"

#include <new>

#include "http/src/h1/writer.hpp"

namespace xf::http::detail {

h1_client_connection::h1_client_connection(net::stream connected, std::size_t head_limit)
    : work([](work& self) noexcept { delete static_cast<h1_client_connection*>(&self); }),
      stream_(std::move(connected)),
      io_(&net::detail::core_on_its_loop(stream_, "use a connection")),
      loop_(io_->loop()),
      head_limit_(head_limit) {
  io_->set_observer(this);
  if (!usable()) io_->notify_soon();
}

request_wire& h1_client_connection::open(const outgoing_head& head, wire_observer& observer) {
  const bool closes = h1::asks_to_close(head.fields);
  const h1::request_plan plan{.method = head.method,
                              .target = head.absolute_form ? head.where.text().view() : head.where.target(),
                              .host = head.where.authority(),
                              .body = head.body,
                              .connection = closes ? h1::connection_option::close : h1::connection_option::unsaid};
  if (io_->accepts_output()) h1::write_request_head(io_->output().tail(), plan, head.fields);
  io_->flush_soon();
  observer_ = &observer;
  method_ = head.method;
  chunked_ = head.body.kind == h1::framing_kind::chunked;
  request_ended_ = !head.body.has_body();
  answer_began_ = head_ended_ = false;
  keep_alive_ = !closes;
  report(load::full);
  return *this;
}

void h1_client_connection::close() noexcept {
  if (io_ != nullptr) {
    io_->close();
    static_cast<void>(take_tunnel());
  }
  loop_.schedule(*this);
  leave_pool();
}

void h1_client_connection::on_stream_event() noexcept {
  if (observer_ != nullptr) {
    observer_->on_wire_event();
  } else if (!usable()) {
    close();
  }
}

bool h1_client_connection::has_room() noexcept {
  if (io_->accepts_output() && io_->room() != 0) return true;
  io_->notify_when_sent();
  return false;
}

void h1_client_connection::write_data(bytes data) {
  if (!io_->accepts_output() || data.empty()) return;
  net::detail::send_queue& queue = io_->output();
  io_->flush_soon();
  if (chunked_) h1::write_chunk_start(queue.tail(), data.size());
  queue.push(std::move(data));
  if (chunked_) queue.tail().append(h1::chunk_end);
}

void h1_client_connection::write_end(const headers& trailers) {
  if (!io_->accepts_output()) return;
  if (chunked_) h1::write_last_chunk(io_->output().tail(), trailers);
  io_->flush_soon();
  request_ended_ = true;
}

bool h1_client_connection::flushed() noexcept {
  if (io_->drained()) return !io_->lost_output();
  io_->notify_when_sent();
  return false;
}

std::optional<incoming_head> h1_client_connection::read_head(bool with_reason) {
  const std::string_view input = io_->input();
  if (input.empty() && !io_->input_over()) return std::nullopt;
  answer_began_ = answer_began_ || !input.empty();
  h1::response_head parsed;
  const h1::verdict verdict = input.empty() ? h1::unfinished : parser_.parse(input, method_, head_limit_, parsed);
  if (verdict.refused()) throw exception(error_kind::protocol, "the answer is malformed", verdict.reason);
  if (verdict.incomplete()) {
    if (!answer_began_) raise_early_end(error_kind::closed, "the server closed the connection without an answer");
    if (io_->input_over()) raise_early_end(error_kind::protocol, "the answer ended in its head");
    io_->want_input(input.size() + 1);
    return std::nullopt;
  }

  std::optional<incoming_head> head(std::in_place);
  head->status = parsed.status;
  headers_access::append(head->fields, parsed.fields);
  head->version = parsed.minor_version == 0 ? version_code::http_1_0 : version_code::http_1_1;
  if (with_reason) head->reason = parsed.reason;
  if (parsed.body.kind == h1::framing_kind::length || !parsed.body.has_body()) head->size = parsed.body.length;
  head->starts_tunnel = parsed.starts_tunnel;
  io_->consume(parsed.size);
  if (parsed.status >= 200 || parsed.starts_tunnel) {
    decoder_ = h1::body_decoder(parsed.body);
    head_ended_ = true;
    keep_alive_ = keep_alive_ && parsed.keep_alive;
  }
  return head;
}

// Decodes the input as far as it can, and leaves the step that stopped it in `step`.
bytes h1_client_connection::take_data(h1::body_step& step) try {
  const std::string_view input = io_->input();
  std::string_view rest = input;
  std::string_view bulk;  // a lone piece that fills most of the input, whose memory it can take over
  xf::detail::byte_buffer joined;
  do {
    step = decoder_.step(rest);
    rest.remove_prefix(step.consumed);
    if (joined.empty() && step.data.size() > input.size() / 2) {
      bulk = step.data;
    } else if (!step.data.empty()) {
      joined.append(std::exchange(bulk, {}));
      joined.append(step.data);
    }
  } while (step.event == h1::body_event::data);

  const std::size_t used = input.size() - rest.size();
  if (!bulk.empty()) {
    const auto offset = static_cast<std::size_t>(bulk.data() - input.data());
    return io_->take(used).slice(offset, bulk.size());
  }
  io_->consume(used);
  return joined.take();
} catch (const std::bad_alloc&) {
  keep_alive_ = false;  // the decoder has run ahead of the input
  throw;
}

// The data that came before a fault is given first. The next call meets the fault again.
incoming_piece h1_client_connection::read_body() {
  h1::body_step step;
  if (bytes data = take_data(step); !data.empty() || decoder_.done()) return {std::move(data), decoder_.done()};
  if (step.event == h1::body_event::refused) {
    throw exception(error_kind::protocol, "the body is malformed", step.reason);
  }
  if (!io_->input_over()) return {};
  if (!decoder_.may_end_here() || !io_->input_finished() || io_->dismissed()) {
    raise_early_end(error_kind::protocol, "the body was cut short");
  }
  return {{}, true};
}

net::stream h1_client_connection::take_tunnel() {
  std::exchange(io_, nullptr)->set_observer(nullptr);
  return std::move(stream_);
}

request_fate h1_client_connection::fate() const noexcept {
  const bool timed_out = io_->failure() && io_->failure()->is(error_kind::timeout);
  return has_served_ && !answer_began_ && !timed_out ? request_fate::met_dead_connection : request_fate::unknown;
}

void h1_client_connection::raise_early_end(error_kind kind, std::string_view what) const {
  const std::optional<xf::error>& cause = io_->failure();
  if (!cause) throw exception(kind, "", what);
  throw exception(xf::error(cause->kind(), "", answer_began_ ? what : "the connection broke", *cause));
}

// A body that nobody wants need not cost the connection, if all of it is here.
bool h1_client_connection::is_whole() noexcept {
  if (!head_ended_ || !request_ended_ || !io_->drained()) return false;
  try {
    while (!decoder_.done()) {
      const h1::body_step step = decoder_.step(io_->input());
      io_->consume(step.consumed);
      if (step.event != h1::body_event::data) break;
    }
  } catch (...) {
    return false;
  }
  return decoder_.done() || (decoder_.may_end_here() && io_->input_finished());
}

bool h1_client_connection::break_off() noexcept {
  if (io_ == nullptr || (!io_->dismissed() && is_whole() && keep_alive_ && usable())) return true;
  if (!io_->released()) io_->abort();
  return io_->released();
}

void h1_client_connection::release() noexcept {
  observer_ = nullptr;
  if (io_ == nullptr) return close();
  if (!is_whole()) io_->abort();
  if (!keep_alive_ || !usable()) return close();
  has_served_ = true;
  report(load::idle);
}

}  // namespace xf::http::detail
