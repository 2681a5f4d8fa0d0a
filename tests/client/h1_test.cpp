// The client against a peer that writes HTTP/1 by hand.
#include <sstream>

#include <xfuture/tls.hpp>

#include "tests/client/rig.hpp"

namespace xf::http::client_test {

TEST_CASE("a request's head has only what is needed") {
  scripted rig({.base_url = "http://Peer.Test:80/v1/", .decompress = false});
  const xfuture<response> asked = rig.client.post("/a b?q=é", "xyz");
  const net::stream peer = rig.accept();
  CHECK(scripted::answer(peer, ok_reply) ==
        "POST /v1/a%20b?q=%C3%A9 HTTP/1.1\r\nHost: peer.test\r\nUser-Agent: xfuture\r\nAccept: */*\r\nContent-Length: "
        "3\r\n\r\n");
  CHECK(asked.get().text() == "ok");
  CHECK(rig.dialled == strings{"peer.test:80"});
}

TEST_CASE("an answer reads the same wherever it is cut") {
  const std::string reply =
      "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nX-Sum: 1\r\n\r\n";
  scripted rig;
  net::stream peer;
  for (std::size_t cut = 1; cut < reply.size(); ++cut) {
    const xfuture<response> asked = rig.client.get("/");
    if (!peer.valid()) peer = rig.accept();
    scripted::answer(peer, reply.substr(0, cut));
    rig.loop.advance(1ms);
    REQUIRE_FALSE(asked.done());
    peer.send(reply.substr(cut)).get();
    CHECK(asked.get().text() == "abc");
  }
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("a large chunk keeps its place among small ones, wherever the body is cut") {
  const std::string large = "the one chunk that is much longer than the others are, with all their framing too";
  const strings chunks = GENERATE_COPY(strings{large}, strings{"ab", large}, strings{large, "c", "d"});
  std::ostringstream framed;
  std::string expected;
  for (const std::string& chunk : chunks) {
    framed << std::hex << chunk.size() << "\r\n" << chunk << "\r\n";
    expected += chunk;
  }
  const std::string wire = framed.str() + "0\r\n\r\n";
  scripted rig;
  net::stream peer;
  for (std::size_t cut = 0; cut < wire.size(); ++cut) {
    const xfuture<response> asked = rig.client.get("/");
    if (!peer.valid()) peer = rig.accept();
    scripted::answer(peer, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + wire.substr(0, cut));
    rig.loop.advance(1ms);
    peer.send(wire.substr(cut)).get();
    CHECK(asked.get().text() == expected);
  }
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("a response with no length is whole when the connection closes") {
  scripted rig;
  const xfuture<response> asked = rig.client.get("/");
  const net::stream peer = rig.accept();
  scripted::answer(peer, "HTTP/1.0 200 OK\r\n\r\nall of it");
  rig.loop.advance(1ms);
  if (GENERATE(true, false)) {
    peer.close().get();
    CHECK(asked.get().text() == "all of it");
    CHECK(asked.get().version() == "HTTP/1.0");
  } else {
    peer.abort();
    CHECK(summary_of(asked) == "io, receiving, sent");
  }
}

TEST_CASE("over TLS, an end without close_notify is forgiven only if the framing shows a whole body") {
  struct example {
    const char* reply;
    bool notifies;
    const char* expected;
  };
  const example each =
      GENERATE(example{"HTTP/1.1 200 OK\r\n\r\nok", true, "ok"},
               example{"HTTP/1.1 200 OK\r\n\r\nok", false, "io, receiving, sent"},
               example{"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", false, "ok"},
               example{"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok", false, "io, receiving, sent"},
               example{"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok", true, "protocol, receiving, sent"});
  scripted rig({.tls = trusting()});
  const xfuture<response> asked = rig.client.get("https://localhost/");
  // The relay's own clean end carries no close_notify.
  const net::stream outer = rig.accept();
  const auto [inner, below] = net::make_pipe();
  const auto copy = [](net::stream from, net::stream to) -> xfuture<void> {
    while (auto data = co_await from.receive()) co_await to.send(*data);
  };
  const std::array relays = {copy(outer, inner), copy(inner, outer)};
  const net::stream peer = tls::accept(below, certificate()).get();
  scripted::answer(peer, each.reply);
  if (each.notifies) peer.shutdown_write().get();
  rig.loop.advance(1ms);
  static_cast<void>(outer.shutdown_write().result());
  asked.wait();
  CHECK((asked.state() == future_state::resolved ? std::string(asked.get().text()) : summary_of(asked)) ==
        each.expected);
  for (const xfuture<void>& relay : relays) {
    relay.cancel();
    static_cast<void>(relay.result());
  }
}

TEST_CASE("an answer that has no body by its nature awaits none, and its connection is reused") {
  scripted rig;
  net::stream peer;
  for (const auto& [method, status] : {std::pair("GET", "204"), {"GET", "304"}, {"HEAD", "200"}}) {
    const xfuture<response> asked = rig.client.fetch(method, "/");
    if (!peer.valid()) peer = rig.accept();
    scripted::answer(peer,
                     std::string("HTTP/1.1 ") + status + " X\r\nContent-Length: 10\r\nContent-Encoding: gzip\r\n\r\n");
    CHECK(asked.get().text().empty());
    CHECK(asked.get().header("content-length") == "10");
  }
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("a malformed, truncated or endless answer fails, and the pool goes on") {
  std::string many_hints;
  for (int count = 0; count < 200; ++count) many_hints += "HTTP/1.1 103 X\r\n\r\n";
  const std::vector<std::array<std::string, 3>> examples = {
      {"", "closed, waiting, sent", "without an answer"},
      {"SSH-2.0-OpenSSH\r\n", "protocol, waiting, sent", "the answer is malformed"},
      {"HTTP/1.1 20 OK\r\n\r\n", "protocol, waiting, sent", "the status"},
      {"HTTP/1.1 200 OK\r\nA: b", "protocol, waiting, sent", "ended in its head"},
      {"HTTP/1.1 200 OK\r\nA: " + std::string(200'000, 'a'), "protocol, waiting, sent", "too large"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "protocol, waiting, sent", "disagree"},
      {"HTTP/1.1 101 X\r\nUpgrade: a\r\n\r\n", "protocol, waiting, sent", "unasked"},
      {many_hints, "protocol, waiting, sent", "interim"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab", "protocol, receiving, sent", "cut short"},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n", "protocol, receiving, sent", "cut short"},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "protocol, receiving, sent", "malformed"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", "range, receiving, sent", "larger than"},
  };
  scripted rig({.max_connections = 1});
  for (const auto& [reply, summary, words] : examples) {
    const xfuture<response> asked = rig.client.get("/x?secret");
    const net::stream peer = rig.accept();
    scripted::answer(peer, reply);
    static_cast<void>(peer.close().result());
    const std::string message(failure_of(asked).message());
    CAPTURE(message);
    CHECK(summary_of(asked) == summary);
    CHECK_THAT(message, StartsWith("GET http://peer.test/x: while "));
    CHECK(contains(message, words));
  }
  CHECK(rig.loop.elapsed() < 1s);
}

TEST_CASE("an answer may reach each limit on its heads and trailers, and not pass it") {
  const std::size_t over = GENERATE(0, 1);
  const auto padded = [&](const std::string& start, std::size_t size) {
    return start + std::string(size + over - start.size() - 4, 'x') + "\r\n\r\n";
  };
  std::string hints;
  for (std::size_t count = 0; count < 128 + over; ++count) hints += "HTTP/1.1 103 X\r\n\r\n";
  for (const std::string& reply :
       {padded("HTTP/1.1 204 OK\r\nA: ", 131'072), hints + std::string(ok_reply),
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + padded("A: ", 8192)}) {
    CAPTURE(reply.substr(0, 30));
    scripted rig;
    const xfuture<response> asked = rig.client.get("/");
    const net::stream peer = rig.accept();
    scripted::answer(peer, reply);
    CHECK(error_kind_of(asked) == (over == 0 ? "none" : "protocol"));
  }
}

TEST_CASE("each wait for a server ends at its default time limit") {
  struct wait {
    const char* url;
    const char* reply;
    request_options options;
    clock::duration limit;
  };
  for (const wait& each : {wait{"https://localhost/", "", {}, 30s}, wait{"/", "", {}, 60s},
                           wait{"/", "HTTP/1.1 200 OK\r\n\r\nx", {}, 60s}, wait{"/", "", {.head_timeout = 1h}, 5min}}) {
    CAPTURE(each.url, each.reply);
    scripted rig({.tls = trusting()});
    const xfuture<response> asked = rig.client.get(each.url, each.options);
    const net::stream peer = rig.accept();
    peer.receive().get();
    peer.send(each.reply).get();
    CHECK(error_kind_of(asked) == "timeout");
    CHECK((rig.loop.elapsed() >= each.limit && rig.loop.elapsed() <= each.limit + 100ms));
  }
}

TEST_CASE("a connection is reused only after a whole and clean exchange") {
  const std::string first = GENERATE("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
                                     "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n",
                                     "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.1 200 OK\r\n\r\n",
                                     "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart");
  scripted rig;
  xfuture<response> asked = rig.client(request("GET", "/"));
  const net::stream earlier = rig.accept();
  scripted::answer(earlier, first);
  static_cast<void>(std::move(asked).get());
  asked = rig.client.get("/");
  const net::stream later = rig.accept();
  scripted::answer(later, ok_reply);
  CHECK(asked.get().text() == "ok");
}

namespace {

/// Leaves `count` idle connections in the pool, and gives their other ends.
std::vector<net::stream> warm(scripted& rig, std::size_t count) {
  std::vector<xfuture<response>> asked;
  std::vector<net::stream> peers;
  while (asked.size() < count) asked.push_back(rig.client.get("/"));
  while (peers.size() < count) peers.push_back(rig.accept());
  for (const net::stream& peer : peers) scripted::answer(peer, ok_reply);
  for (const xfuture<response>& each : asked) each.get();
  return peers;
}

TEST_CASE("a switch of protocols during a streamed upload ends the producer, and gives the connection") {
  scripted rig;
  const auto never = [](body_writer /*out*/) -> xfuture<void> { co_await xf::sleep(1000h); };
  xfuture<response> asked = rig.client.stream("POST", "/", body::from_writer(never),
                                              {.headers = {{"Connection", "Upgrade"}, {"Upgrade", "x"}}});
  const net::stream peer = rig.accept();
  scripted::answer(peer, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\nhi");
  response switched = xf::timeout(std::move(asked), 1s).get();
  CHECK(take_connection(switched).receive_exactly(2).get().value().text() == "hi");
}

}  // namespace

TEST_CASE("when a reused connection proves dead, an idempotent request goes once more, on a new one") {
  scripted rig({.max_connections = 2});
  const std::vector<net::stream> peers = warm(rig, 2);
  const xfuture<response> asked = rig.client.put("/", "abc");
  scripted::head_from(peers.back());
  peers.back().abort();
  const net::stream fresh = rig.accept();
  CHECK_THAT(scripted::head_from(fresh), StartsWith("PUT / "));
  CHECK(fresh.receive_exactly(3).get() == "abc");
  if (GENERATE(true, false)) {
    fresh.send(ok_reply).get();
    CHECK(asked.get().text() == "ok");
  } else {
    fresh.close().get();
    CHECK(summary_of(asked) == "closed, waiting, sent");
  }
  CHECK(rig.dialled.size() == 3);
}

TEST_CASE("nothing else is sent twice") {
  scripted rig;
  const net::stream peer = warm(rig, 1).front();
  const int example = GENERATE(0, 1, 2);
  const xfuture<response> asked = example == 0   ? rig.client.post("/", "abc")
                                  : example == 1 ? rig.client.put("/", pieces({"abc"}))
                                                 : rig.client.get("/");
  scripted::answer(peer, example == 2 ? "H" : "");
  peer.close().get();
  CHECK_FALSE(never_sent(failure_of(asked)));
  CHECK(rig.dialled.size() == 1);
}

TEST_CASE("an idle connection that the server closes, or speaks on, leaves the pool") {
  scripted rig;
  const net::stream peer = warm(rig, 1).front();
  GENERATE(true, false) ? peer.close().get() : peer.send("HTTP/1.1 408 X\r\n\r\n").get();
  rig.loop.advance(1ms);
  const xfuture<response> asked = rig.client.post("/", "");
  scripted::answer(rig.accept(), ok_reply);
  CHECK(asked.get().text() == "ok");
}

TEST_CASE("idle connections are limited in number and in time") {
  scripted rig({.idle_timeout = 10s, .max_idle = 2});
  const std::vector<net::stream> peers = warm(rig, 3);
  const auto still_open = [&] {
    return std::ranges::count_if(peers, [](const net::stream& peer) {
      return error_kind_of(xf::timeout(peer.wait(net::stream_condition::ended), 1ms)) == "timeout";
    });
  };
  rig.loop.advance(9s);
  CHECK(still_open() == 2);
  rig.loop.advance(2s);
  CHECK(still_open() == 0);
}

TEST_CASE("connections close with the last handle, once its requests have ended") {
  scripted rig;
  const xfuture<response> asked = rig.client.get("/");
  rig.client = client({.proxy = ""});
  const net::stream peer = rig.accept();
  scripted::answer(peer, ok_reply);
  CHECK(asked.get().text() == "ok");
  CHECK_FALSE(peer.receive().get());
  CHECK(rig.loop.elapsed() < 1s);
}

TEST_CASE("requests wait in order in a queue that has a limit, apart from those to other origins") {
  scripted rig({.max_connections = 1, .max_waiting = 3});
  const std::array asked = {rig.client.get("/0"), rig.client.get("/1", {.timeout = 1s}), rig.client.get("/2"),
                            rig.client.get("/3")};
  CHECK(summary_of(rig.client.get("/4")) == "again, queued, not sent");
  CHECK(summary_of(asked[1]) == "timeout, queued, not sent");
  const net::stream peer = rig.accept();
  const xfuture<response> elsewhere = rig.client.get("http://other.test/");
  scripted::answer(rig.accept(), ok_reply);
  CHECK(elsewhere.get().status() == 200);
  for (const char* line : {"GET /0 ", "GET /2 ", "GET /3 "})
    CHECK_THAT(scripted::answer(peer, ok_reply), StartsWith(line));
  CHECK(asked[3].get().text() == "ok");
}

TEST_CASE("a long queue of requests that fail at once needs no deep stack") {
  scripted rig({.max_connections = 1});
  const xfuture<response> first = rig.client.get("/");
  std::vector<xfuture<response>> bad;
  while (bad.size() < 20'000) bad.push_back(rig.client.get("/", {.headers = {{"Host", "a b"}}}));
  const net::stream peer = rig.accept();
  scripted::answer(peer, ok_reply);
  CHECK(std::ranges::all_of(bad, [](const auto& each) { return never_sent(failure_of(each)); }));
}

TEST_CASE("a body goes after a second if 100 Continue does not come") {
  scripted rig;
  const xfuture<response> asked = rig.client.post("/", "abc", {.headers = {{"Expect", "100-continue"}}});
  const net::stream peer = rig.accept();
  scripted::head_from(peer);
  CHECK(peer.receive().get() == "abc");
  CHECK(rig.loop.elapsed() >= 1s);
  peer.send(ok_reply).get();
  CHECK(asked.get().text() == "ok");
}

TEST_CASE("a server that takes nothing meets the write timeout, and not the head timeout") {
  scripted rig({.write_timeout = 20s, .head_timeout = 1s});
  const xfuture<response> asked = rig.client.put("/", std::string(2'000'000, 'x'));
  const net::stream peer = rig.accept();
  CHECK(summary_of(asked) == "timeout, sending, sent");
  CHECK(rig.loop.elapsed() >= 20s);
  CHECK(rig.loop.elapsed() < 26s);
}

TEST_CASE("after an upgrade or a CONNECT the caller takes the connection, with its early bytes") {
  scripted rig({.max_connections = 1});
  const bool upgrades = GENERATE(true, false);
  xfuture<response> asked =
      upgrades ? rig.client.get("ws://peer.test/chat", {.headers = {{"Connection", "Upgrade"}, {"Upgrade", "x"}}})
               : rig.client(request("CONNECT", "far.test:443"));
  const net::stream peer = rig.accept();
  const std::string head =
      scripted::answer(peer, upgrades ? "HTTP/1.1 101 X\r\nUpgrade: x\r\n\r\nearly" : "HTTP/1.1 200 X\r\n\r\nearly");
  CHECK(
      contains(head, upgrades ? "Connection: Upgrade\r\n" : "CONNECT far.test:443 HTTP/1.1\r\nHost: far.test:443\r\n"));
  response switched = std::move(asked).get();
  const net::stream tunnel = take_connection(switched);
  CHECK(thrown_kind([&] { take_connection(switched); }) == "state");
  CHECK(tunnel.receive().get() == "early");
  rig.loop.advance(1h);
  tunnel.send("later").get();
  CHECK(peer.receive().get() == "later");
  CHECK(warm(rig, 1).size() == 1);
}

}  // namespace xf::http::client_test
