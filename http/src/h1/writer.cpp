#include "http/src/h1/writer.hpp"

#include <charconv>
#include <string>

#include <xfuture/core/error.hpp>

#include "http/src/machine/request_rules.hpp"
#include "http/src/message/known_fields.hpp"
#include "http/src/message/reason.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::h1 {
namespace {

using detail::headers_access;
using xf::detail::byte_buffer;
namespace known = detail::known;

constexpr std::string_view crlf = "\r\n";
constexpr std::size_t longest_number = 20;
// More than the fixed text and the numbers that any one writer adds to what it is given.
constexpr std::size_t own_text_room = 128;
constexpr std::size_t room_for_small_answers = 4000;

// Fills room that was prepared once. Nothing counts as written before `finish`.
class pen {
 public:
  pen(byte_buffer& out, std::size_t given_size)
      : out_(out), begin_(out.prepare(given_size + own_text_room)), at_(begin_) {}

  [[gnu::always_inline]] pen& operator<<(std::string_view text) noexcept {
    at_ = detail::copy_text(text, at_);
    return *this;
  }
  template <int Base = 10>
  [[gnu::always_inline]] pen& number(std::uint64_t value) noexcept {
    at_ = std::to_chars(at_, at_ + longest_number, value, Base).ptr;
    return *this;
  }
  void finish() noexcept { out_.commit(static_cast<std::size_t>(at_ - begin_)); }

 private:
  byte_buffer& out_;
  char* begin_;
  char* at_;
};

[[gnu::always_inline]] inline void put_fields(pen& text, const headers& fields, detail::known_set left_out) noexcept {
  std::string_view lines = headers_access::wire(fields);
  if (!headers_access::has_any(fields, left_out)) {
    text << lines;
    return;
  }
  while (!lines.empty()) {
    const std::string_view line = detail::take_line(lines);
    if ((detail::classify(detail::name_of(line)) & left_out) == 0) text << line;
  }
}

[[gnu::always_inline]] inline void put_ending(pen& text, framing body, connection_option connection,
                                              bool upgrade) noexcept {
  if (body.kind == framing_kind::length) (text << "Content-Length: ").number(body.length) << crlf;
  if (body.kind == framing_kind::chunked) text << "Transfer-Encoding: chunked\r\n";
  if (upgrade) text << "Connection: Upgrade\r\n";
  if (connection == connection_option::close || body.kind == framing_kind::until_close) {
    text << "Connection: close\r\n";
  } else if (connection == connection_option::keep_alive) {
    text << "Connection: keep-alive\r\n";
  }
  text << crlf;
}

[[noreturn]] void refuse_status(int status) {
  throw exception(error_kind::argument, "write a response",
                  "the status " + std::to_string(status) + " is not from 100 to 999");
}

}  // namespace

void write_response_head(byte_buffer& out, const detail::outgoing_head& head, framing body,
                         connection_option connection) {
  const headers& fields = head.fields;
  if (head.status < 100 || head.status > 999) refuse_status(head.status);
  const std::string_view reason = detail::reason_phrase(head.status);
  // Where a second small answer follows the first, more are likely to, and the buffer would grow again and again.
  if (!out.empty() && out.size() < room_for_small_answers / 8) out.prepare(room_for_small_answers - out.size());
  pen text(out, reason.size() + head.date.size() + headers_access::wire(fields).size());
  if (head.status == 200) {
    text << "HTTP/1.1 200 OK\r\n";
  } else {
    (text << "HTTP/1.1 ").number(static_cast<std::uint64_t>(head.status)) << " " << reason << crlf;
  }
  if (!head.date.empty() && !headers_access::has_any(fields, known::date)) text << "Date: " << head.date << crlf;
  put_fields(text, fields, detail::framing_fields);

  const bool switching = head.status == 101;
  const framing announced = head.status < 200 || head.status == 204 ? framing::none() : body;
  put_ending(text, announced, switching ? connection_option::unsaid : connection,
             switching || detail::offers_upgrade(fields));
  text.finish();
}

void write_request_head(byte_buffer& out, const detail::outgoing_head& head, framing body,
                        connection_option connection) {
  const headers& fields = head.fields;
  const std::string_view host = fields.get("host").value_or(head.authority);
  detail::check_request_line(head.method, head.target, host);
  if (body.kind == framing_kind::until_close) {
    throw exception(error_kind::argument, "write a request", "a request's body cannot end by closing");
  }

  pen text(out, head.method.size() + head.target.size() + host.size() + headers_access::wire(fields).size());
  text << head.method << " " << head.target << " HTTP/1.1\r\nHost: " << host << crlf;
  put_fields(text, fields, detail::framing_fields | known::host);
  put_ending(text, body, connection, detail::offers_upgrade(fields));
  text.finish();
}

void write_chunk(byte_buffer& out, std::string_view data) {
  if (data.empty()) return;
  pen text(out, data.size());
  text.number<16>(data.size()) << crlf << data << chunk_end;
  text.finish();
}

void write_chunk_start(byte_buffer& out, std::uint64_t size) {
  pen text(out, 0);
  text.number<16>(size) << crlf;
  text.finish();
}

void write_last_chunk(byte_buffer& out, const headers& trailers) {
  pen text(out, headers_access::wire(trailers).size());
  text << "0\r\n";
  put_fields(text, trailers, detail::head_only_fields);
  text << crlf;
  text.finish();
}

}  // namespace xf::http::h1
