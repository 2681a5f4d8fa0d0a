// What holds on every protocol, so nothing here may know what is on the wire.
#include <atomic>

#include <xfuture/http/json.hpp>

#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
// More than the server's buffers and the system's can hold together.
constexpr std::size_t most_in_flight = 64 * mebibyte;

using piece = std::optional<bytes>;

template <class Producer>
handler streaming(Producer producer, std::optional<std::uint64_t> size = std::nullopt) {
  return [=] { return response(200, body::from_writer(producer, size)); };
}

handler reporting(mailbox<send_report>& reports, const handler& inner) {
  return [&reports, inner](request req) -> xfuture<response> {
    response given = co_await inner(std::move(req));
    given.on_finished([&reports](const send_report& report) { reports.put(report); });
    co_return given;
  };
}

// Leaves the request and the answer to the test's own thread.
struct handed_over {
  request asked;
  xpromise<response> reply;
};

handler handing_over(mailbox<handed_over>& desk) {
  return [&desk](request req) {
    auto [promise, future] = make_promise<response>();
    desk.put({std::move(req), promise});
    return future;
  };
}

TEST_CASE("a handler may be plain, a coroutine, or any function that returns a future") {
  router app;
  app.get("/plain", [] { return text("plain"); });
  app.get("/ready", [] { return resolved(html("ready")); });
  app.get("/waits", [kept = std::make_unique<std::string>("waited")]() -> xfuture<response> {
    co_await sleep(1ms);
    co_return text(*kept).with_status(201).with_header("X-Kind", "slow");
  });
  const site server(each_protocol(), app);

  const answer plain = server.get("/plain");
  CHECK(plain.summary() == "200 plain");
  CHECK(plain.header("content-type") == "text/plain; charset=utf-8");
  CHECK(plain.header("date").ends_with(" GMT"));
  CHECK(server.get("/ready").header("content-type") == "text/html; charset=utf-8");
  const answer waited = server.get("/waits");
  CHECK(waited.summary() == "201 waited");
  CHECK(waited.header("x-kind") == "slow");
}

TEST_CASE("a request gives its target, path, query, fields and cookies") {
  const site server(each_protocol(), testbed::routes());
  const field_list fields = {{"X-Twice", "1"}, {"Cookie", "a=1; b=\"2\""}, {"x-TWICE", "2"}};
  const auto seen = nlohmann::json::parse(server.call({"PUT", "/inspect/a+b%20c?q=a+b&q=%26", fields}, "abc").body);
  CHECK(seen["method"] == "PUT");
  CHECK(seen["target"] == "/inspect/a+b%20c?q=a+b&q=%26");
  CHECK(seen["path"] == "/inspect/a+b c");
  CHECK(seen["query"].dump() == R"({"q":["a b","&"]})");
  CHECK(seen["headers"]["x-twice"].dump() == R"(["1","2"])");
  CHECK(seen["cookies"].dump() == R"({"a":"1","b":"2"})");
  CHECK(seen["body_size"] == 3);
}

TEST_CASE("a request that is kept outlives its connection and its server") {
  const protocol spoken = each_protocol();
  mailbox<request> kept;
  {
    router app;
    app.get("/notes/{id}", [&](request req) {
      kept.put(std::move(req));
      return response(202);
    });
    const site server(spoken, app);
    CHECK(server.call({.target = "/notes/7?a=b", .fields = {{"X-Note", "kept"}}}).status == 202);
  }
  const request req = kept.take();
  CHECK(req.route() == "/notes/{id}");
  CHECK(req.param<int>("id") == 7);
  CHECK(req.query("a") == "b");
  CHECK(req.header("x-note") == "kept");
  CHECK(req.host() == "a");
  CHECK(req.peer().host() == "127.0.0.1");
  CHECK(req.draining().requested());
  REQUIRE(req.tls().has_value() == is_secure(spoken));
  if (const auto session = req.tls()) CHECK(session->version() == "TLSv1.3");
}

TEST_CASE("a thread with no loop can read a request's body and answer it") {
  mailbox<handed_over> desk;
  const site server(each_protocol(), handing_over(desk));
  exchange upload = server.start({.method = "POST", .size = std::nullopt});
  handed_over job = desk.take();
  const auto send_body = [&] {
    upload.write("[1,");
    upload.write("2]");
    upload.finish({{"X-Sum", "3"}});
  };

  std::string content;
  SECTION("piece by piece") {
    send_body();
    while (const piece next = job.asked.body().read().get()) content += next->view();
  }
  SECTION("whole") {
    const xfuture<bytes> all = job.asked.body().read_all();
    send_body();
    content = all.get().text();
  }
  SECTION("as JSON") {
    const xfuture<nlohmann::json> parsed = read_json(job.asked);
    send_body();
    content = parsed.get().dump();
  }
  const headers trailers = job.asked.body().trailers();
  CHECK(trailers.get("x-sum") == "3");
  job.reply.resolve(text(content));
  CHECK(upload.result().summary() == "200 [1,2]");
}

TEST_CASE("a body can be read on another loop while it is echoed from there") {
  const runtime other(1);
  const site server(each_protocol(), [&](request req) {
    auto relay = [req = std::move(req), &other](body_writer out) mutable {
      return other.spawn([&req, out]() -> xfuture<void> {
        while (piece next = co_await req.body().read()) co_await out.write(std::move(*next));
      });
    };
    return response(200, body::from_writer(std::move(relay)));
  });
  const std::string content = pattern(2 * mebibyte);
  const answer echoed = server.post("/", content);
  CHECK(echoed.whole);
  CHECK((echoed.body == content));
}

TEST_CASE("a cancelled read of a request's body loses nothing, and two reads at once are refused") {
  mailbox<handed_over> desk;
  const site server(each_protocol(), handing_over(desk));
  exchange upload = server.start({.method = "POST", .size = 3});
  handed_over job = desk.take();
  body& content = job.asked.body();
  const xfuture<piece> first = content.read();
  CHECK(error_kind_of(content.read()) == "state");
  first.cancel();
  CHECK(ending_of(first) == cancelled);

  upload.write("abc");
  CHECK(content.size() == 3);
  CHECK(content.read_all().get().text() == "abc");
  CHECK(content.size() == 0);
  job.reply.resolve(response(204));
  CHECK(upload.result().status == 204);
}

TEST_CASE("a body can still be read after its request was answered") {
  mailbox<handed_over> desk;
  const site server(each_protocol(), handing_over(desk));
  exchange upload = server.start({.method = "POST", .size = 6});
  handed_over job = desk.take();
  job.reply.resolve(response(202));
  CHECK(upload.result().status == 202);
  upload.write("abc");

  SECTION("to its end") {
    upload.write("def");
    CHECK(job.asked.body().read_all().get().text() == "abcdef");
  }
  SECTION("and fails if it is cut short") {
    upload.leave();
    CHECK(error_kind_of(job.asked.body().read_all()) != "none");
  }
}

TEST_CASE("an echo returns each piece before the next is sent, and the trailers after them") {
  const site server(each_protocol(), testbed::routes());
  exchange echo = server.start({.method = "POST", .target = "/echo", .size = std::nullopt});
  CHECK(echo.head().status == 200);
  for (const char* word : {"one", "two", "three"}) {
    echo.write(word);
    CHECK(echo.read() == word);
  }
  echo.finish({{"X-Sum", "11"}, {"Content-Type", "late"}});
  const answer rest = echo.result();
  CHECK(rest.summary() == "200 ");
  CHECK(rest.trailers == field_list{{"x-sum", "11"}});
}

TEST_CASE("bodies of every size are echoed intact") {
  const site server(each_protocol(), testbed::routes());
  for (const std::size_t size : {0, 1, 2048, 2049, 16385, 131073, 3'000'000}) {
    CAPTURE(size);
    const std::string content = pattern(size);
    const answer announced = server.post("/echo", content);
    CHECK(announced.header("content-length") == std::to_string(size));
    CHECK((announced.summary() == "200 " + content));
    CHECK((server.post_streamed("/echo", content).summary() == "200 " + content));
  }
}

TEST_CASE("a response can be pulled from a reader or pushed by a writer") {
  const auto size = GENERATE(std::optional<std::uint64_t>(), std::optional<std::uint64_t>(3));
  router app;
  app.get("/reader", [size] {
    auto next = [left = strings{"c", "", "ab"}]() mutable -> xfuture<piece> {
      co_await sleep(1ms);
      if (left.empty()) co_return std::nullopt;
      const bytes last = left.back();
      left.pop_back();
      co_return last;
    };
    return response(200, body::from_reader(next, size));
  });
  const auto produce = [](body_writer out) -> xfuture<void> {
    for (const char* part : {"ab", "", "c"}) {
      co_await out.write(part);
      co_await sleep(1ms);
    }
    out.set_trailers({{"X-Sum", "3"}});
  };
  app.get("/writer", streaming(produce, size));
  const site server(each_protocol(), app);

  for (const char* target : {"/reader", "/writer"}) {
    const answer seen = server.get(target);
    CHECK(seen.summary() == "200 abc");
    CHECK(seen.header("content-length") == (size ? "3" : "(none)"));
  }
  if (!size) CHECK(server.get("/writer").trailers == field_list{{"x-sum", "3"}});
}

TEST_CASE("a slow client slows a producer, and a slow handler slows a client") {
  std::atomic<std::size_t> produced{0};
  mailbox<handed_over> desk;
  const std::string block(65536, 'x');
  router app;
  app.post("/", handing_over(desk));
  app.get("/", streaming([&](body_writer out) -> xfuture<void> {
            const bytes shared = block;
            for (; produced < 2 * most_in_flight; produced += block.size()) co_await out.write(shared);
          }));
  const site server(each_protocol(), app);

  exchange download = server.start({});
  CHECK(download.head().status == 200);
  for (std::size_t before = SIZE_MAX; std::exchange(before, produced) != produced;) server.catch_up();
  CHECK(produced < most_in_flight);
  for (const std::size_t stalled_at = produced; produced == stalled_at;) REQUIRE(download.read());

  exchange upload = server.start({.method = "POST", .size = 2 * most_in_flight});
  const handed_over unread = desk.take();
  std::size_t sent = 0;
  for (std::size_t before = SIZE_MAX; std::exchange(before, sent) != sent; server.catch_up()) {
    while (sent < most_in_flight && upload.offer(block)) sent += block.size();
  }
  CHECK(sent < most_in_flight);
  unread.reply.resolve(response(413));
}

TEST_CASE("100 Continue goes out on the first read, and not before") {
  mailbox<handed_over> desk;
  const site server(each_protocol(), handing_over(desk));
  exchange upload = server.start({"POST", "/", {{"Expect", "100-continue"}}, 3});
  handed_over job = desk.take();
  server.catch_up();
  CHECK_FALSE(upload.has_news());

  SECTION("if it is read") {
    const xfuture<bytes> all = job.asked.body().read_all();
    CHECK(upload.head().status == 100);
    upload.write("abc");
    job.reply.resolve(text(all.get()));
    CHECK(upload.result().summary() == "200 abc");
  }
  SECTION("or before the head, if it is passed on unread") {
    job.reply.resolve(response(202));
    CHECK(upload.head().status == 100);
    CHECK(upload.result().status == 202);
  }
  SECTION("and never if it is dropped") {
    job.asked.body() = body();
    job.reply.resolve(error(403));
    CHECK(upload.result().summary() == "403 Forbidden\n");
  }
}

TEST_CASE("a body that breaks never looks whole") {
  enum class fault : std::uint8_t { throws, throws_a_status, aborts };
  const fault kind = GENERATE(fault::throws, fault::throws_a_status, fault::aborts);
  const auto [content, size] = GENERATE(
      table<std::string, std::optional<std::uint64_t>>({{"abc", std::nullopt}, {"abc", 6}, {"abc", 3}, {"", 0}}));
  const auto produce = [kind, sent = content](body_writer out) -> xfuture<void> {
    co_await out.write(sent);
    co_await sleep(1ms);
    if (kind == fault::throws) throw std::runtime_error("the disk is gone");
    if (kind == fault::throws_a_status) throw error(502, "the disk is gone");
    out.abort();
  };
  site server(each_protocol(), streaming(produce, size));
  CHECK_FALSE(server.get("/file").whole);
  CHECK(contains(server.log.take(), kind == fault::aborts ? "aborted" : "GET /file: the disk is gone"));
}

TEST_CASE("a body that is not the size that was announced is broken off") {
  const std::uint64_t announced = GENERATE(0, 2, 3, 5, 7);
  const bool by_field = GENERATE(false, true);
  const auto produce = [](body_writer out) -> xfuture<void> {
    co_await out.write("abc");
    co_await sleep(1ms);
    co_await out.write("def");
  };
  site server(each_protocol(), [&] {
    if (!by_field) return response(200, body::from_writer(produce, announced));
    return response(200, body::from_writer(produce)).with_header("Content-Length", std::to_string(announced));
  });
  CHECK_FALSE(server.get("/").whole);
  CHECK(contains(server.log.take(), "not the " + std::to_string(announced) + " bytes that were announced"));
}

TEST_CASE("a failure is a 500 with no details, and the log has its causes") {
  router app;
  app.get("/foreign", []() -> response { throw std::runtime_error("secret\nforged"); });
  app.get("/caused", []() -> xfuture<response> {
    co_await sleep(1ms);
    throw exception(xf::error(error_kind::io, "load the note", "", broken("secret")));
  });
  app.get("/producer", streaming([](body_writer) -> xfuture<void> { throw std::runtime_error("secret"); }));
  app.get("/forsaken", [] { return make_promise<response>().future; });
  app.get("/empty", [] { return xfuture<response>(); });
  app.get("/interim", [] { return response(102); });
  app.get("/blocks", [] {
    sleep(1ms).get();
    return response();
  });
  app.get("/injects", [](request req) { return response(302).with_header("Location", *req.query("to")); });
  site server(each_protocol(), app);

  for (const auto& [target, logged] : field_list{{"/foreign?password=1", "GET /foreign: secret\\x0aforged"},
                                                 {"/caused", "load the note: secret"},
                                                 {"/producer", "secret"},
                                                 {"/forsaken", "GET /forsaken"},
                                                 {"/empty", "it is empty"},
                                                 {"/interim", "a status below 200"},
                                                 {"/blocks", "co_await"},
                                                 {"/injects?to=/%0d%0aSet-Cookie:a=b", "carriage return"}}) {
    CHECK(server.get(target).summary() == "500 Internal Server Error\n");
    const std::string line = server.log.take();
    CAPTURE(line);
    CHECK(contains(line, logged));
  }
}

TEST_CASE("an http::error chooses the answer, which is plain text") {
  router app;
  app.get("/thrown", []() -> response { throw error(404, "<b>no such note</b>"); });
  app.get("/returned", [] { return error(429); });
  app.get("/wrapped", []() -> response {
    throw exception(xf::error(error_kind::io, "a secret step", "", error(409, "taken").exception::error()));
  });
  app.get("/ours", []() -> response { throw error(503, "later"); });
  site server(each_protocol(), app);

  const answer thrown = server.get("/thrown");
  CHECK(thrown.summary() == "404 <b>no such note</b>\n");
  CHECK(thrown.header("content-type") == "text/plain; charset=utf-8");
  CHECK(thrown.header("x-content-type-options") == "nosniff");
  CHECK(server.get("/returned").summary() == "429 Too Many Requests\n");
  CHECK(server.get("/wrapped").summary() == "409 taken\n");
  CHECK(server.log.empty());
  CHECK(server.get("/ours").summary() == "503 later\n");
  CHECK(server.log.take() == "GET /ours: later");
}

TEST_CASE("a client that leaves cancels its handler or its producer") {
  journal events;
  router app;
  app.use([](request req, next rest) -> xfuture<response> { co_return co_await rest(std::move(req)); });
  app.get("/handler", [&]() -> xfuture<response> {
    co_await wait_for_cancel(events);
    co_return response();
  });
  app.get("/writer", streaming([&](body_writer) { return wait_for_cancel(events); }));
  app.get("/reader", [&] {
    return response(200, body::from_reader([&]() -> xfuture<piece> {
                      co_await wait_for_cancel(events);
                      co_return std::nullopt;
                    }));
  });
  const site server(each_protocol(), app);

  for (const std::string target : {"/handler", "/writer", "/reader"}) {
    for (const auto depart : {&exchange::leave, &exchange::abort}) {
      exchange visit = server.start({.target = target});
      if (target != "/handler") visit.head();
      CHECK(events.take() == "waiting");
      (visit.*depart)();
      CHECK(events.take() == "cancelled");
    }
  }
}

TEST_CASE("on_finished tells how the sending ended, and how much went out") {
  mailbox<send_report> reports;
  site server(each_protocol(), reporting(reports, testbed::routes()));
  const auto sent_well = [&] {
    const send_report report = reports.take();
    return report.failure ? -1 : static_cast<std::int64_t>(report.body_bytes);
  };

  CHECK(server.get("/plaintext").whole);
  CHECK(sent_well() == 13);
  CHECK(server.get("/bytes/1000000").body.size() == 1'000'000);
  CHECK(sent_well() == 1'000'000);
  CHECK(server.call({"HEAD", "/plaintext"}).whole);
  CHECK(sent_well() == 0);

  exchange endless = server.start({.target = "/bytes/1000000000000"});
  for (std::size_t seen = 0; seen < 2 * mebibyte;) seen += endless.read().value().size();
  CHECK(reports.empty());
  endless.leave();
  const send_report cut = reports.take();
  CHECK(cut.failure.has_value());
  CHECK(cut.body_bytes > mebibyte);
  CHECK(cut.body_bytes < most_in_flight);
}

TEST_CASE("on_finished waits for a large body in memory, and hears of a response that came too late") {
  mailbox<send_report> reports;
  mailbox<handed_over> desk;
  const site server(each_protocol(), reporting(reports, handing_over(desk)));
  exchange visit = server.start({});
  const handed_over job = desk.take();

  SECTION("large") {
    job.reply.resolve(text(std::string(most_in_flight, 'x')));
    visit.head();
    server.catch_up();
    CHECK(reports.empty());
    visit.abort();
  }
  SECTION("late") {
    visit.abort();
    while (!job.reply.token().requested()) server.catch_up();
    job.reply.resolve(text("late"));
  }
  const send_report report = reports.take();
  CHECK(report.failure.has_value());
  CHECK(report.body_bytes < most_in_flight);
}

TEST_CASE("an answer to HEAD has the fields of the GET, and starts no producer") {
  router app = testbed::routes();
  app.get("/never", streaming([](body_writer) -> xfuture<void> { throw std::runtime_error("it was started"); }, 5));
  const site server(each_protocol(), app);
  const answer plain = server.call({"HEAD", "/plaintext"});
  CHECK(plain.summary() == "200 ");
  CHECK(plain.header("content-length") == "13");
  CHECK(server.call({"HEAD", "/never"}).header("content-length") == "5");
}

}  // namespace
}  // namespace xf::http::test
