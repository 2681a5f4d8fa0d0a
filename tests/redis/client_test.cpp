// Calls on the shared connection.
#include <map>
#include <random>

#include "tests/redis/server.hpp"
#include "tests/support/kept_spans.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::redis::test {
namespace {

xfuture<std::optional<std::string>> set_and_get(client cache, std::string key, std::string value) {
  co_await cache.call("SET", key, value, "EX", 60);
  co_return co_await cache.call<std::optional<std::string>>("GET", key);
}

xfuture<void> echo_numbers(client cache, int first, int count) {
  for (int number = first; number < first + count; ++number) {
    const int echoed = co_await cache.call<int>("ECHO", number);
    if (echoed != number) throw std::runtime_error("a reply went to the wrong call");
  }
}

TEST_CASE_METHOD(with_redis, "a value comes back as it went, from a coroutine, a job and a plain thread") {
  const std::string value = std::string("\r\n*1\r\n$8\r\nFLUSHALL\r\n\xFF") + '\0';
  CHECK(set_and_get(cache, "a b", value).get() == value);
  CHECK(set_and_get(cache, "", "").get() == "");
  CHECK(spawn([&] { return cache.call<std::string>("GET", "a b").get(); }).get() == value);
  std::string from_thread;
  std::jthread([&] { from_thread = cache.call<std::string>("GET", "a b").get(); }).join();
  CHECK(from_thread == value);
  CHECK(cache.call<int>("TTL", "a b").get() > 0);
}

TEST_CASE_METHOD(with_redis, "arguments and replies convert") {
  const std::map<std::string, int> stock = {{"ink", 3}, {"pen", -7}};
  CHECK(cache.call<int>("HSET", "stock", stock).get() == 2);
  CHECK(cache.call<std::map<std::string, int>>("HGETALL", "stock").get() == stock);
  CHECK(cache.call<std::vector<std::optional<int>>>("HMGET", "stock", strings{"pen", "nib"}).get() ==
        std::vector<std::optional<int>>{-7, std::nullopt});
  CHECK(cache.call<bool>("SET", "lock", bytes("me"), "NX").get());
  CHECK_FALSE(cache.call<bool>("SET", "lock", "you", "NX").get());
  CHECK(cache.call<std::uint64_t>("ECHO", UINT64_MAX).get() == UINT64_MAX);

  using scores = std::vector<std::pair<std::string, double>>;
  cache.call<void>("ZADD", "z", 0.1, "a", -HUGE_VAL, "b").get();
  CHECK(cache.call<scores>("ZRANGE", "z", 0, -1, "WITHSCORES").get() == scores{{"b", -HUGE_VAL}, {"a", 0.1}});
  using entries = std::vector<std::pair<std::string, std::map<std::string, int>>>;
  cache.call<void>("XADD", "s", "1-1", stock).get();
  CHECK(cache.call<entries>("XRANGE", "s", "-", "+").get() == entries{{"1-1", stock}});

  const auto parts = cache.call<std::vector<reply>>("EVAL", "return {1, 'a', {}, false, {err='ODD no'}}", 0).get();
  std::vector<reply_kind> kinds;
  for (const reply& each : parts) kinds.push_back(each.kind());
  using enum reply_kind;
  CHECK(kinds == std::vector{integer, text, list, nil, error});
  CHECK_THROWS_WITH(parts[4].as<int>(), "Redis: ODD no");
  CHECK(reply().as<std::optional<int>>() == std::nullopt);
}

TEST_CASE_METHOD(with_redis, "a reply that does not fit its type fails that call alone, and is not shown") {
  CHECK(failure_of(cache.call<std::string>("GET", "none")) ==
        "argument: Redis GET: convert a reply: it is nil, which only a std::optional can hold");
  for (const char* unfit : {"256", "-1", "1.5", "1 ", "", "sesame"}) {
    CHECK(failure_of(cache.call<std::uint8_t>("ECHO", unfit)) ==
          "range: Redis ECHO: convert a reply: it is not a number that this type can hold");
  }
  CHECK(error_kind_of(cache.call<bool>("ECHO", 2)) == "argument");
  CHECK(error_kind_of(cache.call<strings>("ECHO", "a")) == "argument");
  CHECK(error_kind_of(cache.call<std::string>("TIME")) == "argument");
  CHECK_THAT(failure_of(cache.call<std::tuple<int>>("TIME")), Contains("has 2 items, not 1"));
  CHECK_THAT(failure_of(cache.call<std::map<std::string, int>>("EVAL", "return {'a'}", 0)), Contains("odd number"));
  CHECK(figure("total_connections_received") == 2);
}

TEST_CASE_METHOD(with_redis, "an error of Redis has its code, and none of the arguments") {
  cache.call("LPUSH", "list", 1).get();
  const error wrong = cache.call("GET", "list").result().error();
  CHECK(wrong.kind() == error_kind::io);
  CHECK(code_of(wrong) == "WRONGTYPE");
  CHECK(code_of(error(error_kind::io, "load the cart", "", wrong)) == "WRONGTYPE");
  CHECK(code_of(broken()).empty());
  CHECK(failure_of(cache.call("LOGIN", "sesame")) == "io: Redis LOGIN: ERR unknown command 'LOGIN'");
  CHECK(failure_of(cache.call("CONFIG SET requirepass sesame")) == "io: Redis CONFIG: ERR unknown command 'CONFIG");
}

TEST_CASE_METHOD(with_redis, "a command that would upset the shared connection is refused, and says what to use") {
  CHECK_THAT(failure_of(cache.call("multi")), Contains("argument: Redis multi: use transaction()"));
  CHECK_THAT(failure_of(cache.call("Subscribe", "a")), Contains("redis::subscriber"));
  for (const char* name : {"SELECT", "WATCH", "AUTH", "WAIT", "QUIT", "RESET"}) {
    CHECK_THAT(failure_of(cache.call(name, 1)), Contains("connect()"));
  }
  for (const char* mode : {"tracking", "NO-EVICT", "NO-TOUCH"}) {
    CHECK_THAT(failure_of(cache.call("CLIENT", mode, "on")), Contains("connect()"));
  }
  const connection own_one = cache.connect().get();
  for (const strings& words : {strings{"HELLO", "3"}, strings{"MONITOR"}, strings{"client", "reply", "off"}}) {
    CHECK(error_kind_of(cache.call(words[0], std::span(words).subspan(1))) == "argument");
    CHECK(error_kind_of(own_one.call(words[0], std::span(words).subspan(1))) == "argument");
  }
  CHECK(error_kind_of(cache.transaction({{"SET", "a", 1}, {"EXEC"}})) == "argument");
  CHECK(cache.call<bool>("CLIENT", "SETNAME", "reply").get());
}

TEST_CASE_METHOD(with_redis, "many tasks share one connection and its writes, and each loop has its own") {
  std::vector<xfuture<void>> tasks;
  for (int task = 0; task < 100; ++task) tasks.push_back(echo_numbers(cache, task * 20, 20));
  gather(std::move(tasks)).get();
  CHECK(figure("total_connections_received") == 2);
  CHECK(figure("total_reads_processed") < 500);

  const runtime workers(3);
  std::vector<xfuture<void>> elsewhere;
  for (int task = 0; task < 30; ++task) {
    elsewhere.push_back(workers.spawn([this, task] { return echo_numbers(cache, task * 20, 20); }));
  }
  gather(std::move(elsewhere)).get();
  CHECK(figure("total_connections_received") == 5);
}

TEST_CASE_METHOD(with_redis, "a cancel that races with its reply, from any thread, never shifts the others") {
  std::mt19937 random(1);
  const runtime other(1);
  int cancellations = 0;
  for (int round = 0; round < (sanitized ? 100 : 500); ++round) {
    std::vector<xfuture<int>> calls;
    for (int index = 0; index < 16; ++index) calls.push_back(cache.call<int>("ECHO", (round * 16) + index));
    for (const xfuture<int>& each : calls) {
      const auto choice = random() % 4;
      if (choice == 0) each.cancel();
      if (choice == 1) other.at(0).execute([each] { each.cancel(); });
      if (choice == 2) own.step_for(0s);
    }
    for (int index = 0; index < 16; ++index) {
      const result<int> ended = calls[index].result();
      cancellations += ended ? 0 : 1;
      if (ended ? *ended != (round * 16) + index : ended.state() != cancelled) FAIL(failure_of(calls[index]));
    }
  }
  CHECK(cancellations > 100);
  CHECK(figure("total_connections_received") == 2);
}

TEST_CASE_METHOD(with_redis, "a cancelled call ends at once, and is never sent if it has not been") {
  const xfuture<reply> before_connecting = cache.call("SET", "early", 1);
  const xfuture<int> behind_it = cache.call<int>("INCR", "count");
  before_connecting.cancel();
  CHECK(before_connecting.state() == cancelled);
  CHECK(behind_it.get() == 1);

  redis.freeze();
  const xfuture<reply> half_sent = cache.call("SET", "large", std::string(20'000'000, 'x'));
  const xfuture<reply> unsent = cache.call("SET", "late", 1);
  const xfuture<int> last = cache.call<int>("STRLEN", "large");
  CHECK(last.wait_for(20ms) == wait_status::timeout);
  for (const xfuture<reply>& each : {half_sent, unsent}) {
    each.cancel();
    CHECK(each.state() == cancelled);
  }
  redis.thaw();
  CHECK(last.get() == 20'000'000);
  CHECK(cache.call<int>("EXISTS", "early", "late").get() == 0);
  CHECK(cache.call<bytes>("GET", "large").get().size() == 20'000'000);
}

TEST_CASE_METHOD(with_redis, "a reply past max_reply fails its call, and the calls around it lose nothing") {
  const client modest(redis.url(), {.max_reply = 1000});
  cache.call("SETRANGE", "large", 5'000'000, "x").get();
  const xfuture<std::string> largest = modest.call<std::string>("ECHO", std::string(992, 'x'));
  const std::array refused = {modest.call("ECHO", std::string(993, 'x')), modest.call("GET", "large"),
                              modest.call("EVAL", "local t = {} for i = 1, 1e5 do t[i] = {i} end return t", 0)};
  CHECK(modest.call<int>("ECHO", 7).get() == 7);
  CHECK(largest.get().size() == 992);
  for (const xfuture<reply>& each : refused) CHECK_THAT(failure_of(each), Contains("range") && Contains("max_reply"));
}

TEST_CASE_METHOD(with_redis, "calls past max_queued are refused at once, and those before them go on") {
  const client modest(redis.url(), {.max_queued = 10'000});
  CHECK(error_kind_of(modest.call("SET", "a", std::string(10'000, 'x'))) == "range");
  std::vector<xfuture<int>> calls;
  do {
    calls.push_back(modest.call<int>("INCR", "count"));
  } while (!calls.back().done() && calls.size() < 1000);
  CHECK_THAT(failure_of(calls.back()), Contains("again: Redis INCR: it was not sent") && Contains("max_queued"));
  calls.pop_back();
  CHECK(calls.size() == 36);
  CHECK(calls.back().get() == 36);
  CHECK(modest.call<int>("INCR", "count").get() == 37);
}

TEST_CASE_METHOD(with_redis, "a call outlasts its client, whose connection then closes") {
  CHECK(client(redis.url()).call<int>("INCR", "count").get() == 1);
  const xfuture<int> unheld = client(redis.url()).call<int>("INCR", "count");
  CHECK(unheld.get() == 2);
  xfuture<int> from_thread;
  redis.freeze();
  std::jthread([&] { from_thread = client(redis.url()).call<int>("INCR", "count"); }).join();
  redis.thaw();
  CHECK(from_thread.get() == 3);
  until([&] { return figure("connected_clients") == 1; });
}

TEST_CASE("a client does not keep a loop from draining, and serves the clean-up of one that stops") {
  const server redis;
  const client cache(redis.url());
  for (int round = 0; round < 2; ++round) {
    const loop own;
    cache.call("SET", "lock", 1).get();
    own.drain().get();
    static_cast<void>(with_cleanup(forever, [&] { return cache.call("DEL", "lock"); }));
  }
  CHECK(cache.call<int>("EXISTS", "lock").get() == 0);
}

TEST_CASE("URLs name the user, the password, the database, TLS and a Unix socket") {
  const loop own;
  const server redis({"--requirepass", "p@ss:/?#%", "--user", "ann", "on", ">sesame", "~*", "+@all"});
  const auto who = [](const std::string& url, const client_options& options = {}) {
    const std::string all = client(url, options).call<std::string>("CLIENT", "INFO").get();
    return all.substr(all.find(" user=") + 6, 3) + all.substr(all.find(" db="), 5);
  };
  CHECK(who("redis://:p%40ss%3A%2f%3F%23%25@" + redis.address()) == "def db=0");
  CHECK(who("redis://p@ss%3A/?#%25@" + redis.address() + "/") == "def db=0");
  CHECK(who("redis://ann:sesame@" + redis.address() + "/3") == "ann db=3");
  CHECK(who("redis://ann@" + redis.address(), {.password = "sesame"}) == "ann db=0");
  CHECK(who("unix://ann:sesame@" + redis.file("socket") + "?db=2") == "ann db=2");
  CHECK(who("unix:" + redis.file("socket"), {.username = "ann", .password = "sesame"}) == "ann db=0");

  CHECK_THAT(failure_of(client("redis://ann:guess@" + redis.address()).call("PING")),
             Contains("permission: Redis PING: it was not sent") && Contains("WRONGPASS") && !Contains("guess"));
  CHECK(error_kind_of(client(redis.address()).call("PING")) == "permission");
  CHECK_THAT(failure_of(client("redis://ann:sesame@" + redis.address() + "/99").call("SET", "a", 1)),
             Contains("argument: Redis SET: it was not sent") && Contains("select the database"));
  CHECK(client("redis://ann:sesame@" + redis.address()).call<int>("DBSIZE").get() == 0);

  const server secure({}, server::security::tls);
  const tls::client_context trusting({.ca_file = secure.file("cert.pem")});
  CHECK(client("rediss://" + secure.address(), {.tls = trusting})
            .call<bytes>("ECHO", std::string(999'999, 'x'))
            .get()
            .size() == 999'999);
  CHECK_THAT(failure_of(client("rediss://" + secure.address()).call("PING")), Contains("certificate"));
}

TEST_CASE("a bad URL or option is refused, and no message shows the URL") {
  for (const char* url : {"", "sesame", "http://sesame:1", "redis://", "redis://ann:sesame", "redis://:sesame%4@a",
                          "redis://a:65536", "redis://a/sesame", "redis://a?password=sesame", "redis://[sesame]",
                          "sesame@a:1", "unix://sesame", "unix:///a?password=sesame", "a:1,password=sesame"}) {
    CAPTURE(url);
    CHECK_THROWS_WITH(client(url), Contains("Redis client: ") && !Contains("sesame"));
  }
  CHECK_NOTHROW(client("redis://[::1]"));
  CHECK_THROWS_WITH(client("redis://localhost", {.timeout = 0s}), Contains("timeout"));
  CHECK_THROWS_WITH(client("redis://localhost", {.max_reply = 0}), Contains("max_reply"));
  CHECK_THROWS_WITH(client("redis://localhost", {.max_queued = SIZE_MAX}), Contains("max_queued"));
  CHECK_THROWS_WITH(client("redis://localhost", {.max_connections = 0}), Contains("max_connections"));
}

TEST_CASE_METHOD(with_redis, "a call in a recorded trace is a span, without its arguments") {
  const auto sink = std::make_shared<kept_spans>();
  const span request(sink, "request");
  const local_scope inside = request.enter();
  cache.call("SET", "key", "secret").get();
  CHECK(error_kind_of(cache.call("LPOP", "key")) == "io");
  cache.transaction({{"GET", "key"}}).get();
  strings seen;
  for (const span_record& each : sink->all()) {
    seen.push_back(each.name + ' ' + each.failure.value_or("ok"));
    CHECK(each.attributes.size() == 2);
    CHECK(attribute<std::string>(each, "db.system.name") == "redis");
  }
  CHECK(seen == strings{"SET ok", "LPOP WRONGTYPE", "transaction ok"});
}

}  // namespace
}  // namespace xf::redis::test
