// The structured log, metrics and spans.
#include <limits>
#include <random>

#include <nlohmann/json.hpp>

#include <xfuture/core/span.hpp>

#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/kept_spans.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::test {
namespace {

auto logging_as(const log_options& options) {
  return on_destruction([earlier = set_log_options(options)] { set_log_options(earlier); });
}

auto containing(const std::string& part) {
  return Catch::Matchers::Predicate<std::string>(
      [part](const std::string& text) { return text.find(part) != std::string::npos; }, "contains " + part);
}

bool has_line(const std::string& page, const std::string& line) {
  return page.find('\n' + line + '\n') != std::string::npos;
}

template <class F>
std::string refusal_of(F call) {
  try {
    call();
  } catch (const exception& thrown) {
    if (thrown.error().kind() == error_kind::argument) return thrown.what();
  }
  return "none";
}

struct wrapped_text {
  operator const std::string&() const { return text; }
  std::string text;
};

struct wrapped_number {
  operator double() const { return 0.5; }
};

TEST_CASE("a line of text has its fields, quoted only where they could be misread") {
  captured_log log;
  log_info("order taken", {{"sku", wrapped_text{"A-1"}},
                           {"count", -3},
                           {"size", std::numeric_limits<std::uint64_t>::max()},
                           {"share", wrapped_number()},
                           {"gift", true},
                           {"took", 250ms},
                           {"why", broken()}});
  log_warning("a\nb", {{"note", "x\" admin=true\r\n\\"}, {"empty", ""}, {"a b=", "é"}, {"request_id", "forged"}});
  CHECK(log.lines == strings{"order taken sku=A-1 count=-3 size=18446744073709551615 share=0.5 gift=true took=0.25 "
                             "why=broken",
                             R"(a\x0ab note="x\" admin=true\x0d\x0a\\" empty="" a_b_=é _request_id=forged)"});
}

TEST_CASE("a field's name cannot become one of the log's own by being escaped") {
  captured_log log;
  log_info("seen", {{"request id", "forged"}, {"span=id", 1}});
  CHECK(log.lines == strings{"seen _request_id=forged _span_id=1"});
}

TEST_CASE("a line is UTF-8 with no control character, also of those past ASCII") {
  captured_log log;
  log_info("\xff\xc2\x85", {{"name", "\xc2\x9b[\x9b¡"}});
  CHECK(log.lines.at(0) == R"(\xff\xc2\x85 name=\xc2\x9b[\x9b¡)");
  const auto restore = logging_as({.format = log_format::json});
  log_info("\xc2\x85");
  CHECK(log.lines.at(1).ends_with(R"("message":"\u0085"})"));
}

TEST_CASE("lines below the level are left out") {
  captured_log captured;
  log_debug("unseen");
  {
    const auto restore = logging_as({.level = log_level::debug});
    log_debug("debug");
  }
  const auto restore = logging_as({.level = log_level::error});
  log_warning("unseen");
  log(log_level::info, "unseen");
  log_error("error");
  CHECK(captured.lines == strings{"debug", "error"});
  CHECK_FALSE(log_enabled(log_level::warning));
}

TEST_CASE("a line of JSON keeps the types of its fields") {
  captured_log captured;
  const auto restore = logging_as({.format = log_format::json});
  log_warning("é\n", {{"n", 1}, {"on", false}, {"bad", "\xff\"\\"}, {"inf", std::numeric_limits<double>::infinity()}});
  log(log_level::error, "subject", "detail");
  auto line = nlohmann::json::parse(captured.lines.at(0));
  CHECK_THAT(line["time"].get<std::string>(), Catch::Matchers::Matches(R"(2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"));
  line.erase("time");
  CHECK(line.dump() == R"({"bad":"�\"\\","inf":"inf","level":"warning","message":"é\n","n":1,"on":false})");
  CHECK(nlohmann::json::parse(captured.lines.at(1))["message"] == "subject: detail");
}

TEST_CASE("whatever bytes it is given, a line is bounded, is valid JSON, and keeps its trace") {
  captured_log captured;
  const span root(std::make_shared<kept_spans>(), "root");
  const local_scope inside = root.enter();
  const std::string span_id(current_trace().span_id());
  std::mt19937 random(16);
  const auto noise = [&] {
    std::string text(random() % (1U << (random() % 13)), 'x');
    const bool is_plain = random() % 3 == 0;
    for (char& letter : text) letter = is_plain ? letter : static_cast<char>(random());
    return text;
  };
  int faults = 0;
  int cut = 0;
  for (int round = 0; round < (sanitized ? 40 : 400); ++round) {
    const auto restore = logging_as({.format = round % 2 == 0 ? log_format::json : log_format::text});
    strings texts(2 * (random() % 40));
    std::vector<log_field> fields;
    for (std::string& each : texts) each = noise();
    for (std::size_t at = 0; at < texts.size(); at += 2) {
      at % 6 == 0 ? fields.emplace_back(texts[at], -1.7976931348623157e308)
                  : fields.emplace_back(texts[at], texts[at + 1]);
    }
    log_at(log_level::warning, noise(), fields);
    const std::string& line = captured.lines.back();
    const bool is_whole = round % 2 == 0 ? nlohmann::json::accept(line) && line.ends_with(span_id + "\"}")
                                         : line.ends_with(" span_id=" + span_id);
    if (!is_whole || line.size() > 2048 || line.find_first_of("\r\n") != std::string::npos) ++faults;
    if (line.find("truncated") != std::string::npos) ++cut;
  }
  CHECK(faults == 0);
  CHECK(cut > 0);

  log_info(std::string(5000, 'm'), {{"long", std::string(5000, 'v')}, {"last", 7}});
  CHECK(captured.lines.back().find("v last=7 truncated=true trace_id=") != std::string::npos);
}

TEST_CASE("the failure of a task that nobody reads is logged with the trace that started it") {
  const test_loop loop;
  captured_log captured;
  const auto failing = []() -> xfuture<void> {
    co_await sleep(1s);
    broken().raise();
  };
  const task_group group({.on_failure = on_failure::log});
  std::string ids;
  {
    const span root(std::make_shared<kept_spans>(), "root");
    const local_scope inside = root.enter();
    ids = " trace_id=" + std::string(current_trace().trace_id());
    static_cast<void>(failing());
    static_cast<void>(spawn(failing));
    static_cast<void>(spawn([] { broken().raise(); }));
    static_cast<void>(group.spawn(failing));
  }
  loop.drain().get();
  CHECK(captured.lines.size() == 4);
  for (const std::string& line : captured.lines) CHECK_THAT(line, containing("broken" + ids));
}

TEST_CASE("counters, gauges and histograms show on the page, with their labels as text") {
  const metric_registry registry;
  const counter orders = registry.counter("orders_total", "Orders\\\ntaken", {"tenant", "kind"});
  orders.with(wrapped_text{"é"}, "a\"} 9\nforged \\").add();
  orders.with("a", "bc").add(2.5);
  orders.with(std::string("ab"), std::string_view("c")).add(1e30);
  const gauge level = registry.gauge("queue_length", "Waiting");
  level.set(5);
  level.add(-7);
  const histogram sizes = registry.histogram("size_bytes", "Sizes", {}, {.bounds = {10, 100}});
  for (const double each : {10, 11, 1000}) sizes.observe(each);
  registry.histogram("wait_seconds", "Waits", {"kind"}).with("a").observe(2ms);

  const std::string page = '\n' + registry.text();
  for (const std::string line :
       {R"(# HELP orders_total Orders\\\ntaken)", "# TYPE orders_total counter",
        R"(orders_total{tenant="é",kind="a\"} 9\nforged \\"} 1)", R"(orders_total{tenant="a",kind="bc"} 2.5)",
        R"(orders_total{tenant="ab",kind="c"} 1e+30)", "queue_length -2", R"(size_bytes_bucket{le="10"} 1)",
        R"(size_bytes_bucket{le="100"} 2)", R"(size_bytes_bucket{le="+Inf"} 3)", "size_bytes_sum 1021",
        "size_bytes_count 3", R"(wait_seconds_bucket{kind="a",le="0.001"} 0)",
        R"(wait_seconds_bucket{kind="a",le="0.0025"} 1)"}) {
    INFO(line + " in " + page);
    CHECK(has_line(page, line));
  }
  CHECK(page.find("(other)") == std::string::npos);
}

TEST_CASE("a name gives the same metric again, and a series outlasts its registry") {
  counter kept;
  kept.with("a default one").add();
  {
    const metric_registry registry;
    registry.counter("a_total", "Old", {"x"}).with("1").add();
    kept = registry.counter("a_total", "New", {"x"}).with("1");
    CHECK(registry.text() == "# HELP a_total New\n# TYPE a_total counter\na_total{x=\"1\"} 1\n");
  }
  kept.add();
  CHECK(kept.value() == 2);
}

TEST_CASE("a conflict or a misuse of a metric is an error that names it") {
  const metric_registry all;
  const counter made = all.counter("a_total", "Help", {"x"});
  const histogram times = all.histogram("b", "Help");
  CHECK(refusal_of([&] { all.counter("a_total", "Help", {"y"}); }) ==
        "the metric a_total: it exists with the labels {x}");
  CHECK(refusal_of([&] { all.gauge("b", "Help"); }) == "the metric b: it exists as a histogram");
  CHECK_THAT(refusal_of([&] { all.histogram("b", "Help", {}, {.bounds = {1}}); }), containing("other bounds"));
  CHECK_THAT(refusal_of([&] { all.histogram("c", "Help", {}, {.bounds = {2, 2}}); }), containing("above the one"));
  CHECK_THAT(refusal_of([&] { all.histogram("c", "Help", {"le"}); }), containing("\"le\" cannot be"));
  CHECK_THAT(refusal_of([&] { all.gauge("c", "Help", {"x", "x"}); }), containing("twice"));
  CHECK_THAT(refusal_of([&] { all.gauge("b_count", "Help"); }), containing("a part of a histogram"));
  CHECK_THAT(refusal_of([&] { all.gauge("c d", "Help"); }), containing("only letters"));
  CHECK_THAT(refusal_of([&] { all.gauge("c", ""); }), containing("help"));
  CHECK_THAT(refusal_of([&] { all.counter("c", "Help"); }), containing("_total"));
  CHECK_THAT(refusal_of([&] { made.add(); }), containing("with()"));
  CHECK_THAT(refusal_of([&] { made.with("1", "2").add(); }), containing("got 2"));
  CHECK_THAT(refusal_of([&] { made.with("1").with("2").add(); }), containing("already"));
  CHECK_THAT(refusal_of([&] { made.with("1").add(-1); }), containing("only rise"));
  CHECK_THAT(refusal_of([&] { times.observe(std::numeric_limits<double>::quiet_NaN()); }), containing("not a number"));
}

TEST_CASE("values past a metric's limits count under (other), and the log says so once") {
  captured_log captured;
  const metric_registry registry;
  const counter made = registry.counter("a_total", "Help", {"x"}, {.max_series = 2});
  const std::string longest(256, 'x');
  for (const std::string& value : strings{longest + 'x', "\xff", "\r", "(other)", longest, "b", "c", "b"}) {
    made.with(value).add();
  }
  CHECK(registry.text().ends_with("counter\na_total{x=\"" + longest +
                                  "\"} 1\na_total{x=\"b\"} 2\na_total{x=\"(other)\"} 5\n"));
  REQUIRE(captured.lines.size() == 1);
  CHECK_THAT(captured.lines[0], containing("metric=a_total"));

  const allocation_counter allocations;
  made.with("b").add();
  made.with("d").add();
  const std::size_t count = allocations.made();
  CHECK(count == 0);
}

TEST_CASE("threads that add series and count at once lose nothing") {
  constexpr int values = 300;
  const metric_registry registry;
  const counter made = registry.counter("a_total", "Help", {"x"}, {.max_series = values});
  const histogram spread = registry.histogram("b", "Help");
  {
    const auto count = [&] {
      for (int round = 0; round < 5 * values; ++round) {
        made.with(std::to_string(round % values)).add();
        spread.observe(1);
        if (round % values == 7) registry.text();
      }
    };
    const std::array threads = {std::jthread(count), std::jthread(count), std::jthread(count)};
  }
  int wrong = 0;
  for (int value = 0; value < values; ++value) wrong += made.with(std::to_string(value)).value() == 15 ? 0 : 1;
  CHECK(wrong == 0);
  CHECK(has_line(registry.text(), "b_count 4500"));
}

TEST_CASE("a span is the child of the current one, also across tasks, and has its length and attributes") {
  const test_loop loop;
  const auto sink = std::make_shared<kept_spans>();
  const auto query = []() -> xfuture<void> {
    span own("SELECT", span_kind::client);
    own.set("rows", 1);
    own.set("rows", 2);
    own.set("text", "\xff" + std::string(2000, 'x'));
    co_await sleep(3s);
    broken().raise();
  };
  span root(sink, "root");
  {
    const local_scope inside = root.enter();
    CHECK(error_kind_of(spawn(query)) == "io");
  }
  for (int count = 0; count < 70; ++count) root.set(std::to_string(count), true);
  root.end();
  root.fail("too late");

  const std::vector<span_record> ended = sink->all();
  REQUIRE(ended.size() == 2);
  CHECK(ended[0].context.trace_id() == ended[1].context.trace_id());
  CHECK(ended[0].context.span_id() != ended[1].context.span_id());
  CHECK(ended[0].parent_id == ended[1].context.span_id());
  CHECK(ended[0].end - ended[0].start == 3s);
  CHECK(ended[0].failure);
  CHECK(attribute<std::int64_t>(ended[0], "rows") == 2);
  CHECK(attribute<std::string>(ended[0], "text") == "�" + std::string(1021, 'x'));
  CHECK(trace_context::parse(ended[1].context.traceparent()) == ended[1].context);
  CHECK(ended[1].parent_id.empty());
  CHECK_FALSE(ended[1].failure);
  CHECK(ended[1].dropped_attributes == 6);
}

TEST_CASE("a trace that is not sampled is passed on, and its spans cost no allocation") {
  const auto sink = std::make_shared<kept_spans>();
  const auto caller = trace_context::parse("00-" + std::string(32, 'a') + "-0123456789abcdef-00");
  CHECK_FALSE(span("outside any trace").context().valid());
  {
    const span root(sink, "root", span_kind::consumer, caller);
    const local_scope inside = root.enter();
    const allocation_counter allocations;
    span child("a name that fits in no small string");
    child.set("key", "a value that fits in no small string");
    const std::size_t made = allocations.made();
    CHECK(made == 0);
    CHECK_FALSE(child.recording());
    CHECK(child.context() == root.context());
    CHECK(current_trace().trace_id() == caller.trace_id());
    CHECK_FALSE(current_trace().sampled());
  }
  CHECK(sink->all().empty());
}

}  // namespace
}  // namespace xf::test
