// What an HTTP/2 client must not get away with.
#include <atomic>

#include "http/src/h2/flood_guard.hpp"
#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

using namespace std::string_literals;

const std::string calm = "ENHANCE_YOUR_CALM";

std::string get_frames(std::int32_t id, const std::string& path, const field_list& more = {}) {
  return head_frames(id, packed_fields(request_fields("GET", path, more)), true);
}

handler counting(std::atomic<int>& calls) {
  return [&calls](request req) -> xfuture<response> {
    co_await req.body().read_all();
    ++calls;
    co_return response();
  };
}

TEST_CASE("a flood of frames that do no work ends in GOAWAY") {
  using maker = std::string (*)(std::int32_t id);
  const auto [name, make] = GENERATE(table<std::string, maker>({
      {"pings", [](std::int32_t) { return frame(NGHTTP2_PING, 0, 0, "12345678"); }},
      {"answers to pings", [](std::int32_t) { return frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, "12345678"); }},
      {"settings", [](std::int32_t) { return frame(NGHTTP2_SETTINGS, 0, 0); }},
      {"empty data", [](std::int32_t) { return frame(NGHTTP2_DATA, 0, 1); }},
      {"padding", [](std::int32_t) { return frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, "\1\0"s); }},
      {"priorities", [](std::int32_t id) { return frame(NGHTTP2_PRIORITY, 0, id, word(1) + '\1'); }},
      {"window updates", [](std::int32_t) { return frame(NGHTTP2_WINDOW_UPDATE, 0, 1, word(1)); }},
      {"unknown frames", [](std::int32_t) { return frame(0xee, 0, 0); }},
      {"malformed requests", [](std::int32_t id) { return get_frames(id, "/", {{"connection", "x"}}); }},
      {"resets",
       [](std::int32_t id) { return get_frames(id, "/") + frame(NGHTTP2_RST_STREAM, 0, id, word(NGHTTP2_CANCEL)); }},
      {"continuations", [](std::int32_t id) { return frame(id == 3 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, 0, 3); }},
  }));
  CAPTURE(name);
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  client.open(request_fields("POST", "/inspect/"), false);
  // In batches that are each read, so that no queue grows and only their number can tell.
  for (int batch = 0; batch < 100 && !client.goaway; ++batch) {
    std::string frames;
    for (int count = 0; count < 100; ++count) frames += make(client.next_id());
    client.connection().send(frames);
    client.ping();
  }
  REQUIRE(client.goaway);
  CHECK(client.await_goaway() == calm);
  CHECK(server.get("/plaintext").summary() == hello);
}

TEST_CASE("a peer may spend the credits that it has and earns, and not one more") {
  h2::flood_guard guard(128);
  const auto credits_after = [&](clock::duration time) {
    h2::flood_guard trial = guard;
    int sent = 0;
    for (trial.pass_time(time); !trial.flooded(); ++sent) trial.note_frame_without_data();
    return sent - 1;
  };
  CHECK(credits_after(0s) == 2512);
  for (int count = 0; count < 2512; ++count) guard.note_frame_without_data();
  CHECK(credits_after(1s - 1ms) == 99);
  CHECK(credits_after(1s) == 100);
  CHECK(credits_after(1h) == 2512);
  guard.note_head_sent();
  CHECK(credits_after(0s) == 8);
  guard.note_data();
  CHECK(credits_after(0s) == 12);
}

TEST_CASE("window updates are free for as long as they give back bytes that the peer was sent") {
  h2::flood_guard guard(128);
  guard.note_data_sent(12'000);
  const auto updates_allowed = [&](std::int32_t id, std::uint32_t increment) {
    h2::flood_guard trial = guard;
    int sent = 0;
    for (; !trial.flooded(); ++sent) trial.note_window_update(id == 0, increment);
    return sent - 1;
  };
  constexpr int credits = 2512 + 4;
  for (const std::int32_t id : {0, 1}) {
    CHECK(updates_allowed(id, 1) == credits + 12'000);
    CHECK(updates_allowed(id, 4000) == credits + 3);
    CHECK(updates_allowed(id, 12'001) == credits);
    CHECK(updates_allowed(id, 0) == credits);
  }
}

TEST_CASE("a client may give back both windows for each small read of a long download") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2(1 << 30);
  const std::int32_t id = client.get("/bytes/4000000");
  std::string updates;
  for (std::size_t read = 0; read < 16; ++read) {
    for (const std::int32_t subject : {0, id}) updates += frame(NGHTTP2_WINDOW_UPDATE, 0, subject, word(512));
  }
  while (!client[id].ended) REQUIRE(client.ping());
  for (std::size_t given = 0; given + 8192 <= 4'000'000; given += 8192) client.connection().send(updates);
  CHECK(client.ping());
}

TEST_CASE("a download pays for no flood after it") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2(1 << 16);
  const std::int32_t id = client.get("/bytes/1000000");
  REQUIRE(client.read_answer(id).whole);
  const std::string one =
      GENERATE_COPY(frame(NGHTTP2_PING, 0, 0, "12345678"), frame(NGHTTP2_WINDOW_UPDATE, 0, id, word(1000)));
  std::string batch;
  for (int count = 0; count < 100; ++count) batch += one;
  for (int round = 0; round < 100 && !client.goaway; ++round) {
    client.connection().send(batch);
    client.ping();
  }
  REQUIRE(client.goaway);
  CHECK(client.await_goaway() == calm);
}

TEST_CASE("a thousand resets are no flood, and then only 33 a second are allowed") {
  const auto start = std::chrono::steady_clock::now();
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  for (int count = 1; count <= 1000; ++count) {
    client.reset(client.get("/delay/1000000"));
    if (count % 100 == 0) REQUIRE(client.ping());
  }
  CHECK(client.read_answer(client.get("/plaintext")).summary() == hello);

  // nghttp2 adds to the allowance whenever the real clock begins a second.
  for (int more = 0; !client.goaway; ++more) {
    REQUIRE(more <= 33 * std::chrono::ceil<std::chrono::seconds>(std::chrono::steady_clock::now() - start).count());
    client.reset(client.get("/delay/1000000"));
    client.ping();
  }
}

TEST_CASE("a head may have a CONTINUATION frame for each 16 KiB of its limit and eight more, and no other") {
  const auto [max_head, allowed] = GENERATE(table<std::size_t, int>({{32768, 10}, {65536, 12}}));
  const site server(protocol::http2, testbed::routes(), {.max_head = max_head});
  h2_wire client = server.connect_http2();
  const auto get_in_pieces = [&](int continuations) {
    const std::int32_t id = client.next_id();
    std::string frames =
        frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_STREAM, id, packed_fields(request_fields("GET", "/plaintext")));
    for (int left = continuations; left > 0; --left) {
      frames += frame(NGHTTP2_CONTINUATION, left == 1 ? NGHTTP2_FLAG_END_HEADERS : 0, id, packed_field("x", "y"));
    }
    client.connection().send(frames);
    return id;
  };
  CHECK(client.read_answer(get_in_pieces(allowed)).summary() == hello);
  get_in_pieces(allowed + 1);
  REQUIRE_FALSE(client.ping());
  CHECK(client.await_goaway() == calm);
}

TEST_CASE("frames that go with real work are no flood") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  const std::int32_t echo = client.open(request_fields("POST", "/echo"), false);
  std::string batch;
  for (int count = 0; count < 100; ++count)
    batch += frame(NGHTTP2_DATA, 0, echo, "x") + frame(NGHTTP2_PING, 0, 0, "12345678");
  for (int round = 0; round < 40; ++round) {
    client.connection().send(batch);
    REQUIRE(client.ping());
  }
  for (int round = 0; round < 30; ++round) {
    std::string requests;
    std::int32_t id = 0;
    for (int count = 0; count < 100; ++count) requests += get_frames(id = client.next_id(), "/plaintext");
    client.connection().send(requests);
    REQUIRE(client.read_answer(id).summary() == hello);
    REQUIRE(client.ping());
  }
}

TEST_CASE("a client that never reads cannot make answers to its frames pile up") {
  journal events;
  const std::string block(65536, 'x');
  const site server(protocol::http2, [&] {
    return response(200, body::from_writer([&](body_writer out) -> xfuture<void> {
                      const auto ending = on_destruction([&] { events.put("ended"); });
                      for (;;) co_await out.write(block);
                    }));
  });
  h2_wire client = server.connect_http2(INT32_MAX);
  const std::int32_t id = client.open(request_fields("POST", "/"), false);
  // Each is paid for by its byte of data.
  std::string batch;
  for (int count = 0; count < 100; ++count)
    batch += frame(NGHTTP2_DATA, 0, id, "x") + frame(NGHTTP2_PING, 0, 0, "12345678");
  for (int round = 0; round < 500 && events.empty(); ++round, server.catch_up()) client.connection().offer(batch);
  CHECK(events.take() == "ended");
  CHECK(client.await_goaway() == calm);
}

TEST_CASE("a stream past the limit is refused, and handlers that were reset but still run count against it") {
  journal events;
  const auto [release, released] = make_promise<void>();
  router app = testbed::routes();
  app.get("/stubborn", [&events, until = released]() -> xfuture<response> {
    co_await settle(wait_for_cancel(events));
    co_await shield(until);
    co_return response();
  });
  app.get("/tunnel", [&events, until = released] {
    return response(200).with_tunnel([&events, until](const net::stream& /*peer*/) {
      events.put("waiting");
      return shield(until);
    });
  });
  const site server(protocol::http2, app, {.max_streams = 2});
  h2_wire client = server.connect_http2();
  const std::int32_t first = client.get("/stubborn");
  const std::int32_t second = client.open(request_fields("CONNECT", "/tunnel", {{":protocol", "x"}}), false);
  CHECK(events.take() + events.take() == "waitingwaiting");
  CHECK(client.await_reset(client.get("/plaintext")) == "REFUSED_STREAM");
  CHECK(client.settings[NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS] == 2);

  client.reset(first);
  client.reset(second);
  CHECK(events.take() == "cancelled");
  for (int count = 0; count < 20; ++count) {
    const std::int32_t id = client.get("/stubborn");
    CHECK(client.ping());
    client.reset(id);
  }
  const std::int32_t patient = client.get("/plaintext");
  CHECK(client.ping());
  CHECK_FALSE(client.has_news(patient));
  release.resolve();
  CHECK(client.read_answer(patient).summary() == hello);
  CHECK(events.empty());
}

TEST_CASE("a request that would mean something else in HTTP/1 is refused, and costs only its stream") {
  std::atomic<int> calls{0};
  const site server(protocol::http2, counting(calls));
  h2_wire client = server.connect_http2();
  const auto with = [](const std::string& name, const std::string& value) {
    return request_fields("GET", "/", {{name, value}});
  };
  const auto to = [](const std::string& scheme, const std::string& authority, const std::string& path) {
    return field_list{{":method", "GET"}, {":scheme", scheme}, {":authority", authority}, {":path", path}};
  };

  for (const field_list& malformed : {with("x", "a\r\nsmuggled: 1"),
                                      with("x", "a\nb"),
                                      with("x", "a\rb"),
                                      with("x", "a\0b"s),
                                      with("x\r\ny", "a"),
                                      with("x: y", "a"),
                                      with("x y", "a"),
                                      with("", "a"),
                                      with("X", "a"),
                                      with(":x", "a"),
                                      with("cookie", "a\r\nb: c"),
                                      with("connection", "close"),
                                      with("keep-alive", "1"),
                                      with("proxy-connection", "x"),
                                      with("upgrade", "h2c"),
                                      with("transfer-encoding", "chunked"),
                                      with("te", "gzip"),
                                      with("content-length", "1"),
                                      with("content-length", "0, 0"),
                                      with("content-length", "-0"),
                                      with(":protocol", "websocket"),
                                      with(":path", "/other"),
                                      request_fields("GET / HTTP/1.1\r\nx:", "/"),
                                      request_fields("GET /a", "/"),
                                      request_fields("GET", "/ HTTP/1.1\r\nx: y"),
                                      request_fields("GET", "/a b"),
                                      request_fields("GET", ""),
                                      request_fields("GET", "http://b/"),
                                      to("http", "a\r\nx: y", "/"),
                                      to("http", "a b", "/")}) {
    CAPTURE(malformed);
    CHECK(client.await_reset(client.open(malformed, true)) == "PROTOCOL_ERROR");
  }
  for (const auto& [refused, status] :
       std::vector<std::pair<field_list, int>>{{with("host", "b"), 400},
                                               {to("other", "a", "http://b/"), 400},
                                               {to("other", "a", "b"), 400},
                                               {to("http", "user@a", "/"), 400},
                                               {request_fields("GET", "/%zz"), 400},
                                               {request_fields("GET", "/#a"), 400},
                                               {request_fields("GET", std::string(8193, '/')), 414},
                                               {with("expect", "more"), 417},
                                               {with("x", std::string(32768, 'x')), 431},
                                               {request_fields(std::string(33, 'A'), "/"), 501}}) {
    CAPTURE(status);
    CHECK(client.read_answer(client.open(refused, true)).status == status);
  }
  CHECK(calls == 0);
  CHECK(client.read_answer(client.open(with("x", std::string(32000, 'x')), true)).status == 200);
}

TEST_CASE("a body that disagrees with its length, or has bad trailers, never ends well") {
  std::atomic<int> calls{0};
  const site server(protocol::http2, counting(calls));
  h2_wire client = server.connect_http2();
  const bool handler_runs_first = GENERATE(false, true);
  const auto outcome = [&](const std::string& length, const std::string& data, const field_list& trailers = {}) {
    const std::int32_t id = client.next_id();
    std::string frames =
        head_frames(id, packed_fields(request_fields("POST", "/", {{"content-length", length}})), false);
    if (handler_runs_first && client.connection().send(std::exchange(frames, ""))) client.ping();
    frames += frame(NGHTTP2_DATA, trailers.empty() ? NGHTTP2_FLAG_END_STREAM : 0, id, data);
    if (!trailers.empty()) frames += head_frames(id, packed_fields(trailers), true);
    client.connection().send(frames);
    const int status = client.read_answer(id).status;
    return status != 0 ? std::to_string(status) : client.await_reset(id);
  };
  CHECK(outcome("4", "abc") == "PROTOCOL_ERROR");
  CHECK(outcome("2", "abc") == "PROTOCOL_ERROR");
  CHECK(outcome("0", "abc") == "PROTOCOL_ERROR");
  CHECK(outcome("3", "abc", {{"x", "a\r\n\r\nGET / HTTP/1.1"}}) == "PROTOCOL_ERROR");
  CHECK(outcome("3", "abc", {{"transfer-encoding", "chunked"}}) == "PROTOCOL_ERROR");
  CHECK(outcome("3", "abc", {{"x", std::string(40'000, 'x')}}) == "431");
  CHECK(calls == 0);
  CHECK(outcome("3", "abc") == "200");
}

TEST_CASE("an HTTP/2 request may reach each limit on its head and trailers, and not pass it") {
  std::atomic<int> calls{0};
  const site server(protocol::http2, counting(calls), {.max_head = 1000, .max_target = 20});
  h2_wire client = server.connect_http2();
  const auto status = [&](const field_list& head, const field_list& trailers = {}) {
    const std::int32_t id = client.open(head, trailers.empty());
    if (!trailers.empty()) client.finish(id, trailers);
    return client.read_answer(id).status;
  };
  const auto line_of = [](std::size_t size) { return field_list{{"x", std::string(size - 5, 'x')}}; };
  const std::size_t as_http1 = request_text("GET /").size();
  for (const std::size_t over : {0, 1}) {
    CHECK(status(request_fields(std::string(32 + over, 'A'), "/")) == (over == 0 ? 200 : 501));
    CHECK(status(request_fields("GET", std::string(20 + over, '/'))) == (over == 0 ? 200 : 414));
    CHECK(status(request_fields("GET", "/", line_of(1000 - as_http1 + over))) == (over == 0 ? 200 : 431));
    CHECK(status(request_fields("POST", "/"), line_of(1000 + over)) == (over == 0 ? 200 : 431));
  }
  CHECK(status(request_fields("POST", "/"), line_of(4000)) == 431);
  status(request_fields("POST", "/"), line_of(4001));
  REQUIRE_FALSE(client.ping());
  CHECK(client.await_goaway() == calm);
}

TEST_CASE("a head that unpacks to far more than the limit ends the connection") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  const auto send_repeated = [&](std::size_t times) {
    const std::int32_t id = client.next_id();
    const std::string block = packed_fields(request_fields("GET", "/plaintext")) +
                              packed_field("x", std::string(4000, 'x'), '\x40') + std::string(times, '\xbe');
    client.connection().send(head_frames(id, block, true));
    return id;
  };
  CHECK(client.read_answer(send_repeated(10)).status == 431);
  CHECK(client.read_answer(send_repeated(2)).status == 200);
  send_repeated(100'000);
  CHECK(client.await_goaway() == calm);
}

TEST_CASE("data past a stream's window resets the stream") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  CHECK(client.ping());
  const std::int32_t kept = client.open(request_fields("CONNECT", "/delay/1000000", {{":protocol", "x"}}), false);
  client[kept].window = INT32_MAX;
  client.write(kept, std::string(65'535, 'x'));
  CHECK(client.ping());
  CHECK_FALSE(client[kept].reset);
  client.write(kept, "x");
  client.ping();
  CHECK((client.goaway ? client.await_goaway() : client.await_reset(kept)) == "FLOW_CONTROL_ERROR");
}

TEST_CASE("streams may skip numbers, but not go back") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  client.connection().send(get_frames(1, "/plaintext") + get_frames(7, "/plaintext") + get_frames(9, "/plaintext"));
  CHECK(client.read_answer(9).summary() == hello);
  client.connection().send(get_frames(5, "/plaintext"));
  CHECK(client.await_goaway() == "PROTOCOL_ERROR");
}

TEST_CASE("a frame on a closed stream ends the connection, unless the server has reset that stream") {
  const site server(protocol::http2, testbed::routes());
  const auto late_frame = GENERATE(
      as<std::string (*)(std::int32_t)>(), [](std::int32_t id) { return frame(NGHTTP2_DATA, 0, id, "late"); },
      [](std::int32_t id) { return head_frames(id, packed_fields({{"late", "trailer"}}), true); });

  h2_wire excused = server.connect_http2();
  const std::int32_t reset = excused.open(request_fields("POST", "/plaintext", {{"content-length", "9999999"}}), false);
  CHECK(excused.await_reset(reset) == "NO_ERROR");
  excused.connection().send(late_frame(reset));
  CHECK(excused.read_answer(excused.get("/plaintext")).summary() == hello);

  h2_wire offender = server.connect_http2();
  const std::int32_t ended = offender.get("/plaintext");
  CHECK(offender.read_answer(ended).summary() == hello);
  offender.connection().send(late_frame(ended));
  CHECK(offender.await_goaway() == "STREAM_CLOSED");
}

TEST_CASE("a reset that a full connection holds back excuses late data, even if the client resets too") {
  const promise_and_future<void> ends = make_promise<void>();
  const handler routes = testbed::routes();
  const site server(protocol::http2, [&](request req) {
    if (req.method() == "GET") return routes(std::move(req));
    return resolved(response().with_tunnel([&](const net::stream&) { return ends.future; }));
  });
  h2_wire client = server.connect_http2(1 << 30);
  const std::int32_t tunnel = client.open(request_fields("CONNECT", "/", {{":protocol", "any"}}), false);
  REQUIRE(client.read_head(tunnel).status == 200);
  const std::int32_t unread = client.get("/bytes/100000000");
  // Each frame gives the connection a turn, in which it fills what room there is.
  for (int round = 0; round < 100; ++round) {
    client.connection().send(frame(NGHTTP2_WINDOW_UPDATE, 0, tunnel, word(1)));
    server.catch_up();
  }

  ends.promise.cancel();
  server.catch_up();
  client.connection().send(frame(NGHTTP2_DATA, 0, tunnel, "late"));  // `write` would read, and so make room
  client.reset(tunnel);
  client.reset(unread);
  server.catch_up();
  CHECK(client.ping());
}

TEST_CASE("a priority for no stream, or one that depends on itself, ends the connection") {
  const site server(protocol::http2, testbed::routes());
  h2_wire client = server.connect_http2();
  client.connection().send(frame(NGHTTP2_PRIORITY, 0, 3, word(1) + '\1'));
  CHECK(client.ping());
  client.connection().send(frame(NGHTTP2_PRIORITY, 0, GENERATE(0, 1), word(1) + '\1'));
  CHECK(client.await_goaway() == "PROTOCOL_ERROR");
}

TEST_CASE("a wrong preface ends the connection") {
  const site server(protocol::http2_over_tls, testbed::routes());
  wire client(server.server->local(), wire::security::tls_for_http2);
  client.send(request_text("GET /plaintext"));
  CHECK(contains(client.receive_all(), word(0) + word(NGHTTP2_PROTOCOL_ERROR)));
  CHECK_FALSE(client.ended_badly());
}

}  // namespace
}  // namespace xf::http::test
