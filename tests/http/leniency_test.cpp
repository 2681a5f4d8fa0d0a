// What real peers get wrong: the server and the proxy read it, and pass on only a clean form.
#include "tests/http/scripted_upstream.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

TEST_CASE("a request whose head has only bare LFs is answered, and its connection closes") {
  const site server(protocol::http1, testbed::routes());
  wire client = server.connect();
  const answer given = client.ask("POST /echo HTTP/1.1\nHost: a\nContent-Length: 2\n\nok" + hello_request);
  CHECK(given.summary() == "200 ok");
  CHECK(given.header("connection") == "close");
  CHECK(client.ends_cleanly());

  for (const std::string mixed :
       {"GET /plaintext HTTP/1.1\nHost: a\r\n\r\n", "GET /plaintext HTTP/1.1\r\nHost: a\r\n\n",
        "POST /inspect/a HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\n2\nok\n0\n\n"}) {
    CAPTURE(mixed);
    wire other = server.connect();
    CHECK(other.ask(mixed).status == 400);
    CHECK(other.ends_cleanly());
  }
}

TEST_CASE("the server trims the values of an HTTP/2 request") {
  const site server(protocol::http2, [](const request& req) {
    return response(200, '<' + std::string(req.header("authorization").value_or("")) + '>');
  });
  h2_wire client = server.connect_http2();
  const std::int32_t id = client.open(request_fields("GET", "/", {{"authorization", "Bearer "}}), true);
  CHECK(client.read_answer(id).summary() == "200 <Bearer>");
}

TEST_CASE("the proxy passes a request that it had to mend on in clean form") {
  scripted_upstream upstream;
  const protocol spoken = GENERATE(protocol::http1, protocol::http2);
  const site front(spoken, proxy({.upstreams = {upstream.url()}}));
  const auto check_upstream = [&] {
    CHECK(upstream.accept().starts_with("GET / HTTP/1.1\r\nHost: a\r\nauthorization: Bearer\r\nX-Forwarded-For"));
    upstream.answer_with("ok");
  };
  if (is_http2(spoken)) {
    h2_wire client = front.connect_http2();
    const std::int32_t id = client.open(request_fields("GET", "/", {{"authorization", "Bearer "}}), true);
    check_upstream();
    CHECK(client.read_answer(id).summary() == "200 ok");
  } else {
    wire client = front.connect();
    client.send("GET / HTTP/1.1\nHost: a\nauthorization: Bearer\n\n");
    check_upstream();
    CHECK(client.read_answer().summary() == "200 ok");
  }
}

TEST_CASE("the proxy passes an answer that it had to mend on in clean form, and keeps its client's connection") {
  scripted_upstream upstream;
  const site front(protocol::http1, proxy({.upstreams = {upstream.url()}}));
  wire client = front.connect();
  for (const std::string reply : {
           "HTTP/1.1 200 OK\r\nX-Odd: a\r\n b\r\nContent-Length: 2\r\n\r\nok",
           "HTTP/1.1 200 OK\nX-Odd: a b\nContent-Length: 2\n\nok",
           "HTTP/1.1 200 OK\r\nX-Odd : a b\r\nContent-Length : 2\r\n\r\nok",
           "HTTP/1.1 200 OK\r\nX-Odd: a b\r\nTransfer-Encoding : chunked\r\n\r\n2   \r\nok\n0\n\n",
       }) {
    CAPTURE(reply);
    client.send(hello_request);
    const net::stream earlier = upstream.peer;  // it stays open, and must not get this request
    upstream.accept();
    upstream.send(reply);
    std::string text;
    while (!text.ends_with("\r\n\r\nok") && !text.ends_with("\r\n\r\n2\r\nok\r\n0\r\n\r\n")) {
      const std::string more = client.receive();
      REQUIRE_FALSE(more.empty());
      text += more;
    }
    CAPTURE(text);
    CHECK(contains(text, "\r\nX-Odd: a b\r\n"));
    CHECK(std::ranges::count(text, '\r') == std::ranges::count(text, '\n'));
    CHECK(contains(text, "Content-Length") != contains(text, "Transfer-Encoding"));
  }
}

}  // namespace
}  // namespace xf::http::test
