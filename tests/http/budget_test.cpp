// What clients can make a server hold, and for how long. In virtual time, on a network in memory.
#include <list>
#include <map>

#include "core/internal/platform.hpp"
#include "http/internal/access.hpp"
#include "tests/http/scratch_folder.hpp"
#include "tests/http/virtual_site.hpp"

namespace xf::http::test {
namespace {

using http::detail::refusal_cause;

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

/// A site whose budget the test can see.
struct watched_site : virtual_site {
  watched_site(protocol spoken, const server_options& options, const net::test_network_options& conditions = {})
      : virtual_site(spoken, options, conditions) {
    app.get("/budget", [this](const request& req) {
      account = http::detail::access::data_of(req).account;
      return text("seen");
    });
    app.get("/made/{size}", [](const request& req) { return text(std::string(req.param<std::size_t>("size"), 'x')); });
    app.post("/deaf", [](request /*req*/) -> xfuture<response> {
      co_await xf::sleep(20s);
      co_return text("late");
    });
    restart(options);
    if (is_http2(spoken)) {
      h2_wire client = connect_http2();
      client.read_answer(client.get("/budget"));
    } else {
      statuses(connect(request_text("GET /budget", "Connection: close\r\n")));
    }
    loop.advance(3s);
  }

  std::size_t used() const { return account->budget().used; }
  std::uint64_t refusals(refusal_cause cause) const {
    return account->budget().refusals[static_cast<std::size_t>(cause)];
  }

  http::detail::account_handle account;
};

std::string length_field(std::size_t size) { return "Content-Length: " + std::to_string(size) + "\r\n"; }

TEST_CASE("a body with a length, or one that is read whole, has a least rate, and an open-ended one has none") {
  watched_site site(each_http1(), {.min_body_rate = 100, .body_timeout = 5s});
  const auto trickle = [&](const std::string& head, const std::string& piece, const std::string& end) {
    const net::stream client = site.connect(head);
    const xfuture<std::optional<bytes>> answer = client.receive_until("\r\n");
    for (int count = 0; count < 20; ++count) {
      site.loop.advance(1s);
      static_cast<void>(client.send(piece).result());
    }
    static_cast<void>(client.send(end).result());
    return std::pair(answer.get().value().text().substr(9, 3), client);
  };
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  CHECK(trickle(request_text("POST /count", length_field(2000)), std::string(100, 'a'), "").first == "200");
  CHECK(site.refusals(refusal_cause::slow_body) == 0);
  CHECK(trickle(request_text("POST /count", length_field(1000)), std::string(50, 'a'), "").first == "408");
  CHECK(trickle(request_text("POST /count", chunked), "1\r\na\r\n", "0\r\n\r\n").first == "408");
  CHECK(site.refusals(refusal_cause::slow_body) == 2);
  CHECK(
      trickle(request_text("POST /echo", chunked), "1\r\na\r\n", "0\r\n\r\n").second.receive_until("0\r\n\r\n").get());
  CHECK(site.refusals(refusal_cause::slow_body) == 2);
}

TEST_CASE("time in which the handler does not wait for the body does not count against its rate") {
  watched_site site(protocol::http1, {});
  site.app.post("/pausing", [](request req) -> xfuture<response> {
    std::size_t size = 0;
    while (const std::optional<bytes> piece = co_await req.body().read()) {
      size += piece->size();
      co_await xf::sleep(9s);
    }
    co_return text(std::to_string(size));
  });
  site.restart({.min_body_rate = 100, .body_timeout = 5s});
  const net::stream client = site.connect(request_text("POST /pausing", length_field(10)));
  for (int count = 0; count < 10; ++count) {
    client.send("a").get();
    site.loop.advance(9s);
  }
  CHECK(next_answer(client) == "200 10");
}

TEST_CASE("when the server is full, the connection that has been idle longest makes room") {
  watched_site site(each_http1(), {.max_connections = 3});
  const net::stream busy = site.connect(request_text("GET /delay/15000"));
  const net::stream oldest = site.connect(hello_request);
  CHECK(next_answer(oldest) == hello);
  site.loop.advance(2s);
  const net::stream newer = site.connect(hello_request);
  CHECK(next_answer(newer) == hello);
  site.loop.advance(2s);

  CHECK(next_answer(site.connect(hello_request)) == hello);
  CHECK(next_answer(oldest) == "(end)");
  newer.send(hello_request).get();
  CHECK(next_answer(newer) == hello);
  CHECK(next_answer(busy) == "200 done");
  CHECK(site.refusals(refusal_cause::connections) == 0);
}

TEST_CASE("an idle HTTP/2 connection that makes room is told with a GOAWAY") {
  watched_site site(each_http2(), {.max_connections = 1});
  h2_wire idle = site.connect_http2();
  CHECK(idle.read_answer(idle.get("/plaintext")).summary() == hello);
  site.loop.advance(2s);
  h2_wire next = site.connect_http2();
  CHECK(next.read_answer(next.get("/plaintext")).summary() == hello);
  CHECK(idle.await_goaway() == "NO_ERROR");
}

TEST_CASE("one client gets only its share of the connections, and gets it back") {
  watched_site site(protocol::http1, {});
  site.restart({.listeners = {{.address = "127.0.0.1:0", .proxy_protocol_from = {"127.0.0.0/8"}}},
                .max_connections_per_client = 2});
  const auto from = [&](const std::string& family, const std::string& client) {
    return site.connect("PROXY " + family + ' ' + client + ' ' + client + " 1 2\r\n" + request_text("GET /budget"));
  };
  const net::stream first = from("TCP6", "2001:db8::1");
  const net::stream second = from("TCP6", "2001:db8::2");
  CHECK(next_answer(first) == "200 seen");
  CHECK(next_answer(second) == "200 seen");
  CHECK(next_answer(from("TCP6", "2001:db8::3")) == "503 ");
  CHECK(site.refusals(refusal_cause::client_connections) == 1);
  CHECK(next_answer(from("TCP6", "2001:db8:1::1")) == "200 seen");
  CHECK(next_answer(from("TCP4", "192.0.2.1")) == "200 seen");
  first.close().get();
  site.loop.advance(10ms);
  CHECK(next_answer(from("TCP6", "2001:db8::3")) == "200 seen");
}

TEST_CASE("tunnels on one HTTP/2 connection do not count as connections") {
  watched_site site(protocol::http2, {.max_connections = 2});
  h2_wire crowded = site.connect_http2();
  for (int count = 0; count < 5; ++count) {
    const field_list fields = {{":method", "CONNECT"}, {":scheme", "http"},        {":path", "/ws"},
                               {":authority", "a"},    {":protocol", "websocket"}, {"sec-websocket-version", "13"}};
    CHECK(crowded.read_head(crowded.open(fields, false)).status == 200);
  }
  h2_wire other = site.connect_http2();
  CHECK(other.read_answer(other.get("/plaintext")).summary() == hello);
}

TEST_CASE("requests that are refused before they have a head are counted by their cause") {
  watched_site site(protocol::http1, {.max_head = 200, .max_target = 50, .head_timeout = 5s});
  CHECK(statuses(site.connect(request_text("GET /" + std::string(60, 'a')))) == strings{"414"});
  CHECK(statuses(site.connect(request_text("GET /", "A: " + std::string(200, 'a') + "\r\n"))) == strings{"431"});
  CHECK(statuses(site.connect("GET / HT")) == strings{"408"});
  CHECK(statuses(site.connect("GET / HTTP/1.1\r\n\r\n")) == strings{"400"});
  CHECK(site.refusals(refusal_cause::large_head) == 2);
  CHECK(site.refusals(refusal_cause::slow_head) == 1);
  CHECK(site.refusals(refusal_cause::malformed) == 1);
}

TEST_CASE("uploads that together pass a connection's share take turns, and all arrive") {
  watched_site site(protocol::http2, {});
  h2_wire client = site.connect_http2();
  constexpr std::size_t size = 2 * mib;
  const std::string piece(16 * kib, 'a');
  std::map<std::int32_t, std::size_t> left;
  for (int count = 0; count < 40; ++count) left[client.open(request_fields("POST", "/count"), false)] = size;
  std::size_t most_used = 0;
  for (bool has_more = true; std::exchange(has_more, false);) {
    std::string frames;
    for (auto& [id, unsent] : left) {
      for (; unsent != 0 && !client[id].reset && client[id].window >= std::ssize(piece);
           client[id].window -= std::ssize(piece)) {
        unsent -= piece.size();
        frames += frame(NGHTTP2_DATA, unsent == 0 ? NGHTTP2_FLAG_END_STREAM : 0, id, piece);
      }
      has_more = has_more || (unsent != 0 && !client[id].reset);
    }
    client.connection().send(frames);
    REQUIRE(client.ping());
    site.loop.advance(10ms);
    most_used = std::max(most_used, site.used());
  }
  for (const auto& each : left) CHECK(client.read_answer(each.first).summary() == "200 " + std::to_string(size));
  CHECK(most_used > 12 * mib);
  CHECK(most_used < 48 * mib);
}

TEST_CASE("one connection's windows promise only a part of a small budget") {
  watched_site site(protocol::http2, {.max_memory = 16 * mib});
  h2_wire client = site.connect_http2();
  std::int64_t promised = 0;
  for (int count = 0; count < 8; ++count) {
    const std::int32_t id = client.open(request_fields("POST", "/count"), false);
    client.write(id, std::string(300 * kib, 'a'));
    CHECK(client.ping());
    promised += client[id].window;
  }
  CHECK(promised <= std::int64_t{(2 * mib) + (64 * kib * 8)});
}

TEST_CASE("when the budget is used up, those who hold much get a 503 that says why, and light clients are served") {
  watched_site site(protocol::http2, {.max_memory = 16 * mib});
  const captured_log log;
  const std::string data(60 * kib, 'a');
  std::list<h2_wire> hogs;
  std::int32_t last = 0;
  for (int count = 0; count < 5; ++count) {
    h2_wire& hog = hogs.emplace_back(site.connect_http2());
    for (int streams = 0; streams < 100; ++streams) {
      last = hog.open(request_fields("POST", "/deaf"), false);
      hog.write(last, data);
    }
    hog.ping();
  }
  CHECK(site.used() > 11 * mib);
  CHECK(site.used() <= 16 * mib);
  CHECK(hogs.back().read_answer(last).summary() == "503 the memory that peers may use (max_memory) is used up\n");
  CHECK(site.refusals(refusal_cause::memory) > 200);
  CHECK(log.lines.size() <= 2);

  h2_wire light = site.connect_http2();
  const std::int32_t id = light.open(request_fields("POST", "/count"), false);
  CHECK(light.ping());
  light.write(id, std::string(2000, 'a'), true);
  CHECK(light.read_answer(id).summary() == "200 2000");

  site.network.reset(site.server->local());
  site.loop.advance(5s);
  CHECK(site.used() == 0);
}

TEST_CASE("answers that wait for stalled readers are charged, and stop at the budget") {
  watched_site site(each_http1(), {.max_memory = 16 * mib}, {.window = 16 * kib});
  std::vector<net::stream> stalled;
  stalled.reserve(16);
  for (int count = 0; count < 16; ++count) stalled.push_back(site.connect(request_text("GET /made/2000000")));
  site.loop.advance(1s);
  CHECK(site.used() > 8 * mib);
  CHECK(site.used() < 18 * mib);  // the last answers that fit may have been larger than what was left
  CHECK(next_answer(stalled.back()).starts_with("503"));
  CHECK(next_answer(site.connect(hello_request)) == hello);
  CHECK(next_answer(stalled.front()).size() == 2'000'004);
  for (const net::stream& each : stalled) each.abort();
  site.loop.advance(1s);
  CHECK(site.used() == 0);
}

TEST_CASE("new requests wait while much of a connection's output does, and none is refused") {
  watched_site site(protocol::http2, {});
  h2_wire client = site.connect_http2(0);
  std::vector<std::int32_t> ids(48);
  for (std::int32_t& id : ids) id = client.get("/made/1000000");
  CHECK(client.ping());
  site.loop.advance(1s);
  CHECK(site.used() > 30 * mib);
  CHECK(site.used() < 36 * mib);
  for (std::size_t index = 0; index + 1 < ids.size(); ++index) client.reset(ids[index]);
  CHECK(client.read_head(ids.back()).status == 200);
}

TEST_CASE("an answer that has nearly gone is charged for all the memory that it keeps") {
  watched_site site(protocol::http2, {});
  h2_wire client = site.connect_http2(999'000);
  client.get("/made/1000000");
  CHECK(client.ping());
  site.loop.advance(1s);
  CHECK(client.ping());
  CHECK(site.used() > 950'000);
}

TEST_CASE("an unfinished HTTP/2 head is charged") {
  watched_site site(each_http2(), {});
  h2_wire client = site.connect_http2();
  const std::string part(16 * kib, 'a');
  client.connection().send(frame(NGHTTP2_HEADERS, 0, 1, part) + frame(NGHTTP2_CONTINUATION, 0, 1, part));
  site.loop.advance(1s);
  CHECK(site.used() == 32 * kib);
}

TEST_CASE("a slow upload holds up the others on its connection only for a while") {
  watched_site site(protocol::http2, {});
  h2_wire client = site.connect_http2();
  const std::string data(7 * mib, 'a');
  const std::int32_t slow = client.open(request_fields("POST", "/count"), false);
  client.write(slow, data);
  const std::int32_t fast = client.open(request_fields("POST", "/count"), false);
  for (std::string_view rest = data; !rest.empty() && site.loop.elapsed() < 100s;) {
    const std::string_view piece = rest.substr(0, std::min<std::size_t>(client[fast].window, 256 * kib));
    client.write(fast, piece, piece.size() == rest.size());
    rest.remove_prefix(piece.size());
    client.write(slow, std::string(1000, 'a'));
    REQUIRE(client.ping());
    site.loop.advance(1s);
  }
  CHECK(client.read_answer(fast).summary() == "200 " + std::to_string(data.size()));
  CHECK(site.loop.elapsed() < 100s);
}

TEST_CASE("a request that follows a large answer into a shutdown does not cut that answer off") {
  watched_site site(each_http1(), {}, {.window = 16 * kib});
  const net::stream client = site.connect(request_text("GET /made/2000000"));
  site.loop.advance(1s);
  const xfuture<void> ended = site.server->shutdown(15s);
  site.loop.advance(1s);
  client.send(hello_request).get();
  site.loop.advance(1s);
  CHECK(next_answer(client).size() == 2'000'004);
  client.close().get();
  ended.get();
}

TEST_CASE("a pipeline of requests lets other connections in between") {
  watched_site site(protocol::http1, {});
  std::string order;
  site.app.get("/note/{who}", [&order](const request& req) {
    order += req.param("who");
    return text("");
  });
  site.restart({});
  const net::stream heavy = site.connect();
  const net::stream light = site.connect();
  std::string pipeline;
  for (int count = 0; count < 1000; ++count) pipeline += request_text("GET /note/h");
  heavy.try_send(pipeline);
  light.try_send(request_text("GET /note/l"));
  site.loop.advance(1s);
  CHECK(order.size() == 1001);
  CHECK(order.find('l') <= 128);
}

TEST_CASE("a cgroup's limit is the least on the way up, in either version") {
  const scratch_folder folder;
  const auto limit_with = [&](const std::string& memberships) {
    return xf::detail::platform::cgroup_memory_limit(folder.put("self", memberships), folder / "groups");
  };
  folder.put("groups/a/memory.max", "5000\n");
  folder.put("groups/a/b/memory.max", "max\n");
  folder.put("groups/memory/memory.limit_in_bytes", "7000\n");
  CHECK(limit_with("0::/a/b\n") == 5000);
  CHECK(limit_with("0::/\n") == SIZE_MAX);
  CHECK(limit_with("5:cpu:/a\n4:memory:/docker/unseen\n") == 7000);
}

}  // namespace
}  // namespace xf::http::test
