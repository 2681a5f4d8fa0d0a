// What a shutdown does to the proxy's tunnels.
#include "http/src/handlers/proxy/frame_tracker.hpp"
#include "tests/http/scripted_upstream.hpp"

namespace xf::http::test {
namespace {

using namespace std::string_literals;

const std::string going_away = "\x88\x1d\x03\xe9the server is shutting down";
const std::string masked_close = "\x88\x82\0\0\0\0\x03\xe9"s;

struct tunnelled {
  explicit tunnelled(const std::string& to = "websocket")
      : front(each_http1(), proxy({.upstreams = {upstream.url()}})), client(front.connect()) {
    client.send(request_text("GET /", "Connection: Upgrade\r\nUpgrade: " + to + "\r\n"));
    upstream.accept();
    upstream.send("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: " + to + "\r\n\r\n");
    REQUIRE(client.read_head(true).status == 101);
  }

  std::string read(std::size_t count) {
    std::string all;
    for (std::string piece; all.size() < count && !(piece = client.receive()).empty();) all += piece;
    return all;
  }
  void pass(const std::string& data) {
    upstream.send(data);
    CHECK(read(data.size()) == data);
  }
  /// Returns once the server drains, which is when it closes an idle connection.
  xfuture<void> begin_shutdown() {
    wire idle = front.connect();
    idle.ask(request_text("OPTIONS /", "Max-Forwards: 0\r\n"));
    xfuture<void> ended = front.server->shutdown(1h);
    CHECK(idle.receive_all().empty());
    front.catch_up();
    return ended;
  }

  scripted_upstream upstream;
  site front;
  wire client;
};

TEST_CASE("a shutdown closes a proxied WebSocket with 1001, between two frames") {
  const std::string frame = "\x82\x7e\x01\x00"s + pattern(256);
  const std::size_t cut = GENERATE(0, 1, 3, 4, 100, 259);
  tunnelled both;
  both.pass("\x81\x02hi" + frame.substr(0, cut));
  xfuture<void> ended = both.begin_shutdown();

  both.upstream.send(frame.substr(cut) + "\x81\x04late");
  const std::string expected = (cut == 0 ? "" : frame.substr(cut)) + going_away;
  CHECK(both.read(expected.size()) == expected);
  // What the client sends until its own close frame still arrives.
  const std::string last_words = "\x81\x81\0\0\0\0x"s + masked_close;
  both.client.send(last_words);
  CHECK(both.upstream.read(last_words.size()) == last_words);
  both.upstream.send("\x88\x02\x03\xe9");
  both.upstream.hang_up();
  CHECK(both.client.ends_cleanly());
  both.client.finish_sending();
  both.client.close();
  patiently(std::move(ended));
}

TEST_CASE("a shutdown adds nothing to a WebSocket that is closing, nor to another protocol") {
  const bool is_websocket = GENERATE(true, false);
  tunnelled both(is_websocket ? "websocket" : "other");
  both.pass(is_websocket ? "\x88\x02\x03\xe8" : "\x81\x02hi");
  xfuture<void> ended = both.begin_shutdown();
  both.upstream.send("more");
  both.upstream.hang_up();
  CHECK(both.client.receive_all() == "more");
  both.client.finish_sending();
  both.client.close();
  patiently(std::move(ended));
}

TEST_CASE("the ends of frames are found however the bytes are cut") {
  const std::vector<std::string> frames = {"\x89\x00"s, "\x81\x83keys\x88\x88\x88", "\x02\x7e\x00\x7e"s + pattern(126),
                                           "\x80\xff\0\0\0\0\0\x01\0\x01keys"s + pattern(65537), "\x88\x00"s};
  std::string all;
  std::vector<std::size_t> ends;
  for (const std::string& each : frames) ends.push_back(all.append(each).size());
  for (const std::size_t step : {1, 2, 3, 7, 100'000}) {
    detail::frame_tracker tracker;
    std::vector<std::size_t> found;
    bool closed_early = false;
    for (std::size_t at = 0; at < all.size();) {
      at += tracker.take_frame(std::string_view(all).substr(at, step - (at % step)));
      if (tracker.is_between_frames()) found.push_back(at);
      closed_early |= tracker.has_seen_close() && at <= ends[3];
    }
    CHECK(found == ends);
    CHECK((tracker.has_seen_close() && !closed_early));
  }
}

}  // namespace
}  // namespace xf::http::test
