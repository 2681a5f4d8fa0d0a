// Server-sent events, cookies and redirects.
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

std::string next_piece(response& stream) { return stream.body().read().get().value_or("(end)").text(); }

TEST_CASE("an event's text cannot forge a field or another event") {
  const test_loop loop;
  response stream = events([](event_writer out) -> xfuture<void> {
    const event_fields all{.name = "note", .id = "7", .retry = 2s};
    co_await out.send(" a\nb\r\n\rid: 1\n", all);
    co_await out.send("");
    CHECK(error_kind_of(out.send("", {.name = "a\nid: 1"})) == "argument");
    CHECK(error_kind_of(out.send("", {.id = "1\r"})) == "argument");
    CHECK(error_kind_of(out.send("", {.id = std::string_view("\0", 1)})) == "argument");
  });
  CHECK(stream.header("content-type") == "text/event-stream");
  CHECK(stream.body().read_all().get().text() ==
        "event: note\nid: 7\nretry: 2000\ndata:  a\ndata: b\ndata: \ndata: id: 1\ndata: \n\ndata: \n\n");
}

TEST_CASE("a heartbeat fills each silence, and a cancelled read loses no event") {
  const test_loop loop;
  const auto slow = [](event_writer out) -> xfuture<void> {
    co_await sleep(40s);
    co_await out.send("a");
    co_await sleep(20s);
    broken().raise();
  };
  response stream = events(slow);
  const any_future given_up = stream.body().read();
  given_up.cancel();
  CHECK(ending_of(given_up) == cancelled);
  const std::vector<std::pair<std::string, clock::duration>> expected = {
      {":\n\n", 15s}, {":\n\n", 30s}, {"data: a\n\n", 40s}, {":\n\n", 55s}};
  for (const auto& [text, time] : expected) {
    CHECK(next_piece(stream) == text);
    CHECK(loop.elapsed() == time);
  }
  CHECK(message_of(stream.body().read()) == "broken");

  response quiet = events(slow, {.heartbeat = 0s});
  CHECK(next_piece(quiet) == "data: a\n\n");
}

TEST_CASE("events end when the client leaves, and cleanly when the server shuts down") {
  journal seen;
  router app;
  app.get("/", [&] { return events([&](event_writer /*out*/) { return wait_for_cancel(seen); }); });
  app.get("/last-word", [] {
    const auto produce = [](event_writer out) -> xfuture<void> {
      const xfuture<void> endless = forever();
      co_await wait(endless, clock::never, out.draining());
      endless.cancel();
      co_await out.send("bye");
    };
    return events(produce, {.end_on_drain = false});
  });
  const site server(each_protocol(), app);

  exchange leaving = server.start({});
  CHECK(leaving.head().status == 200);
  CHECK(seen.take() == "waiting");
  leaving.leave();
  CHECK(seen.take() == "cancelled");

  exchange staying = server.start({});
  exchange told = server.start({.target = "/last-word"});
  staying.head();
  told.head();
  const xfuture<void> ended = server.server->shutdown(1h);
  CHECK(staying.result().summary() == "200 ");
  CHECK(told.result().summary() == "200 data: bye\n\n");
  staying.leave();
  told.leave();
  ended.get();
}

TEST_CASE("cookies are set one to a field, and one that would not arrive as meant is refused") {
  response answer;
  set_cookie(answer, "id", "a=1/+");
  set_cookie(answer, "b", "", {"/x", "example.test", 1h, true, false, same_site::none, true});
  clear_cookie(answer, "__Host-c", {.secure = true, .same_site = same_site::strict});
  const auto refusal = [&](std::string_view name, const std::string& value, const cookie_options& options = {}) {
    return thrown_kind([&] { set_cookie(answer, name, value, options); });
  };
  for (const char* value : {"a\r\nB: 1", "a; Path=/", "a b", "é", "\"a\""}) CHECK(refusal("a", value) == "argument");
  for (const char* name : {"", "a=b", "a\n", "__Secure-a", "__host-a"}) CHECK(refusal(name, "1") == "argument");
  for (const cookie_options& options : std::vector<cookie_options>{
           {.path = "/; Secure"}, {.path = "x"}, {.domain = "a; b"}, {.same_site = same_site::none}}) {
    CHECK(refusal("a", "1", options) == "argument");
  }
  CHECK(refusal("a", std::string(4096, 'x')) == "argument");
  CHECK(answer.headers().get_all("set-cookie") ==
        std::vector<std::string_view>{
            "id=a=1/+; Path=/; HttpOnly; SameSite=Lax",
            "b=; Path=/x; Domain=example.test; Max-Age=3600; Secure; SameSite=None; Partitioned",
            "__Host-c=; Path=/; Max-Age=0; Secure; HttpOnly; SameSite=Strict"});
}

TEST_CASE("a redirect's location stays one location") {
  const response moved = redirect("/\\a b/é?c=%20#d");
  CHECK(moved.status() == 302);
  CHECK(moved.header("location") == "/%5Ca%20b/%C3%A9?c=%20#d");
  CHECK(redirect("https://example.test/", 308).status() == 308);
  for (const char* location : {"", "/a\r\nB: 1", "/\t/a"})
    CHECK(thrown_kind([&] { redirect(location); }) == "argument");
  CHECK(thrown_kind([] { redirect("/", 304); }) == "argument");
}

}  // namespace
}  // namespace xf::http::test
