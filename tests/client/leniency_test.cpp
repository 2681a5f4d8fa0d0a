// What real servers get wrong, and the client reads all the same.
#include "tests/client/frame_peer.hpp"

namespace xf::http::client_test {
namespace {

TEST_CASE("an answer that browsers read is read, and its connection is not used again") {
  const std::string reply = GENERATE(
      "HTTP/1.1 200 OK\r\nX: a\r\n b\r\nContent-Length: 2\r\n\r\nok",
      "HTTP/1.1 200 OK\nX: a b\nContent-Length: 2\n\nok", "HTTP/1.1 200 OK\r\nX : a b\r\nContent-Length: 2\r\n\r\nok",
      "HTTP/1.1 200 OK\r\nX: a b\r\nTransfer-Encoding: chunked\r\n\r\n2   \r\nok\r\n0\r\n\r\n");
  CAPTURE(reply);
  scripted rig;
  const xfuture<response> first = rig.client.get("/");
  const net::stream careless = rig.accept();
  scripted::answer(careless, reply);
  CHECK(first.get().header("x") == "a b");
  CHECK(first.get().text() == "ok");

  const xfuture<response> second = rig.client.get("/");
  const net::stream fresh = rig.accept();
  scripted::answer(fresh, ok_reply);
  CHECK(second.get().text() == "ok");
}

TEST_CASE("the client trims the values of an HTTP/2 answer and of its trailers") {
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.get("/");
  frame_peer peer(rig);
  const std::int32_t id = peer.await(NGHTTP2_HEADERS);
  peer.head(id, {{":status", "401"}, {"www-authenticate", "Bearer "}});
  peer.head(id, {{"sum", "\t1 "}}, true);
  CHECK(asked.get().header("www-authenticate") == "Bearer");
  const headers trailers = asked.get().body().trailers();
  CHECK(trailers.get("sum") == "1");
}

TEST_CASE("max_head holds for one field of more than 64 KiB, in a request and in an answer") {
  const version spoken = GENERATE(version::http1, version::http2);
  const handler app = [](const request& req) {
    return response(200, std::to_string(req.header("x").value_or("").size()))
        .with_header("X", std::string(std::stoul(req.query("size").value()), '#'));
  };
  const test_client web(app, {.client = speaking(spoken, {.max_head = 150'000}), .server = {.max_head = 100'000}});
  const auto with_field_of = [](std::size_t size) {
    return request_options{.headers = {{"X", std::string(size, '#')}}};
  };
  const response got = web.get("/?size=149000", with_field_of(99'000)).get();
  CHECK(got.text() == "99000");
  CHECK(got.header("x").value_or("").size() == 149'000);
  CHECK(web.get("/?size=1", with_field_of(100'000)).get().status() == 431);
  CHECK_THAT(std::string(failure_of(web.get("/?size=150000")).message()), EndsWith("the head is too large"));
}

}  // namespace
}  // namespace xf::http::client_test
