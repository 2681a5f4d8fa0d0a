#include <random>
#include <string>

#include "http/src/h1/head_parser.hpp"
#include "tests/http/cuts.hpp"

namespace xf::http::testing {
namespace {

using namespace std::string_literals;

std::string describe_refusal(h1::verdict result) { return std::to_string(result.status) + " " + result.reason; }

std::string read_request(const std::string& input, const cuts& ends, h1::request_limits limits = {}) {
  h1::head_parser parser;
  for (const std::size_t end : ends) {
    const exact_copy prefix(std::string_view(input).substr(0, end));
    h1::request_head head;
    const h1::verdict result = parser.parse(prefix.view(), limits, head);
    if (result.refused()) return describe_refusal(result);
    if (result.incomplete()) continue;
    return std::string(head.method) + " " + std::string(head.target) + " 1." + std::to_string(head.minor_version) +
           " <" + std::string(head.host) + "> " + describe(head.body) + (head.keep_alive ? "" : " close") +
           (head.expects_continue ? " continue" : "") + (head.wants_upgrade ? " upgrade" : "") +
           (head.size == input.size() ? "" : " then " + input.substr(head.size));
  }
  return "incomplete";
}

std::string request_at_every_cut(const std::string& input, h1::request_limits limits = {}) {
  return at_every_cut(input.size(), [&](const cuts& ends) { return read_request(input, ends, limits); });
}

std::string response_at_every_cut(const std::string& input, std::string_view method = "GET", std::size_t limit = 1000) {
  return at_every_cut(input.size(), [&](const cuts& ends) {
    h1::head_parser parser;
    for (const std::size_t end : ends) {
      const exact_copy prefix(std::string_view(input).substr(0, end));
      h1::response_head head;
      const h1::verdict result = parser.parse(prefix.view(), method, limit, head);
      if (result.refused()) return describe_refusal(result);
      if (result.incomplete()) continue;
      return std::to_string(head.status) + " <" + std::string(head.reason) + "> " + describe(head.body) +
             (head.keep_alive ? "" : " close") + (head.starts_tunnel ? " tunnel" : "") +
             (head.size == input.size() ? "" : " then " + input.substr(head.size));
    }
    return "incomplete"s;
  });
}

void check_requests(const std::vector<example>& examples) {
  for (const auto& [input, expected] : examples) {
    CAPTURE(input);
    CHECK(request_at_every_cut(input) == expected);
  }
}

void check_responses(std::string_view method, const std::vector<example>& examples) {
  for (const auto& [input, expected] : examples) {
    CAPTURE(method, input);
    CHECK(response_at_every_cut(input, method) == expected);
  }
}

std::string line(const std::string& request_line) { return request_line + "\r\nHost: h\r\n\r\n"; }
std::string post(const std::string& fields) { return "POST / HTTP/1.1\r\nHost: h\r\n" + fields + "\r\n\r\n"; }
std::string host(const std::string& value) { return "GET / HTTP/1.1\r\nHost: " + value + "\r\n\r\n"; }

TEST_CASE("request lines that real clients send are accepted") {
  check_requests({
      {line("GET / HTTP/1.1"), "GET / 1.1 <h> none"},
      {line("GET / HTTP/1.1") + "GET /next", "GET / 1.1 <h> none then GET /next"},
      {"\r\n\r\n\r\n\r\n" + line("GET / HTTP/1.1"), "GET / 1.1 <h> none"},
      {line("M-SEARCH //a/../b? HTTP/1.9"), "M-SEARCH //a/../b? 1.1 <h> none"},
      {line("GET /?a[]={\"x\"}^|!'`\\<\xc3\xa9> HTTP/1.1"), "GET /?a[]={\"x\"}^|!'`\\<\xc3\xa9> 1.1 <h> none"},
      {line("OPTIONS * HTTP/1.1"), "OPTIONS * 1.1 <h> none"},
      {line("GET HTTP://other:81/p?q HTTP/1.1"), "GET HTTP://other:81/p?q 1.1 <other:81> none"},
      {line("GET https://[::1]?q HTTP/1.1"), "GET https://[::1]?q 1.1 <[::1]> none"},
      {line("CONNECT other:443 HTTP/1.1"), "CONNECT other:443 1.1 <other:443> none"},
      {"GET / HTTP/1.0\r\n\r\n", "GET / 1.0 <> none close"},
  });
}

TEST_CASE("a bad request line is refused without waiting for the rest of the head") {
  check_requests({
      {"\x16", "400 this is not an HTTP request"},
      {" GET", "400 this is not an HTTP request"},
      {"\n", "400 a line ends in an LF without a CR"},
      {"\rG", "400 a CR without an LF"},
      {"\r\n\r\n\r\n\r\n\r\n", "400 too many empty lines before the request"},
      {"SSH-2.0-OpenSSH_9.2\r", "400 a malformed request line"},
      {"GET\t/", "400 a malformed request line"},
      {"GET  /", "400 the target is empty"},
      {"GET /\r", "400 the request line has no HTTP version"},
      {"GET /a\0"s, "400 a control character or a fragment in the target"},
      {"GET /a#", "400 a control character or a fragment in the target"},
      {"GET /a b", "400 a malformed HTTP version"},
      {"GET / http", "400 a malformed HTTP version"},
      {"GET / HTTP/1.10", "400 a malformed HTTP version"},
      {"GET / HTTP/1.1 ", "400 a malformed HTTP version"},
      {"GET / HTTP/1.1\n", "400 a line ends in an LF without a CR"},
      {"GET / HTTP/1.1\rH", "400 a CR without an LF"},
      {"GET / HTTP/0.9\r\n", "505 the HTTP version is not 1.x"},
      {"PRI * HTTP/2.0\r\n", "505 the HTTP version is not 1.x"},
      {"GET * HTTP/1.1\r\n", "400 the target * is only for OPTIONS"},
      {"GET a:80 HTTP/1.1\r\n", "400 the target is neither a path nor an HTTP URL"},
      {"GET ftp://a/ HTTP/1.1\r\n", "400 the target is neither a path nor an HTTP URL"},
      {"GET http:///a HTTP/1.1\r\n", "400 the target's host is invalid"},
      {"GET http://user@a/ HTTP/1.1\r\n", "400 the target's host is invalid"},
      {"CONNECT / HTTP/1.1\r\n", "400 the target of CONNECT is not a host and a port"},
      {"CONNECT a HTTP/1.1\r\n", "400 the target of CONNECT is not a host and a port"},
      {"CONNECT a: HTTP/1.1\r\n", "400 the target of CONNECT is not a host and a port"},
  });
}

TEST_CASE("a bad field line is refused at its first bad byte") {
  const std::string start = "GET / HTTP/1.1\r\n";
  check_requests({
      {start + "Host ", "400 white space in or after a field's name"},
      {start + "Host\t", "400 white space in or after a field's name"},
      {start + "Host\r", "400 a field's name is malformed or has no colon"},
      {start + "H\xc3", "400 a field's name is malformed or has no colon"},
      {start + ":", "400 a field's name is malformed"},
      {start + " ", "400 a folded or indented field line"},
      {start + "A: b\r\n\t", "400 a folded or indented field line"},
      {start + "A: b\rc", "400 a CR without an LF"},
      {start + "A: b\r\n\r\r", "400 a CR without an LF"},
      {start + "A: b\n", "400 a line ends in an LF without a CR"},
      {start + "A: b\r\n\n", "400 a line ends in an LF without a CR"},
      {start + "A: b\0"s, "400 a control character in a field's value"},
      {start + "A: b\x7f", "400 a control character in a field's value"},
      {start + "Host: h\r\n\r", "incomplete"},
  });
}

TEST_CASE("a request's framing is taken only when it has one meaning") {
  const std::string bad_length = "400 Content-Length is not a plain number, or is too large";
  check_requests({
      {post("A:"), "POST / 1.1 <h> none"},
      {post("Content-Length: 3") + "abc", "POST / 1.1 <h> length=3 then abc"},
      {post("cONTENT-lENGTH:\t007 "), "POST / 1.1 <h> length=7"},
      {post("Content-Length: 0"), "POST / 1.1 <h> length=0"},
      {post("Content-Length: 3, 3\r\nContent-Length: 3"), "POST / 1.1 <h> length=3"},
      {post("Content-Length: 9223372036854775807"), "POST / 1.1 <h> length=9223372036854775807"},
      {post("Content_Length: 3\r\nContent-Lengths: 3"), "POST / 1.1 <h> none"},
      {post("transfer-encoding: Chunked"), "POST / 1.1 <h> chunked"},
      {post("Content-Length: 9223372036854775808"), bad_length},
      {post("Content-Length: 18446744073709551619"), bad_length},
      {post("Content-Length: +3"), bad_length},
      {post("Content-Length: -0"), bad_length},
      {post("Content-Length: 0x3"), bad_length},
      {post("Content-Length: 3 3"), bad_length},
      {post("Content-Length: 3,"), bad_length},
      {post("Content-Length:\r\nContent-Length: 3"), bad_length},
      {post("Content-Length: 3, 4"), "400 Content-Length has values that disagree"},
      {post("Content-Length: 3\r\nContent-Length: 4, 4"), "400 Content-Length has values that disagree"},
      {post("Content-Length: 0\r\nTransfer-Encoding: chunked"), "400 both Content-Length and Transfer-Encoding"},
      {post("Transfer-Encoding: chunked\r\nContent-Length: 3"), "400 both Content-Length and Transfer-Encoding"},
      {post("Transfer-Encoding: identity"), "400 Transfer-Encoding does not end in chunked"},
      {post("Transfer-Encoding: xchunked"), "400 Transfer-Encoding does not end in chunked"},
      {post("Transfer-Encoding: chunked, gzip"), "400 Transfer-Encoding goes on after chunked"},
      {post("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"), "400 Transfer-Encoding goes on after chunked"},
      {post("Transfer-Encoding:"), "400 Transfer-Encoding is malformed"},
      {post("Transfer-Encoding: , chunked"), "400 Transfer-Encoding is malformed"},
      {post("Transfer-Encoding: chunked;a=b"), "400 Transfer-Encoding is malformed"},
      {post("Transfer-Encoding: \"chunked\""), "400 Transfer-Encoding is malformed"},
      {post("Transfer-Encoding: gzip;q=1, chunked"), "501 a transfer coding other than chunked"},
      {post("Transfer-Encoding: x\r\nTransfer-Encoding: chunked"), "501 a transfer coding other than chunked"},
      {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "400 Transfer-Encoding on HTTP/1.0"},
  });
}

TEST_CASE("a request has one valid host") {
  for (const std::string valid : {"a.b-c_d", "a:", "1.2.3.4:65535", "[::ffff:1.2.3.4]:80", "[fe80::1%25eth0]", ""}) {
    check_requests({{host(valid), "GET / 1.1 <" + valid + "> none"}});
  }
  for (const char* invalid : {"a b", "a,b", "a/b", "u@a", "a:b", "a:65536", "a:1:2", ":80", "::1", "[::1", "[::1]a",
                              "[]", "[a]", "[::g]", "[::1%/]", "\xc3\xa9", "a\\b"}) {
    check_requests({{host(invalid), "400 Host is invalid"}});
  }
  check_requests({
      {"GET / HTTP/1.1\r\n\r\n", "400 Host is missing"},
      {"GET http://a/ HTTP/1.1\r\n\r\n", "400 Host is missing"},
      {post("host: h"), "400 Host is repeated"},
      {"GET / HTTP/1.0\r\nHost:\r\nHost: h\r\n\r\n", "400 Host is repeated"},
  });
}

TEST_CASE("a request says what should become of its connection") {
  const auto old = [](const std::string& fields) { return "GET / HTTP/1.0\r\n" + fields + "\r\n\r\n"; };
  check_requests({
      {post("Connection: a, CLOSE"), "POST / 1.1 <h> none close"},
      {post("Connection: close\r\nConnection: keep-alive"), "POST / 1.1 <h> none close"},
      {post("Connection: closed"), "POST / 1.1 <h> none"},
      {old("Connection: Keep-Alive"), "GET / 1.0 <> none"},
      {old("Connection: keep-alive, close"), "GET / 1.0 <> none close"},
      {post("Connection: keep-alive, Upgrade\r\nUpgrade: websocket"), "POST / 1.1 <h> none upgrade"},
      {post("Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2"), "POST / 1.1 <h> length=2 upgrade"},
      {post("Upgrade: websocket"), "POST / 1.1 <h> none"},
      {post("Connection: upgrade"), "POST / 1.1 <h> none"},
      {old("Connection: upgrade\r\nUpgrade: websocket"), "GET / 1.0 <> none close"},
      {post("Expect: 100-Continue"), "POST / 1.1 <h> none continue"},
      {post("Expect:"), "POST / 1.1 <h> none"},
      {old("Expect: 100-continue"), "GET / 1.0 <> none close"},
      {post("Expect: 100-continue, more"), "417 an expectation other than 100-continue"},
  });
}

TEST_CASE("a limit admits its own size and refuses one byte more at once") {
  const std::string request = "\r\n" + line("GET /234567890 HTTP/1.1");
  const std::string accepted = "GET /234567890 1.1 <h> none";
  CHECK(request_at_every_cut(request + "x", {request.size(), 10}) == accepted + " then x");
  CHECK(request_at_every_cut(request, {request.size() - 1, 10}) == "431 the head is too large");
  CHECK(request_at_every_cut(request, {request.size(), 9}) == "414 the target is too long");
  CHECK(request_at_every_cut("GET /23", {100, 3}) == "incomplete");
  CHECK(request_at_every_cut("GET /234", {100, 3}) == "414 the target is too long");
  CHECK(request_at_every_cut("GET / HTTP/1.1\r\nA: bcd", {23, 3}) == "incomplete");
  CHECK(request_at_every_cut("GET / HTTP/1.1\r\nA: bcde", {23, 3}) == "431 the head is too large");
  CHECK(request_at_every_cut(std::string(detail::longest_method, 'A') + " /") == "incomplete");
  CHECK(request_at_every_cut(std::string(detail::longest_method + 1, 'A')) == "501 the method is too long");

  const std::string response = "HTTP/1.1 204 No Content\r\nA: b\r\n\r\n";
  CHECK(response_at_every_cut(response, "GET", response.size()) == "204 <No Content> none");
  CHECK(response_at_every_cut(response, "GET", response.size() - 1) == "502 the head is too large");
}

// Spoiling bytes that were checked already shows whether the parser goes back to them.
TEST_CASE("an unfinished head is not scanned again") {
  for (const std::string start : {"GET /", "GET / HTTP/1.1\r\nA", "GET / HTTP/1.1\r\nA: "}) {
    std::string input = start + std::string(100, 'a');
    h1::head_parser parser;
    h1::request_head head;
    REQUIRE(parser.parse(input, {}, head).incomplete());
    input[input.size() - 2] = '\0';
    input += 'a';
    CHECK(parser.parse(input, {}, head).incomplete());
    CHECK(h1::head_parser().parse(input, {}, head).refused());
  }
}

TEST_CASE("one parser and one head serve request after request") {
  static_assert(sizeof(h1::head_parser) == 4);
  const std::string first = "PUT http://a/long/target HTTP/1.1\r\nHost: b\r\nContent-Length: 1\r\nX:  y \r\n\r\n";
  h1::head_parser parser;
  h1::request_head head;
  REQUIRE(parser.parse(std::string_view(first).substr(0, 50), {}, head).incomplete());
  REQUIRE(parser.parse(first, {}, head).complete());
  headers fields;
  detail::headers_access::append(fields, head.fields);
  CHECK(describe(fields) == "[Host=b][Content-Length=1][X=y]");
  CHECK(head.fields.known == (detail::known::host | detail::known::content_length));

  REQUIRE(parser.parse("GET / HTTP/1.0\r\n\r\n", {}, head).complete());
  CHECK(head.host.empty());
  CHECK(head.fields.text.empty());
  CHECK(head.body == h1::framing::none());
}

TEST_CASE("a damaged head gives the same result however it is cut") {
  const std::string sound =
      "POST http://a.example/path?query HTTP/1.1\r\nHost: a.example:80\r\n"
      "Content-Length: 12\r\nX-Rather-Long-Name: and a rather long value\r\n\r\n";
  const std::string damage = "\r\n\0\t :,#/1a\x7f\x80"s;
  std::mt19937 random(9112);
  for (int round = 0; round < 200; ++round) {
    std::string input = sound;
    for (int count = 0; count <= round % 3; ++count) {
      const std::size_t offset = random() % input.size();
      const std::size_t removed = random() % 2;
      input.replace(offset, removed, 1, damage[random() % damage.size()]);
    }
    CAPTURE(input);
    CHECK(request_at_every_cut(input) == read_request(input, {input.size() / 3, input.size() / 2, input.size()}));
  }
}

TEST_CASE("a response is framed by its status, its fields and the request's method") {
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string ten = "Content-Length: 10\r\n\r\n";
  const std::vector<example> answers_to_get = {
      {ok + ten + "0123", "200 <OK> length=10 then 0123"},
      {ok + "Transfer-Encoding: chunked\r\n\r\n", "200 <OK> chunked"},
      {ok + "\r\n", "200 <OK> until-close close"},
      {ok + "Connection: close\r\n" + ten, "200 <OK> length=10 close"},
      {"HTTP/1.0 200 OK\r\n" + ten, "200 <OK> length=10 close"},
      {"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + ten, "200 <OK> length=10"},
      {"HTTP/1.1 999\r\n" + ten, "999 <> length=10"},
      {"HTTP/1.1 404 \r\n" + ten, "404 <> length=10"},
      {"HTTP/1.1 404 Non trouv\xe9\r\n" + ten, "404 <Non trouv\xe9> length=10"},
      {"HTTP/1.1 100 Continue\r\n\r\nHTTP", "100 <Continue> none then HTTP"},
      {"HTTP/1.1 101 Go\r\n\r\n\x81", "101 <Go> none close tunnel then \x81"},
      {"HTTP/1.1 204 X\r\n" + ten, "204 <X> none"},
      {"HTTP/1.1 304 X\r\nTransfer-Encoding: chunked\r\n" + ten, "304 <X> none"},
  };
  check_responses("GET", answers_to_get);
  check_responses("HEAD", {{ok + ten, "200 <OK> none"}, {ok + "\r\n", "200 <OK> none"}});
  check_responses("CONNECT",
                  {{ok + ten, "200 <OK> none close tunnel"}, {"HTTP/1.1 407\r\n" + ten, "407 <> length=10"}});
}

TEST_CASE("a malformed or ambiguous response is refused") {
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string bad_status = "502 the status is not a number from 100 to 999";
  const std::vector<example> examples = {
      {"<", "502 a malformed HTTP version"},
      {"HTTP/1.12", "502 a malformed HTTP version"},
      {"HTTP/2.0", "502 the HTTP version is not 1.x"},
      {"HTTP/1.1 20 ", bad_status},
      {"HTTP/1.1 099", bad_status},
      {"HTTP/1.1 2000", bad_status},
      {"HTTP/1.1 200 O\0"s, "502 a control character in the reason"},
      {"HTTP/1.1 200 OK\n", "502 a line ends in an LF without a CR"},
      {ok + "A: b\r\n ", "502 a folded or indented field line"},
      {ok + "Content-Length: 1, 2\r\n\r\n", "502 Content-Length has values that disagree"},
      {ok + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "502 both Content-Length and Transfer-Encoding"},
      {ok + "Transfer-Encoding: gzip\r\n\r\n", "502 Transfer-Encoding does not end in chunked"},
  };
  check_responses("GET", examples);
}

}  // namespace
}  // namespace xf::http::testing
