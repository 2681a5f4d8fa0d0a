// Requests that go again, because HTTP/2 says that they were not processed.
#include "tests/client/frame_peer.hpp"

namespace xf::http::client_test {
namespace {

std::string goaway_after(std::uint32_t last) {
  return frame(NGHTTP2_GOAWAY, 0, 0, word(last) + word(NGHTTP2_NO_ERROR));
}

// It lets a whole upload through at once.
frame_peer peer_with_wide_windows(scripted& rig) {
  frame_peer peer(rig, test::setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 20));
  peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(1 << 24)));
  return peer;
}

std::string upload_from(frame_peer& peer, std::size_t size) {
  std::string all;
  while (all.size() < size) {
    peer.await(NGHTTP2_DATA);
    all += peer.payload;
  }
  return all;
}

// A producer that writes `first`, waits to be let on, and writes "end". Once cancelled it takes a second to end.
struct paused_upload {
  explicit paused_upload(std::string start) : first(std::move(start)) {}

  body content() {
    return body::from_writer([this](body_writer out) { return produce(out); });
  }

  xfuture<void> produce(body_writer out) {
    ++starts;
    co_await out.write(first);
    const auto woken = co_await settle(go_on.receive());
    if (woken) {
      co_await out.write("end");
      out.set_trailers({{"Sum", "1"}});
    } else {
      co_await settle(shield(xf::sleep(1s)));
    }
    has_ended = true;
    woken.value();
  }

  std::string first;
  channel<int> go_on{1};
  int starts = 0;
  bool has_ended = false;
};

TEST_CASE("a request is given up once ten connections in a row have processed nothing") {
  scripted rig(knowing);
  const int refusals = GENERATE(9, 10);
  const xfuture<response> asked = rig.client.post("/", "a");
  for (int count = 0; count < refusals; ++count) {
    frame_peer peer(rig);
    peer.await(NGHTTP2_HEADERS);
    peer.send(goaway_after(0));
  }
  if (refusals == 9) {
    frame_peer peer(rig);
    peer.answer(peer.await(NGHTTP2_HEADERS), "ok");
    CHECK(asked.get().text() == "ok");
  } else {
    CHECK(summary_of(asked) == "closed, waiting, not sent");
  }
  CHECK(rig.dialled.size() == 10);
}

TEST_CASE("a GOAWAY that follows other requests' answers does not count as a refusal") {
  scripted rig({.max_connections = 1, .http2 = http2_mode::prior_knowledge});
  std::vector<xfuture<response>> all;
  all.reserve(30);
  while (all.size() < 30) all.push_back(rig.client.post("/", std::to_string(all.size())));
  for (std::size_t count = 0; count < all.size(); ++count) {
    frame_peer peer(rig);
    const std::int32_t id = peer.await(NGHTTP2_DATA);
    xf::sleep(10ms).get();
    peer.send(goaway_after(static_cast<std::uint32_t>(id)));
    peer.answer(id, peer.payload);
  }
  for (std::size_t place = 0; place < all.size(); ++place) CHECK(all[place].get().text() == std::to_string(place));
  CHECK(rig.dialled.size() == all.size());
}

TEST_CASE("a streamed body that is refused while its producer waits goes again, up to 256 KiB") {
  paused_upload upload(pattern(GENERATE(5, 256 * 1024)));
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.post("/", upload.content());
  for (int count = 0; count < 3; ++count) {
    frame_peer refusing = peer_with_wide_windows(rig);
    CHECK((upload_from(refusing, upload.first.size()) == upload.first));
    refusing.send(goaway_after(0));
  }
  frame_peer peer = peer_with_wide_windows(rig);
  CHECK((upload_from(peer, upload.first.size()) == upload.first));
  upload.go_on.try_send(1);
  CHECK(upload_from(peer, 3) == "end");
  peer.answer(peer.await(NGHTTP2_HEADERS), "ok");  // that is the trailers
  CHECK(asked.get().text() == "ok");
  CHECK(upload.starts == 1);
}

TEST_CASE("an upload is not kept when memory is short") {
  paused_upload upload(pattern(250'000));
  const bool is_short = GENERATE(true, false);
  scripted rig({.max_memory = is_short ? 330'000U : 3'300'000U, .http2 = http2_mode::prior_knowledge});
  const xfuture<response> asked = rig.client.post("/", upload.content());
  frame_peer refusing = peer_with_wide_windows(rig);
  upload_from(refusing, upload.first.size());
  refusing.send(goaway_after(0));
  xf::sleep(2s).get();
  CHECK(asked.done() == is_short);
  asked.cancel();
  CHECK(failure_of(asked).kind() == (is_short ? error_kind::closed : error_kind::cancelled));
  CHECK(rig.dialled.size() == (is_short ? 1 : 2));
}

TEST_CASE("a relay stops keeping an upload that the server has stopped taking") {
  const bool relays = GENERATE(true, false);
  const clock::duration pause = GENERATE(500ms, 3000ms);
  scripted rig({.http2 = http2_mode::prior_knowledge, .raw = relays});
  const xfuture<response> asked = rig.client.post("/", pieces(strings(20, pattern(10'000))));
  frame_peer refusing(rig);
  upload_from(refusing, NGHTTP2_INITIAL_WINDOW_SIZE);
  xf::sleep(pause).get();
  refusing.send(goaway_after(0));
  xf::sleep(1ms).get();
  asked.cancel();
  const bool gives_up = relays && pause > 1s;
  CHECK(never_sent(failure_of(asked)) == gives_up);
  CHECK(rig.dialled.size() == (gives_up ? 1 : 2));
}

TEST_CASE("a piece that comes between two attempts is not lost") {
  paused_upload upload("first");
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.post("/", upload.content());
  frame_peer peer(rig);
  const std::int32_t id = peer.await(NGHTTP2_DATA);
  const bool piece_comes_first = GENERATE(true, false);
  if (piece_comes_first) upload.go_on.try_send(1);
  peer.send(frame(NGHTTP2_RST_STREAM, 0, id, word(NGHTTP2_REFUSED_STREAM)) + goaway_after(0));
  if (!piece_comes_first) upload.go_on.try_send(1);
  frame_peer fresh(rig);
  CHECK(upload_from(fresh, 8) == "firstend");
  fresh.answer(1, "ok");
  CHECK(asked.get().text() == "ok");
}

TEST_CASE("the producer of a body that could go again has ended by the time that its request has") {
  const std::string how = GENERATE("too long", "refused", "reset", "cancelled", "cancelled after a refusal", "late");
  CAPTURE(how);
  paused_upload upload(pattern(how == "too long" ? (256 * 1024) + 1 : 5));
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.post("/", upload.content(), {.timeout = 30s});
  frame_peer peer = peer_with_wide_windows(rig);
  upload_from(peer, upload.first.size());
  if (how != "cancelled" && how != "late") peer.reset(1, how == "reset" ? NGHTTP2_CANCEL : NGHTTP2_REFUSED_STREAM);
  for (int count = 1; how == "refused" && count < 10; ++count) {
    peer.reset(peer.await(NGHTTP2_HEADERS), NGHTTP2_REFUSED_STREAM);
  }
  if (how == "cancelled after a refusal") peer.await(NGHTTP2_DATA);
  if (how.starts_with("cancelled")) asked.cancel();

  const xf::error failure = failure_of(asked);
  CHECK(upload.has_ended);
  CHECK(upload.starts == 1);
  CHECK(never_sent(failure) == (how == "too long" || how == "refused"));
  CHECK((asked.state() == future_state::cancelled) == how.starts_with("cancelled"));
  CHECK(failure.is(error_kind::timeout) == (how == "late"));
}

TEST_CASE("after HTTP_1_1_REQUIRED a request goes again in HTTP/1.1, as do later ones to that origin alone") {
  scripted rig(knowing);
  const xfuture<response> asked = rig.client.post("/", GENERATE(true, false) ? pieces({"o", "k"}, 2) : body("ok"));
  frame_peer modern(rig);
  modern.reset(modern.await(NGHTTP2_DATA), NGHTTP2_HTTP_1_1_REQUIRED);
  const net::stream plain = rig.accept();
  CHECK_THAT(scripted::head_from(plain), StartsWith("POST / HTTP/1.1\r\n"));
  CHECK(plain.receive_exactly(2).get() == "ok");
  plain.send("HTTP/1.1 204 Done\r\nConnection: close\r\n\r\n").get();
  CHECK(asked.get().version() == "HTTP/1.1");

  xf::sleep(5min).get();
  const xfuture<response> later = rig.client.get("/later");
  const net::stream again = rig.accept();
  CHECK_THAT(scripted::answer(again, ok_reply), StartsWith("GET /later HTTP/1.1\r\n"));
  CHECK(later.get().text() == "ok");

  const xfuture<response> elsewhere = rig.client.get("http://other.test/");
  frame_peer other(rig);
  other.answer(other.await(NGHTTP2_HEADERS), "ok");
  CHECK(elsewhere.get().version() == "HTTP/2");
}

}  // namespace
}  // namespace xf::http::client_test
