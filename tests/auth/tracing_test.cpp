#include <thread>

#include "tests/auth/fixtures.hpp"

namespace xf::api::test {
namespace {

constexpr std::string_view sampled_caller = "00-0123456789abcdef01ffffffffffffff-00000000000000aa-01";

std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

/// A collector on a thread of its own. It answers once `open` is set, with each of `statuses` and then with 200.
struct collector {
  collector() { open.set(); }
  collector(const collector&) = delete;
  collector& operator=(const collector&) = delete;
  ~collector() {
    server.shutdown(0s).wait();
    workers.stop();
  }

  xfuture<http::response> take(http::request posted) {
    const bytes content = co_await posted.body().read_all();
    arrived.set();
    co_await open.wait();
    const std::lock_guard guard(mutex);
    const int status = posts < statuses.size() ? statuses[posts] : 200;
    ++posts;
    if (status == 200) received += content.view();
    co_return http::response(status, std::string(answer));
  }

  tracing_options options() const {
    return {.service = "orders", .endpoint = server.urls().front(), .metrics = metrics, .interval = 1h};
  }
  std::string spans() {
    const std::lock_guard guard(mutex);
    return received;
  }
  double counted(const char* outcome) const {
    return metrics.counter("xfuture_spans_total", "Spans.", {"outcome"}).with(outcome).value();
  }

  collected_log logged;
  metric_registry metrics;
  event arrived;
  event open;
  std::mutex mutex;
  std::vector<int> statuses;
  std::string answer = "{}";
  std::size_t posts = 0;
  std::string received;
  runtime workers{1};
  http::server server{workers,
                      http::handler([this](http::request posted) { return take(std::move(posted)); }),
                      {.listen = "127.0.0.1:0"}};
};

TEST_CASE_METHOD(collector, "spans from many threads all arrive") {
  const tracing traces(options());
  {
    std::vector<std::jthread> threads;
    for (int count = 0; count < 3; ++count) {
      threads.emplace_back([&] {
        for (int each = 0; each < 500; ++each) traces.start("work").set("text", std::string(1000, 'x'));
      });
    }
  }
  traces.flush().get();
  CHECK(count_of(spans(), R"("name":"work")") == 1500);
  CHECK(count_of(spans(), "resourceSpans") == 2);
  CHECK(counted("sent") == 1500);
  CHECK(logged.text().empty());
}

TEST_CASE_METHOD(collector, "a span goes out by itself after the interval") {
  tracing_options soon = options();
  soon.interval = 1ms;
  const tracing traces(soon);
  traces.start("work");
  CHECK(arrived.wait().wait_for(1min) == wait_status::ok);
}

TEST_CASE_METHOD(collector, "what is queued is sent when the last handle and the last span have gone") {
  SECTION("which a plain thread waits for") {
    span late = tracing(options()).start("late");
    late.end();
  }
  SECTION("and a loop only when it stops") {
    const loop own;
    open.reset();
    tracing_options patient = options();
    patient.shutdown_timeout = 1min;
    tracing(patient).start("late");
    CHECK(spans().empty());
    open.set();
  }
  CHECK(count_of(spans(), R"("name":"late")") == 1);
}

TEST_CASE_METHOD(collector, "a collector that hangs costs spans, and neither memory nor the end of the program") {
  open.reset();
  tracing_options small = options();
  small.max_queued_bytes = 8192;
  small.shutdown_timeout = 10ms;
  {
    const tracing traces(small);
    for (int count = 0; count < 1000; ++count) traces.start("work");
    arrived.wait().get();
    CHECK(counted("dropped") > 940);
  }
  CHECK(counted("dropped") + counted("failed") == 1000);
  CHECK(has(logged.text(), "their queue was full"));
  CHECK(has(logged.text(), "had not taken them"));
}

TEST_CASE_METHOD(collector, "queued spans count in the server's memory, and never crowd requests out of it") {
  const loop own;
  open.reset();
  const tracing traces(options());
  const http::metrics figures;
  http::router app;
  app.use(figures.recorder()).use(traces).get("/", [] {
    span("work").set("text", std::string(1000, 'x'));
    return http::text("ok");
  });
  const http::test_client client(app, {.server = {.max_memory = 800'000}});
  const auto used = [&] {
    const std::string page = figures.text();
    const std::string_view name = "\nxfuture_memory_used_bytes ";
    return std::stod(page.substr(page.find(name) + name.size()));
  };
  for (int count = 0; count < 200; ++count) REQUIRE(client.get("/").get().status() == 200);
  CHECK(used() > 90'000);
  CHECK(used() < 120'000);
  CHECK(counted("dropped") > 200);
  open.set();
  traces.flush().get();
  CHECK(used() < 20'000);
}

TEST_CASE_METHOD(collector, "a batch is sent again to a busy collector, and given up at one that refuses it") {
  const auto send_two = [&](std::vector<int> given, const char* text) {
    {
      const std::lock_guard guard(mutex);
      statuses = std::move(given);
      answer = text;
    }
    const tracing traces(options());
    traces.start("one");
    traces.start("two");
    traces.flush().get();
  };
  SECTION("busy") {
    send_two({503}, "");
    CHECK(count_of(spans(), "spanId") == 2);
    CHECK(counted("sent") == 2);
  }
  SECTION("refusing") {
    send_two({400}, "");
    CHECK(counted("failed") == 2);
    CHECK(has(logged.text(), "the collector answered 400"));
  }
  SECTION("refusing some") {
    send_two({}, R"({"partialSuccess":{"rejectedSpans":"1","errorMessage":"too old"}})");
    CHECK((counted("sent") == 1 && counted("failed") == 1));
    CHECK(has(logged.text(), "too old"));
  }
}

TEST_CASE_METHOD(collector, "the trace's id decides on sampling, or the caller if that is asked for") {
  const auto records = [&](double share, bool follows, std::string_view randomness, std::string_view flags) {
    tracing_options chosen = options();
    chosen.sample = share;
    chosen.follow_caller = follows;
    const std::string parent =
        "00-0123456789abcdef01" + std::string(randomness) + "-00000000000000aa-" + std::string(flags);
    return tracing(chosen).start("work", span_kind::consumer, trace_context::parse(parent)).recording();
  };
  CHECK(records(1, false, "00000000000000", "00"));
  CHECK(records(0.25, false, "c0000000000000", "00"));
  CHECK_FALSE(records(0.25, false, "bfffffffffffff", "01"));
  CHECK_FALSE(records(0, false, "ffffffffffffff", "01"));
  CHECK(records(0, true, "00000000000000", "01"));
  CHECK_FALSE(records(1, true, "ffffffffffffff", "00"));
}

TEST_CASE_METHOD(collector, "a client forwards the trace only with the middleware for that") {
  const bool is_recorded = GENERATE(true, false);
  tracing_options chosen = options();
  chosen.sample = is_recorded ? 1 : 0;
  const tracing traces(chosen);
  const http::test_client plain([](http::request asked) {
    return http::text(std::string(asked.header("traceparent").value_or("none")) + ' ' +
                      std::string(asked.header("tracestate").value_or("none")));
  });
  const auto seen_through = [&](const http::client& client) {
    http::router app;
    app.use(traces);
    app.get("/", [&] { return client.get("http://prices.example:81/today?key=hidden"); });
    return app(http::request("GET", "/",
                             {{"traceparent", sampled_caller}, {"tracestate", "a=1"}, {"tracestate", "b=2"}}))
        .get()
        .text();
  };
  CHECK(seen_through(plain) == "none none");
  CHECK(seen_through(plain.with(trace_calls({.forward = false}))) == "none none");
  const std::string seen = seen_through(plain.with(trace_calls()));
  CHECK(seen.starts_with(sampled_caller.substr(0, 36)));
  CHECK(seen.ends_with(is_recorded ? "-01 a=1,b=2" : "-00 a=1,b=2"));
  CHECK(plain.with(trace_calls()).get("/").get().text() == "none none");

  traces.flush().get();
  CHECK(count_of(spans(), R"("kind":2)") == (is_recorded ? 3 : 0));
  CHECK(count_of(spans(), R"({"stringValue":"http://prices.example:81/today"})") == (is_recorded ? 2 : 0));
  CHECK(has(spans(), R"("spanId":")" + seen.substr(36, 16)) == is_recorded);
  CHECK_FALSE(has(spans(), "hidden"));
}

TEST_CASE_METHOD(collector, "a call's span names the server of base_url, and a span that fails says why") {
  const tracing traces(options());
  const http::test_client plain([] { return http::response(504); },
                                {.client = {.base_url = "http://prices.example:81"}});
  const http::client prices = plain.with(trace_calls());
  http::router app;
  app.use(traces);
  app.get("/", [&] { return prices.get("/today"); });
  CHECK(http::test_client(app).get("/").get().status() == 504);
  traces.flush().get();
  CHECK(has(spans(), R"("server.address","value":{"stringValue":"prices.example"})"));
  CHECK(has(spans(), R"("server.port","value":{"intValue":"81"})"));
  CHECK(has(spans(), R"("message":"the server answered 504")"));
  CHECK(has(spans(), R"("message":"Gateway Timeout")"));
}

TEST_CASE("tracing refuses bad options by name") {
  const auto complaint = [](const tracing_options& options) {
    return complaint_of([&] { const tracing made(options); });
  };
  CHECK(has(complaint({}), "service"));
  CHECK(has(complaint({.service = "orders", .endpoint = "grpc://127.0.0.1"}), "endpoint"));
  CHECK(has(complaint({.service = "orders", .sample = 10}), "sample"));
  CHECK(has(complaint({.service = "orders", .interval = 0s}), "interval"));
}

}  // namespace
}  // namespace xf::api::test
