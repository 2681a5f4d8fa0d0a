// What servers can make a client hold, in memory and in time.
#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

constexpr std::size_t small_budget = 400'000;

handler answering(std::string content, const headers& fields = {}) {
  return [kept = bytes(std::move(content)), fields](const request& req) {
    return response(200, fields, kept.slice(0, req.query<std::size_t>("size").value_or(kept.size())));
  };
}

void check_refusal(const xf::error& failure) {
  CHECK(failure.kind() == error_kind::again);
  CHECK(contains(failure.message(), "max_memory"));
  // It would pass for an answer of the server's.
  const auto has_status = [&] {
    try {
      failure.raise();
    } catch (const http::error&) {
      return true;
    } catch (const exception&) {
      return false;
    }
  };
  CHECK_FALSE(has_status());
}

TEST_CASE("a body that is read whole is refused past max_memory, and leaves nothing charged") {
  const memory_site client(each_version(), answering(pattern(1'000'000)), {.max_memory = small_budget});
  for (int round = 0; round < 3; ++round) {
    const xf::error buffered = failure_of(client.get("/"));
    check_refusal(buffered);
    CHECK(summary_of(buffered) == "again, receiving, sent");
    check_refusal(failure_of(client.stream("GET", "/").get().body().read_all()));
    CHECK(client.get("/?size=100000").get().text().size() == 100'000);
  }
}

TEST_CASE("a streamed body may be larger than max_memory") {
  const memory_site client(each_version(), answering(pattern(3'000'000)), {.max_memory = 2'000'000});
  response streamed = client.stream("GET", "/").get();
  std::size_t size = 0;
  while (const std::optional<bytes> next = streamed.body().read().get()) size += next->size();
  CHECK(size == 3'000'000);
}

TEST_CASE("answers that are unfinished together share max_memory, and a small one still gets through") {
  router app = routes();
  app.get("/unfinished", [] {
    return response(200, body::from_writer([](body_writer out) -> xfuture<void> {
                      co_await out.write(std::string(100'000, 'x'));
                      co_await forever();
                    }));
  });
  const memory_site client(each_version(), app, {.max_memory = 1'000'000});
  std::vector<xfuture<response>> all(12);
  for (xfuture<response>& each : all) {
    each = client.get("/unfinished");
    xf::sleep(1ms).get();
  }
  const auto refused = std::ranges::count_if(all, &xfuture<response>::done);
  CHECK(refused >= 5);
  CHECK(refused <= 7);
  CHECK(client.get("/plaintext").get().text() == "Hello, World!");
  for (const xfuture<response>& each : all) each.done() ? check_refusal(failure_of(each)) : void(each.cancel());
}

TEST_CASE("bodies that the caller wants whole may pass the share of one HTTP/2 connection together") {
  const bytes third(std::string(std::size_t{22} << 20, 'x'));
  const event all_sent;
  int sent = 0;
  const auto produce = [&](body_writer out) -> xfuture<void> {
    co_await out.write(third);
    co_await out.write("x");
    if (++sent == 3) all_sent.set();
    co_await all_sent.wait();
    co_await xf::sleep(1s);
  };
  const memory_site client(version::http2, [&] { return response(200, body::from_writer(produce)); });
  for (const xfuture<response>& each : {client.get("/"), client.get("/"), client.get("/")}) {
    CHECK(each.get().text().size() == third.size() + 1);
  }
}

TEST_CASE("requests that wait for a slow server are refused past max_memory") {
  const memory_site client(version::http1, routes(), {.max_connections = 1, .max_memory = small_budget});
  for (int round = 0; round < 2; ++round) {
    std::vector<xfuture<response>> all;
    while (all.size() < 400 && (all.empty() || !all.back().done())) all.push_back(client.get("/hang"));
    CHECK(all.size() > 100);
    REQUIRE(all.back().done());
    check_refusal(failure_of(all.back()));
    CHECK(summary_of(all.back()) == "again, queued, not sent");
    for (const xfuture<response>& each : all) each.cancel();
    for (const xfuture<response>& each : all) each.wait();
  }
}

TEST_CASE("an event that is being read counts towards max_memory, and one that has been given does not") {
  std::string text;
  for (int count = 0; count < 10; ++count) text += "data: " + std::string(300'000, 'x') + "\n\n";
  text += "data: " + std::string(3'000'000, 'x');
  const memory_site client(GENERATE(version::http1, version::http2),
                           answering(text, {{"Content-Type", "text/event-stream"}}), {.max_memory = 2'000'000});
  event_reader events(client.stream("GET", "/").get());
  for (int count = 0; count < 10; ++count) CHECK(events.next().get().value().data.size() == 300'000);
  check_refusal(failure_of(events.next()));
}

TEST_CASE("a server that drips a body which is read whole has five minutes") {
  const memory_site client(GENERATE(version::http1, version::http2), [] {
    return response(200, body::from_writer([](body_writer out) -> xfuture<void> {
                      for (;;) {
                        co_await out.write(std::string(20'000, 'x'));
                        co_await xf::sleep(7s);
                      }
                    }));
  });
  const clock::time_point start = clock::now();
  CHECK(summary_of(client.get("/")) == "timeout, receiving, sent");
  CHECK(clock::now() - start == 5min);
}

TEST_CASE("without a deadline, a body that has a length or is read whole has a least rate") {
  const bool is_announced = GENERATE(true, false);
  const memory_site client(GENERATE(version::http1, version::http2), [&] {
    const auto drip = [](body_writer out) -> xfuture<void> {
      for (int count = 0; count < 20; ++count) {
        co_await xf::sleep(7s);
        co_await out.write("x");
      }
    };
    return response(200, body::from_writer(drip, is_announced ? std::optional<std::uint64_t>(20) : std::nullopt));
  });
  CHECK(summary_of(client.stream("GET", "/").get().body().read_all()) == "timeout, receiving, sent");
  CHECK(client.stream("GET", "/", body(), {.timeout = 1h}).get().body().read_all().get().size() == 20);
  if (is_announced) return;
  response open_ended = client.stream("GET", "/").get();
  for (int count = 0; count < 20; ++count) CHECK(piece_of(open_ended) == "x");
}

}  // namespace
}  // namespace xf::http::client_test
