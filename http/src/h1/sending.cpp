#include "http/src/h1/machine.hpp"
#include "http/src/h1/writer.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::h1 {
namespace {

using detail::after_head;
using detail::outgoing_head;

constexpr std::size_t largest_copied_chunk = 2048;

}  // namespace

void machine::send_head(const outgoing_head& head) {
  if (closed_) return;
  serves() ? send_response_head(head) : send_request_head(head);
  last_byte_at_ = written();
  // A tunnel takes the connection itself, so the message is over.
  sent_end_ = head.follows == after_head::nothing || head.follows == after_head::tunnel;
  close_if_done();
}

// Only chunks can be followed by trailers, so those win over a length.
framing machine::choose_framing(const outgoing_head& head) const noexcept {
  if (head.follows == after_head::body) {
    const bool needs_chunks = !head.length || head.expects_trailers();
    if (needs_chunks && !peer_is_http_1_0_) return framing::chunked();
    if (!head.length) return framing::until_close();
  }
  return head.length ? framing::of_length(*head.length) : framing::none();
}

void machine::send_request_head(const outgoing_head& head) {
  const bool closes = detail::asks_to_close(head.fields);
  const framing body = choose_framing(head);
  write_request_head(output_.tail(), head, body, closes ? connection_option::close : connection_option::unsaid);
  sent_framing_ = body.kind;
  keep_alive_ = keep_alive_ && !closes;
  framing_method_ = head.method == "HEAD" ? "HEAD" : "";
  if (head.method == "CONNECT") framing_method_ = "CONNECT";
}

void machine::send_response_head(const outgoing_head& head) {
  if (head.follows == after_head::another_head && peer_is_http_1_0_) return;
  const framing body = choose_framing(head);
  connection_option connection = connection_option::unsaid;
  if (head.follows == after_head::nothing || head.follows == after_head::body) {
    if (shuts_down_ || head.answers_malformed_request || body.kind == framing_kind::until_close ||
        detail::asks_to_close(head.fields)) {
      keep_alive_ = false;
    }
    if (peer_is_http_1_0_) connection = connection_option::keep_alive;
    if (!keep_alive_) connection = connection_option::close;
  }
  write_response_head(output_.tail(), head, body, connection);
  sent_framing_ = body.kind;
}

void machine::send_data(bytes data) {
  if (closed_ || data.empty()) return;
  if (sent_framing_ != framing_kind::chunked) {
    output_.push(std::move(data));
  } else if (data.size() <= largest_copied_chunk) {
    write_chunk(output_.tail(), data.view());
  } else {
    write_chunk_start(output_.tail(), data.size());
    output_.push(std::move(data));
    output_.tail().append(chunk_end);
  }
  last_byte_at_ = written();
}

void machine::send_file(const net::detail::file_range& range) {
  if (closed_) return;
  output_.push_file(range);
  last_byte_at_ = written();
}

void machine::send_end(bytes last_data, const headers& trailers) {
  if (closed_ || sent_end_) return;
  if (sent_framing_ == framing_kind::chunked) {
    send_data(std::move(last_data));
    write_last_chunk(output_.tail(), trailers);
  } else {
    output_.push(std::move(last_data));
  }
  last_byte_at_ = written();
  sent_end_ = true;
  close_if_done();
}

// A body that closing would end can be shown to be broken only by a reset.
void machine::break_off() noexcept {
  if (closed_ || sent_end_) return;
  const bool closing_ends_body = sent_framing_ == framing_kind::until_close;
  end_connection(closing_ends_body ? detail::connection_ending::abort : detail::connection_ending::linger);
}

}  // namespace xf::http::h1
