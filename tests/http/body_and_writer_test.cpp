#include <random>
#include <string>

#include <xfuture/core/error.hpp>

#include "http/src/h1/body_decoder.hpp"
#include "http/src/h1/head_parser.hpp"
#include "http/src/h1/writer.hpp"
#include "http/src/message/semantics.hpp"
#include "tests/http/cuts.hpp"

namespace xf::http::testing {
namespace {

using namespace std::string_literals;
using h1::connection_option;
using h1::framing;
using xf::detail::byte_buffer;

std::string decode(std::string_view input, const cuts& ends, h1::body_decoder decoder) {
  std::string data;
  std::size_t used = 0;
  for (const std::size_t end : ends) {
    const exact_copy piece(input.substr(used, end - used));
    for (std::string_view rest = piece.view();;) {
      const h1::body_step step = decoder.step(rest);
      rest.remove_prefix(step.consumed);
      used += step.consumed;
      data += step.data;
      if (step.event == h1::body_event::refused) return std::to_string(step.fault.status) + " " + step.fault.reason;
      if (step.event == h1::body_event::end) {
        return "<" + data + ">" + describe(decoder.take_trailers()) + std::string(input.substr(used));
      }
      if (step.event == h1::body_event::need_more) break;
    }
    if (used != end) return "asked for more and left some unread";
  }
  return "<" + data + "> " +
         (decoder.may_end_here() ? "may end" : "short " + std::to_string(decoder.known_remaining()));
}

std::string decode_at_every_cut(const std::string& input, framing body = framing::chunked(),
                                std::size_t trailers_limit = h1::default_trailers_limit) {
  return at_every_cut(input.size(),
                      [&](const cuts& ends) { return decode(input, ends, h1::body_decoder(body, trailers_limit)); });
}

// For inputs that are too long to cut everywhere.
std::string decode_whole_and_by_bytes(const std::string& input) {
  cuts each_byte;
  for (std::size_t end = 1; end <= input.size(); ++end) each_byte.push_back(end);
  std::string whole = decode(input, {input.size()}, h1::body_decoder(framing::chunked()));
  CHECK(decode(input, each_byte, h1::body_decoder(framing::chunked())) == whole);
  return whole;
}

void check_chunked(const std::vector<example>& examples) {
  for (const auto& [input, expected] : examples) {
    CAPTURE(input);
    CHECK(decode_at_every_cut(input) == expected);
  }
}

struct response_plan {
  int status;
  framing body;
  connection_option connection = connection_option::unsaid;
  std::string_view date;
};

struct request_plan {
  std::string_view method;
  std::string_view target;
  std::string_view host;
  framing body;
  connection_option connection = connection_option::unsaid;
};

std::string written(const response_plan& plan, const headers& fields = {}) {
  byte_buffer out;
  h1::write_response_head(out, {.fields = fields, .status = plan.status, .date = plan.date}, plan.body,
                          plan.connection);
  return std::string(out.view());
}

void write_request(byte_buffer& out, const request_plan& plan, const headers& fields) {
  h1::write_request_head(out, {.fields = fields, .method = plan.method, .authority = plan.host, .target = plan.target},
                         plan.body, plan.connection);
}

std::string written(const request_plan& plan, const headers& fields = {}) {
  byte_buffer out;
  write_request(out, plan, fields);
  return std::string(out.view());
}

TEST_CASE("a body without chunks ends at its length or with its stream") {
  CHECK(decode_at_every_cut("next", framing::none()) == "<>next");
  CHECK(decode_at_every_cut("next", framing::of_length(0)) == "<>next");
  CHECK(decode_at_every_cut("abcnext", framing::of_length(3)) == "<abc>next");
  CHECK(decode_at_every_cut("abc", framing::of_length(5'000'000'003)) == "<abc> short 5000000000");
  CHECK(decode_at_every_cut("0\r\n\r\n", framing::until_close()) == "<0\r\n\r\n> may end");

  h1::body_decoder decoder(framing::of_length(2));
  CHECK_FALSE(decoder.done());
  CHECK(decoder.step("abc").data == "ab");
  CHECK(decoder.done());
  CHECK(decoder.may_end_here());
}

TEST_CASE("chunks give their data and trailers, and leave what follows") {
  check_chunked({
      {"0\r\n\r\nnext", "<>next"},
      {"3\r\nabc\r\nA\r\n0\r\n\r\n56789\r\n000\r\n\r\n", "<abc0\r\n\r\n56789>"},
      {"00000000000000000001\r\na\r\n0\r\n\r\n", "<a>"},
      {"1;a;b=c;d=\"e;\\\"\xe9\"\r\nx\r\n0;last\r\n\r\n", "<x>"},
      {"1 ;\ta = b ; c ;d=\"\" ;e\r\nx\r\n0\r\n\r\n", "<x>"},
      {"0\r\nSum: 1 \r\nsum:2\r\n\r\nnext\n", "<>[Sum=1][sum=2]next\n"},
      {"0\r\nContent-Length: 5\r\nA: b\r\ntransfer-encoding: x\r\nHost: h\r\nConnection: close\r\n\r\n", "<>[A=b]"},
  });
}

TEST_CASE("a chunked body that stops early is never whole") {
  check_chunked({
      {"", "<> short 0"},
      {"5", "<> short 0"},
      {"5\r\nab", "<ab> short 3"},
      {"7fffffffffffffff\r\n", "<> short 9223372036854775807"},
      {"1\r\na\r\n", "<a> short 0"},
      {"1\r\na\r\n0\r\n\r", "<a> short 0"},
  });
}

TEST_CASE("malformed chunks are refused at the first bad byte") {
  for (const char* input : {"\r", " ", "+", "-", "0x", "g", ";", "1\n", "1_", "1\r\na\r\n\r"}) {
    check_chunked({{input, "400 a malformed chunk size"}});
  }
  for (const char* input : {"1 \r", "1 2", "1;\r", "1;=", "1;a\n", "1;a b", "1;a \r", "1;a=\r", "1;a=b\n", "1;a=b\"",
                            "1;a=\"\r", "1;a=\"\n", "1;a=\"\\\n", "1;a=\"b\"c", "1;a=\"\x01"}) {
    check_chunked({{input, "400 a malformed chunk extension"}});
  }
  check_chunked({
      {"8000000000000000", "400 a chunk's size is too large"},
      {"10000000000000001", "400 a chunk's size is too large"},
      {"1\ra", "400 a CR without an LF"},
      {"1\r\nab", "400 a chunk's data is not followed by CRLF"},
      {"1\r\na\n", "400 a chunk's data is not followed by CRLF"},
      {"1\r\na\r0", "400 a chunk's data is not followed by CRLF"},
      {"0\r\n\n", "400 a line ends in an LF without a CR"},
      {"0\r\nA: b\n", "400 a line ends in an LF without a CR"},
      {"0\r\nA: b\r\n c", "400 a folded or indented field line"},
      {"0\r\nA: \0"s, "400 a control character in a field's value"},
      {"0\r\nGET /", "400 white space in or after a field's name"},
  });
}

TEST_CASE("a decoder that has refused stays refused") {
  h1::body_decoder decoder(framing::chunked());
  REQUIRE(decoder.step("0\r\nA: b\r\n\n").event == h1::body_event::refused);
  CHECK(decoder.step("\r\n0\r\n\r\n").event == h1::body_event::refused);
  CHECK_FALSE(decoder.may_end_here());
  CHECK(decoder.take_trailers().empty());
}

TEST_CASE("trailers and chunk extensions are bounded") {
  CHECK(decode_at_every_cut("0\r\nA: b\r\n\r\nnext", framing::chunked(), 8) == "<>[A=b]next");
  CHECK(decode_at_every_cut("0\r\nA: b\r\n\r\n", framing::chunked(), 7) == "431 the trailers are too large");
  CHECK(decode_at_every_cut("0\r\nA: bcd", framing::chunked(), 6) == "431 the trailers are too large");
  CHECK(decode_at_every_cut("0\r\n\r\n", framing::chunked(), 0) == "<>");

  const auto chunk = [](std::size_t line_size) { return "1;" + std::string(line_size - 4, 'e') + "\r\nx\r\n"; };
  const std::string last = "0\r\n\r\n";
  CHECK(decode_whole_and_by_bytes(chunk(h1::longest_chunk_line) + last) == "<x>");
  CHECK(decode_whole_and_by_bytes(chunk(h1::longest_chunk_line + 1)) == "400 a chunk's size line is too long");
  CHECK(decode_whole_and_by_bytes(std::string(h1::longest_chunk_line + 1, '0')) ==
        "400 a chunk's size line is too long");

  const std::size_t free_size = h1::free_chunk_line + 1;
  std::string at_the_limit;
  for (int count = 0; count < 8; ++count) at_the_limit += chunk(free_size + (h1::most_chunk_overhead / 8));
  CHECK(decode_whole_and_by_bytes(at_the_limit + chunk(free_size) + last) == "<xxxxxxxxx>");
  CHECK(decode_whole_and_by_bytes(at_the_limit + chunk(free_size + 1)) == "400 chunk extensions outweigh the data");
  const std::string repayment = "4000\r\n" + std::string(0x4000, 'x') + "\r\n";
  CHECK(decode_whole_and_by_bytes(at_the_limit + repayment + at_the_limit + last) ==
        "<" + std::string(0x4000 + 16, 'x') + ">");
}

TEST_CASE("a response's head is written as planned") {
  CHECK(written({200, framing::of_length(2), connection_option::unsaid, "now"}, {{"A", "b"}}) + "hi" ==
        "HTTP/1.1 200 OK\r\nDate: now\r\nA: b\r\nContent-Length: 2\r\n\r\nhi");
  CHECK(written({404, framing::chunked(), connection_option::close, "now"}, {{"date", "then"}}) ==
        "HTTP/1.1 404 Not Found\r\ndate: then\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n");
  CHECK(written({599, framing::of_length(0), connection_option::keep_alive}) ==
        "HTTP/1.1 599 \r\nContent-Length: 0\r\nConnection: keep-alive\r\n\r\n");
  CHECK(written({200, framing::until_close(), connection_option::keep_alive}) ==
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
  CHECK(written({100, framing::chunked()}) == "HTTP/1.1 100 Continue\r\n\r\n");
  CHECK(written({204, framing::of_length(1)}) == "HTTP/1.1 204 No Content\r\n\r\n");
  CHECK_THROWS_AS(written({99, framing::none()}), exception);
  CHECK_THROWS_AS(written({1000, framing::none()}), exception);
}

TEST_CASE("the fields cannot change how a message is framed") {
  const headers fields{{"content-length", "9"}, {"A", "b"}, {"TRANSFER-ENCODING", "gzip"}, {"Connection", "x, Close"}};
  CHECK(written({200, framing::of_length(1)}, fields) == "HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 1\r\n\r\n");
  CHECK(written({200, framing::chunked()}, fields) == "HTTP/1.1 200 OK\r\nA: b\r\nTransfer-Encoding: chunked\r\n\r\n");
  CHECK(written({304, framing::of_length(9)}, fields) ==
        "HTTP/1.1 304 Not Modified\r\nA: b\r\nContent-Length: 9\r\n\r\n");
  CHECK(written({"GET", "/", "h"}, fields) == "GET / HTTP/1.1\r\nHost: h\r\nA: b\r\n\r\n");
  byte_buffer out;
  h1::write_chunk(out, "");
  h1::write_last_chunk(out, fields);
  CHECK(out.view() == "0\r\nA: b\r\n\r\n");

  CHECK(detail::asks_to_close(fields));
  CHECK_FALSE(detail::asks_to_close({{"Connection", "keep-alive"}, {"A", "close"}}));
  CHECK(detail::declared_length({{"Content-Length", "4"}, {"Content-Length", "4"}}) == 4U);
  CHECK_FALSE(detail::declared_length({{"Content-Length", "4"}, {"Content-Length", "5"}}));
  CHECK_FALSE(detail::declared_length({{"Content-Length", "-4"}}));
  CHECK_FALSE(detail::declared_length({}));
}

TEST_CASE("an upgrade keeps its connection option") {
  const headers offer{{"Connection", "keep-alive, upgrade"}, {"Upgrade", "x"}};
  CHECK(written({101, framing::until_close(), connection_option::close}, {{"Upgrade", "x"}}) ==
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\nConnection: Upgrade\r\n\r\n");
  CHECK(written({426, framing::of_length(UINT64_MAX), connection_option::keep_alive, "d"}, offer) ==
        "HTTP/1.1 426 Upgrade Required\r\nDate: d\r\nUpgrade: x\r\nContent-Length: 18446744073709551615\r\n"
        "Connection: Upgrade\r\nConnection: keep-alive\r\n\r\n");
  CHECK(written({"GET", "/", "h"}, offer) == "GET / HTTP/1.1\r\nHost: h\r\nUpgrade: x\r\nConnection: Upgrade\r\n\r\n");
}

TEST_CASE("a request's head has one host and no smuggled text") {
  CHECK(
      written({"PUT", "/a?b", "h", framing::of_length(3), connection_option::close}, {{"host", "i"}, {"Host", "j"}}) ==
      "PUT /a?b HTTP/1.1\r\nHost: i\r\nContent-Length: 3\r\nConnection: close\r\n\r\n");
  const std::vector<request_plan> bad_plans = {
      {"", "/", "h"},
      {"GET /", "/", "h"},
      {"GET", "", "h"},
      {"GET", "/a b", "h"},
      {"GET", "/\r\nA:b", "h"},
      {"GET", "/", "h\r\nA: b"},
      {"GET", "/", "h", framing::until_close()},
  };
  for (const request_plan& plan : bad_plans) {
    byte_buffer out;
    CHECK_THROWS_AS(write_request(out, plan, {}), exception);
    CHECK(out.empty());
  }
}

class random_message {
 public:
  explicit random_message(unsigned seed) : random_(seed) {
    fields = random_fields();
    if (random_() % 2 == 0) {
      data = random_text(200, "ab0\r\n\0"s);
      body = framing::of_length(data.size());
      encoded_body.append(data);
      return;
    }
    body = framing::chunked();
    for (auto count = random_() % 5; count != 0; --count) add_chunk(random_text(300, "ab0\r\n\0"s));
    trailers = random_fields();
    h1::write_last_chunk(encoded_body, trailers);
  }

  std::string random_text(std::size_t longest, std::string_view alphabet) {
    std::string text(random_() % (longest + 1), ' ');
    for (char& c : text) c = alphabet[random_() % alphabet.size()];
    return text;
  }

  /// Checks the fields and the body of a message whose `head` was parsed from `wire`. The writer added `own_field`.
  template <class Head>
  void check(const Head& head, std::string_view wire, std::string_view own_field) {
    headers parsed;
    detail::headers_access::append(parsed, head.fields);
    for (const std::string_view name : {own_field, {"Content-Length"}, {"Transfer-Encoding"}}) parsed.erase(name);
    CHECK(describe(parsed) == describe(fields));
    CHECK(head.body == body);
    wire.remove_prefix(head.size);
    CHECK(decode(wire, {random_() % (wire.size() + 1), wire.size()}, h1::body_decoder(head.body)) ==
          "<" + data + ">" + describe(trailers));
  }

  headers fields;
  headers trailers;
  std::string data;
  framing body;
  byte_buffer encoded_body;

 private:
  headers random_fields() {
    headers made;
    for (auto count = random_() % 6; count != 0; --count) {
      const std::string name = "X" + random_text(40, "aZ9-_.!~");
      made.add(name, random_text(70, "aZ9 \t:,\"\x80\xff"));
    }
    return made;
  }

  void add_chunk(const std::string& piece) {
    data += piece;
    if (piece.size() % 2 == 0) {
      h1::write_chunk(encoded_body, piece);
      return;
    }
    h1::write_chunk_start(encoded_body, piece.size());
    encoded_body.append(piece);
    encoded_body.append(h1::chunk_end);
  }

  std::mt19937 random_;
};

TEST_CASE("what the writer writes, the parsers and the decoder read back") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    random_message message(seed);

    const std::string target = "/" + message.random_text(60, "az/?%!\"|\xe9");
    const std::string request =
        written({"POST", target, "h:1", message.body}, message.fields).append(message.encoded_body.view());
    h1::request_head request_head;
    REQUIRE(h1::head_parser().parse(request, {}, request_head).complete());
    CHECK(request_head.target == target);
    message.check(request_head, request, "Host");

    const int status = 400 + static_cast<int>(seed);
    const std::string response = written({status, message.body, connection_option::unsaid, "now"}, message.fields)
                                     .append(message.encoded_body.view());
    h1::response_head response_head;
    REQUIRE(h1::head_parser().parse(response, "POST", 4096, response_head).complete());
    CHECK(response_head.status == status);
    message.check(response_head, response, "Date");
  }
}

}  // namespace
}  // namespace xf::http::testing
