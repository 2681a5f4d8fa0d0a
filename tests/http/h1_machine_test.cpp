// The HTTP/1 machine in both roles, with its input cut at every byte.
#include "tests/http/machine_cuts.hpp"

namespace xf::http::testing {
namespace {

using detail::after_head;
using detail::input_end;

constexpr auto http1 = driven_machine::version::http1;

std::string with_fate(driven_machine& machine) {
  const int refusal = machine.messages.empty() ? 0 : machine.messages.back().refusal;
  return machine.summary() + (refusal != 0 ? ' ' + std::to_string(refusal) : "") +
         (machine->stream_limit() == 0 ? ", closes" : "");
}

// It answers each request that has ended, and so gets to the next.
std::string served_in_http1(std::string_view input, const detail::machine_options& options = as_server) {
  const auto answer = [](driven_machine& server) {
    for (std::size_t place = 0; place < server.messages.size(); ++place) {
      seen_message& request = server.messages[place];
      if (request.stream == nullptr || request.end == seen_message::ending::open) continue;
      request.stream->send_head({.fields = no_fields, .status = 204});
      request.stream.reset();
      server.settle();
    }
  };
  return read_at_every_cut(http1, options, input, answer, with_fate);
}

std::string answered_in_http1(std::string_view input, std::string_view method = "GET",
                              input_end end = input_end::open) {
  const auto ask = [&](driven_machine& client) {
    if (client.messages.empty()) client.ask(method);
  };
  return read_at_every_cut(http1, as_client, input, ask, [&](driven_machine& client) {
    client.end_input(end);
    return with_fate(client);
  });
}

const std::string chunked_request = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
const std::string chunked_request_seen = "POST /[Host=a][Transfer-Encoding=chunked] ";
const std::string chunked_response = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const std::string chunked_response_seen = "200[Transfer-Encoding=chunked] ";
const std::string next_request = "GET /next HTTP/1.1\r\nHost: a\r\n\r\n";

TEST_CASE("an HTTP/1 server reads one request after another") {
  const std::string next_seen = " | GET /next[Host=a] whole";
  CHECK(served_in_http1(next_request + "\r\n" + next_request) == "GET /next[Host=a] whole" + next_seen);
  CHECK(served_in_http1("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nok" + next_request) ==
        "PUT /[Host=a][Content-Length=2] ok whole" + next_seen);
  CHECK(served_in_http1(chunked_request + "1;x=y\r\no\r\n1\r\nk\r\n0\r\nSum: 2\r\nHost: b\r\n\r\n" + next_request) ==
        chunked_request_seen + "ok [Sum=2] whole" + next_seen);
  CHECK(served_in_http1("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" + next_request) ==
        "GET /[Connection=keep-alive] whole" + next_seen);
  CHECK(served_in_http1("GET / HTTP/1.0\r\n\r\n" + next_request) == "GET / whole, closes");
  CHECK(served_in_http1("CONNECT a:1 HTTP/1.1\r\nHost: a:1\r\n\r\n" + next_request) ==
        "CONNECT a:1[Host=a:1] whole, closes");
}

TEST_CASE("an HTTP/1 server forgives a head of bare LFs alone, and reads no request after it") {
  CHECK(served_in_http1("PUT / HTTP/1.1\nHost: a\nContent-Length: 2\n\nok" + next_request) ==
        "PUT /[Host=a][Content-Length=2] ok whole, closes");
  for (const std::string head :
       {"GET / HTTP/1.1\nHost: a\r\n\r\n", "GET / HTTP/1.1\r\nHost: a\n\r\n", "GET / HTTP/1.1\r\nHost: a\r\n\n",
        "GET / HTTP/1.1\nHost: a\n\r\n", "GET / HTTP/1.1\nHost: a\nX: a\n b\n\n", "GET / HTTP/1.1\nHost : a\n\n",
        "GET / HTTP/1.1\r\nHost: a\r\nX: a\r\n b\r\n\r\n", "GET / HTTP/1.1\r\nHost : a\r\n\r\n",
        "PUT / HTTP/1.1\nHost: a\nContent-Length: 1\nTransfer-Encoding: chunked\n\n"}) {
    CAPTURE(head);
    CHECK(served_in_http1(head + next_request) == "malformed 400, closes");
  }
  for (const std::string chunks : {"2\nok\r\n0\r\n\r\n", "2\r\nok\n0\r\n\r\n", "2\r\nok\r\n0\n\r\n",
                                   "2\r\nok\r\n0\r\n\n", "2  \r\nok\r\n0\r\n\r\n", "2;a\nok\r\n0\r\n\r\n"}) {
    CAPTURE(chunks);
    CHECK_THAT(served_in_http1(chunked_request + chunks + next_request), Catch::EndsWith(" malformed 400, closes"));
  }
}

TEST_CASE("the limit on an HTTP/1 head counts the bytes that came, repaired or not") {
  for (const std::string head : {"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "GET / HTTP/1.1\nHost: a\n\n"}) {
    CHECK_THAT(served_in_http1(head, {.limits = {.head_size = head.size()}}), Catch::StartsWith("GET /[Host=a] whole"));
    CHECK(served_in_http1(head, {.limits = {.head_size = head.size() - 1}}) == "malformed 431, closes");
  }
}

TEST_CASE("an HTTP/1 client reads each kind of answer") {
  const std::string counted = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n";
  CHECK(answered_in_http1(counted + "ok") == "200[Content-Length=2] ok whole");
  CHECK(answered_in_http1(counted, "HEAD") == "200[Content-Length=2] whole");
  CHECK(answered_in_http1(counted + "tunnel", "CONNECT") == "200[Content-Length=2] whole, closes");
  CHECK(answered_in_http1("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103\r\nLink: a\r\n\r\nHTTP/1.1 304 Same\r\n\r\n") ==
        "100 103[Link=a] 304 whole");
  CHECK(answered_in_http1(chunked_response + "2\r\nok\r\n0\r\nSum: 2\r\n\r\n") ==
        chunked_response_seen + "ok [Sum=2] whole");
  CHECK(answered_in_http1("HTTP/1.0 200 OK\r\n\r\nok", "GET", input_end::finished) == "200 ok whole, closes");
  CHECK(answered_in_http1("HTTP/1.0 200 OK\r\n\r\nok", "GET", input_end::broken) == "200 ok cut, closes");
}

TEST_CASE("an HTTP/1 message that ends at any earlier byte is not whole") {
  const std::string chunks = "2\r\nok\r\n0\r\nSum: 2\r\n\r\n";
  const bool serves = GENERATE(true, false);
  const std::string input = (serves ? chunked_request : chunked_response) + chunks;
  for (std::size_t size = 1; size < input.size(); ++size) {
    driven_machine machine(http1, serves ? as_server : as_client);
    if (!serves) machine.ask();
    machine.receive(input.substr(0, size));
    machine.end_input(input_end::finished);
    const bool is_in_request_head = serves && size < chunked_request.size();
    CHECK_THAT(with_fate(machine), Catch::EndsWith(is_in_request_head ? "malformed 400, closes" : "cut, closes"));
  }
}

TEST_CASE("an HTTP/1 client repairs what browsers do, and does not use that connection again") {
  const std::vector<example> examples = {
      {"HTTP/1.1 204 OK\r\nX-Long: a \r\n b\r\n\t c\r\nY: d\r\n\r\n", "204[X-Long=a b c][Y=d] whole"},
      {"HTTP/1.1 204 OK\r\nX:\r\n b\r\nY: a\r\n \r\n\r\n", "204[X=b][Y=a] whole"},
      {"HTTP/1.1 200 OK\nContent-Length: 2\n\nok", "200[Content-Length=2] ok whole"},
      {"HTTP/1.1 204 OK\r\nA: 1\nB: 2\r\n\n", "204[A=1][B=2] whole"},
      {"HTTP/1.1 204 OK\r\nX-Odd \t: 1\r\n\r\n", "204[X-Odd=1] whole"},
      {"HTTP/1.1 103 Hints\nLink: a\n\nHTTP/1.1 204 OK\r\n\r\n", "103[Link=a] 204 whole"},
      {chunked_response + "2   \r\nok\r\n0\r\n\r\n", chunked_response_seen + "ok whole"},
      {chunked_response + "2\nok\n0\nSum: 2\n\n", chunked_response_seen + "ok [Sum=2] whole"},
      {"HTTP/1.1 204 OK\r\n X: 1\r\n\r\n", "malformed 502"},
      {"HTTP/1.1 204 OK\nX Y: 1\n\n", "malformed 502"},
      {"HTTP/1.1 204 OK\nX: a\rb\n\n", "malformed 502"},
      {"HTTP/1.1 200 OK\nContent-Length : 1\nContent-Length: 2\n\nok", "malformed 502"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n 2\r\n\r\nok", "malformed 502"},
      {chunked_response + "1 2\r\nok\r\n0\r\n\r\n", chunked_response_seen + "malformed 400"},
  };
  for (const auto& [input, expected] : examples) {
    CAPTURE(input);
    CHECK(answered_in_http1(input) == expected + ", closes");
  }
}

TEST_CASE("an HTTP/1 machine gives no more of a body until the data before has been used") {
  driven_machine server(http1, as_server);
  server.reads_at_once = false;
  server.receive(chunked_request + "1\r\na\r\n1\r\nb\r\n");
  server.receive("1\r\nc\r\n0\r\n\r\n");
  CHECK(server.summary() == chunked_request_seen + "ab open");
  server.read(server.messages.front());
  server.settle();
  CHECK(server.summary() == chunked_request_seen + "abc whole");
}

TEST_CASE("an HTTP/1 server frames an answer by what it and its client know") {
  const auto written = [](std::string_view minor, std::optional<std::uint64_t> length, bool has_trailers) {
    driven_machine server(http1, as_server);
    server.receive("GET / HTTP/1." + std::string(minor) + "\r\nHost: a\r\n\r\n");
    detail::message_stream& stream = *server.messages.front().stream;
    stream.send_head({.fields = no_fields, .follows = after_head::another_head, .status = 103});
    stream.send_head({no_fields, after_head::body, length, has_trailers, 200});
    stream.send_data("o");
    stream.send_end("k", has_trailers ? headers{{"Sum", "2"}} : headers());
    return server.send();
  };
  const std::string hints = "HTTP/1.1 103 Early Hints\r\n\r\n";
  CHECK(written("1", 2, false) == hints + "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
  CHECK(written("1", {}, false) == hints + chunked_response + "1\r\no\r\n1\r\nk\r\n0\r\n\r\n");
  CHECK(written("1", 2, true) == hints + chunked_response + "1\r\no\r\n1\r\nk\r\n0\r\nSum: 2\r\n\r\n");
  CHECK(written("0", 2, true) == "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok");
  CHECK(written("0", {}, false) == "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok");
}

}  // namespace
}  // namespace xf::http::testing
