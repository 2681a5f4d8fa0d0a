// Middleware on a client, and retries.
#include <xfuture/http/destination.hpp>

#include "http/src/message/date.hpp"
#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

/// Answers 503 a number of times, and then echoes. It notes when each request came.
struct flaky_site {
  explicit flaky_site(std::size_t failures, std::string retry_after = {})
      : client(version::http1, [this, failures, retry_after](request req) {
          arrivals.push_back(clock::now());
          if (arrivals.size() > failures) return response(200, std::move(req.body()));
          return retry_after.empty() ? response(503) : response(503).with_header("Retry-After", retry_after);
        }) {}

  clock::duration wait_before(std::size_t attempt) const { return arrivals.at(attempt) - arrivals.at(attempt - 1); }

  std::vector<clock::time_point> arrivals;
  memory_site client;
};

auto adding(std::string value) {
  return [value](request req, next rest) -> xfuture<response> {
    req.headers().add("X-Order", value);
    co_return (co_await rest(std::move(req))).with_header("X-Last", value);
  };
}

}  // namespace

TEST_CASE("middleware wraps a client, and keeps a request's options") {
  const memory_site plain(each_version());
  const client wrapped = plain.with(adding("inner")).with(adding("outer"));
  const response got = wrapped.get("/redirect/302?to=/inspect/", {.headers = {{"X-Order", "own"}}}).get();
  CHECK(seen_field(got, "x-order") == "own | outer | inner");
  CHECK(got.header("x-last") == "outer");
  CHECK(seen_field(plain.get("/inspect/").get(), "x-order").empty());
  CHECK(summary_of(wrapped.get("/hang", {.timeout = 1s})) == "timeout, waiting, sent");
  CHECK(summary_of(wrapped.get("/bytes/10", {.max_buffered_body = 9})) == "range, receiving, sent");
  response streamed = wrapped(request("GET", "/stall")).get();
  CHECK(piece_of(streamed) == "first");
}

TEST_CASE("the deadline and the buffering hold for what middleware does by itself") {
  const memory_site plain(version::http1);
  const client replacing = plain.with([](request, const next& rest) { return rest(request("GET", "/bytes/5")); });
  CHECK(replacing.get("/").get().text() == "xxxxx");
  const client waiting = plain.with([](request req, next rest) -> xfuture<response> {
    co_await forever();
    co_return co_await rest(std::move(req));
  });
  CHECK(error_kind_of(waiting.get("/", {.timeout = 1s})) == "timeout");
}

TEST_CASE("a retry backs off, sends the same body, and gives the last answer") {
  flaky_site site(3);
  CHECK(site.client.with(retry({.attempts = 4, .first_delay = 2s, .max_delay = 5s})).put("/", "abc").get().text() ==
        "abc");
  for (const auto& [attempt, longest] : {std::pair(1, 2000ms), {2, 4000ms}, {3, 5000ms}}) {
    CHECK(site.wait_before(attempt) >= longest / 2);
    CHECK(site.wait_before(attempt) <= longest);
  }
  site.arrivals.clear();
  CHECK(site.client.with(retry()).get("/").get().status() == 503);
  CHECK(site.arrivals.size() == 3);
  CHECK(thrown_kind([] { retry({.attempts = 0}); }) == "argument");
}

TEST_CASE("a retry obeys Retry-After, unless that is too long or past the deadline") {
  const auto wait_for = [](const std::string& retry_after, clock::duration timeout) {
    const flaky_site site(1, retry_after);
    const int status = site.client.with(retry()).get("/", {.timeout = timeout}).get().status();
    return status == 200 ? site.wait_before(1) : clock::duration(-1);
  };
  CHECK(wait_for("7", 1h) == 7s);
  const detail::date_text soon = detail::format_date(std::time(nullptr) + 30);
  CHECK(wait_for(std::string(soon.view()), 1h) > 1s);
  CHECK(wait_for("nonsense", 1h) > 0s);
  CHECK(wait_for("31", 1h) < 0s);
  CHECK(wait_for("9223372036854775807", 1h) < 0s);
  CHECK(wait_for("7", 5s) < 0s);
}

TEST_CASE("a retry repeats only what is safe to repeat") {
  const auto attempts = [](auto send, const retry_options& options = {}) {
    const flaky_site site(9);
    send(site.client.with(retry(options))).get();
    return site.arrivals.size();
  };
  CHECK(attempts([](const client& web) { return web.post("/", "a"); }) == 1);
  CHECK(attempts([](const client& web) { return web.post("/", "a"); }, {.any_method = true}) == 3);
  CHECK(attempts([](const client& web) { return web.post("/", "a", {.headers = {{"Idempotency-Key", "1"}}}); }) == 3);
  CHECK(attempts([](const client& web) { return web.put("/", pieces({"a"})); }) == 1);

  const test_loop time;
  int dials = 0;
  const error_kind kind = GENERATE(error_kind::io, error_kind::protocol);
  const client refused({.proxy = "", .dial = [&](auto, auto) {
                          ++dials;
                          return failed<net::stream>({kind, "", "no"});
                        }});
  CHECK(never_sent(failure_of(refused.with(retry()).post("http://a.test/", "a"))));
  CHECK(dials == (kind == error_kind::io ? 3 : 1));
}

TEST_CASE("middleware behind a retry knows where each attempt goes") {
  const flaky_site site(1);
  std::vector<std::string> hosts;
  const client noting = site.client.with([&](request req, const next& rest) {
    hosts.push_back(req.get<destination>().host);
    return rest(std::move(req));
  });
  CHECK(noting.with(retry()).get("http://a.test/").get().status() == 200);
  CHECK(hosts == std::vector<std::string>{"a.test", "a.test"});
}

TEST_CASE("a retry in a router keeps the request's route, its mounts and its limits") {
  std::vector<std::string> seen;
  router notes;
  notes.use(retry());
  const auto note = [&](request req) {
    seen.push_back(req.param("id") + ' ' + std::string(req.path()) + ' ' + std::string(req.route()) + ' ' +
                   std::string(req.version()) + ' ' + std::to_string(status_of(failure_of(req.body().read_all()))));
    return response(seen.size() == 1 ? 503 : 200);
  };
  notes.put("/{id}", note, {.max_buffered_body = 2});
  const memory_site site(version::http1, router().mount("/notes", notes));
  CHECK(site.put("/notes/7", "abc").get().status() == 200);
  CHECK(seen == std::vector<std::string>(2, "7 /7 /notes/{id} HTTP/1.1 413"));
}

TEST_CASE("a retry in a router keeps who asks, and the changes to fields that wait for the handler") {
  std::vector<std::string> seen;
  router app;
  app.use(request_ids());
  app.use([](request req, const next& rest) {
    req.set(principal{"ann"});
    req.set(origin{net::address::parse("192.0.2.1:1"), false, "a.test"});
    return rest(std::move(req));
  });
  app.use(request_headers({.set = {{"X-Who", "{client} {request_id}"}}, .after_all_middleware = true}));
  app.use(retry());
  app.get("/", [&](const request& req) {
    seen.push_back(req.get<principal>().name + ' ' + std::string(req.header("x-who").value_or("")));
    return response(seen.size() < 3 ? 503 : 200);
  });
  const memory_site site(version::http1, app);
  CHECK(site.get("/", {.headers = {{"X-Who", "forged"}, {"X-Request-Id", "7"}}}).get().status() == 200);
  CHECK(seen == std::vector<std::string>(3, "ann 192.0.2.1 7"));
}

TEST_CASE("a retry can be cancelled while it waits") {
  const flaky_site site(9, "20");
  const xfuture<response> asked = site.client.with(retry()).get("/");
  xf::sleep(1s).get();
  asked.cancel();
  CHECK(ending_of(asked) == cancelled);
  CHECK(site.arrivals.size() == 1);
}

}  // namespace xf::http::client_test
