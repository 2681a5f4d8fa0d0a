// A program's own part of a service: its settings, what it keeps, and its work.
#include <xfuture/net/test_network.hpp>

#include "tests/conf/scratch_file.hpp"
#include "tests/core/helpers.hpp"

namespace xf::conf::test {
namespace {

using xf::test::captured_log;
using xf::test::strings;
using namespace std::chrono_literals;

struct depot {
  std::string name;
  api::between<int, 1, 9> docks;
};

struct shop_settings {
  std::string database;
  std::vector<depot> depots;
  std::optional<std::uint64_t> seed;
};

std::string app_with(const std::string& database) {
  return R"(, "app": {"database": ")" + database + R"(", "depots": []})";
}

std::string complaint_about(const std::string& members) {
  const scratch_file file(members);
  const auto read = [](service& own) { own.settings<shop_settings>(); };
  std::string message(error_of([&] { check(file.path, read); }).message());
  REQUIRE(message.starts_with(file.path + ": "));
  return message.substr(file.path.size() + 2);
}

TEST_CASE("a program's settings come from the file exactly as they were written") {
  const scratch_file file(R"(, "app": {"database": "a \"b\"\n\u00e9", // why
    "depots": [{"name": "north", "docks": 2}], "seed": 18446744073709551615})");
  const auto mine = load(file.path).settings<shop_settings>();
  CHECK(mine.database == "a \"b\"\né");
  CHECK(mine.seed == UINT64_MAX);
  REQUIRE(mine.depots.size() == 1);
  CHECK(*mine.depots[0].docks == 2);
  CHECK_NOTHROW(check(file.path));
}

TEST_CASE("bad settings are refused in one line, with the file and each place") {
  using Catch::Matchers::Matches;
  CHECK_THAT(complaint_about(R"(, "app": {"database": 1, "depots": [{"name": "a", "docks": 10}]})"),
             Matches(R"(app\.database: [^;]+; app\.depots\[0\]\.docks: must be from 1 to 9)"));
  CHECK_THAT(complaint_about(R"(, "app": {"database": "", "depots": [], "se/e~d\n": 1})"),
             Matches(R"(app\.se/e~d\\x0a: [^;]+)"));
  CHECK_THAT(complaint_about(""), Matches(R"(app\.database: [^;]+; app\.depots: [^;]+)"));
  CHECK(complaint_about(R"(, "app": "hunter2")") == "app: expected an object, but found a string");
}

TEST_CASE("a program's mount that conflicts with a route of the file names that route") {
  const scratch_file file("");
  std::ofstream(file.path) << R"({"listeners": [{"address": "127.0.0.1:0"}],
    "routes": [{"path": "/", "operations": "live"}, {"path": "/v1/", "operations": "live"}]})";
  const auto add = [](service& own) { own.app.mount("/v1", http::router()); };
  CHECK(error_of([&] { check(file.path, add); }).message() ==
        file.path +
            ": routes[1]: the program serves this path too: add the mount /v1/: it conflicts with the mount /v1/");
}

struct login_settings {
  secret password;
};

TEST_CASE("a secret setting comes from the file, another file or the environment, and from no other JSON") {
  const auto read = [](const std::string& given) {
    return load(scratch_file(R"(, "app": {"password": )" + given + '}').path).settings<login_settings>();
  };
  const scratch_file other("");
  std::ofstream(other.path) << "from a file\n";
  REQUIRE(::setenv("XFUTURE_OWN_SECRET", "from outside", 1) == 0);
  CHECK(read(R"("as it is")").password.value == "as it is");
  CHECK(read(R"({"env": "XFUTURE_OWN_SECRET"})").password.value == "from outside");
  const std::string name = std::filesystem::path(other.path).filename();
  CHECK(read(R"({"file": ")" + name + "\"}").password.value == "from a file");
  CHECK(error_of([&] { read(R"({"env": "XFUTURE_ABSENT"})"); })
            .message()
            .ends_with(R"(: app.password: env: the variable "XFUTURE_ABSENT" is not set)"));
  CHECK(api::to_json(read(R"("hunter2")")) == R"({"password":"***"})");
  CHECK_THROWS_AS(api::from_json<login_settings>(R"({"password": {"env": "XFUTURE_OWN_SECRET"}})"), api::invalid);
}

TEST_CASE("a kept value lasts while reloads ask for it, and a failed reload changes nothing") {
  const scratch_file file(app_with("first"));
  std::vector<std::weak_ptr<int>> made;
  bool refuses = false;
  const reloadable served(file.path, [&](service& own) {
    const auto pool = own.keep(own.settings<shop_settings>().database, [&] {
      auto fresh = std::make_shared<int>();
      made.push_back(fresh);
      return fresh;
    });
    own.metrics.counter("readings_total", "Readings").add();
    own.options.on_start = [pool](const auto& /*loops*/) {};
    own.every(1h, [pool] {});
    own.app.get("/metrics", own.metrics.page());
    if (refuses) throw exception(error_kind::state, "own", "refused");
  });
  const http::server_options options = served.options();
  served.reload();
  CHECK(made.size() == 1);

  file.write(app_with("second"));
  refuses = true;
  CHECK_THROWS_AS(served.reload(), exception);
  REQUIRE(made.size() == 2);
  CHECK((!made[0].expired() && made[1].expired()));

  refuses = false;
  served.reload();
  REQUIRE(made.size() == 3);
  CHECK((made[0].expired() && !made[2].expired()));
  CHECK_THAT(served.app()(http::request("GET", "/metrics")).get().text(),
             Catch::Matchers::Contains("\nreadings_total 4\n"));
}

TEST_CASE("a reload replaces a service's work without overlap, and a shutdown joins it") {
  test_loop loop;
  const net::test_network network;
  const scratch_file file(R"(, "routes": [{"path": "/ready", "operations": "ready"}])" + app_with("first"));
  strings events;
  const reloadable served(file.path, [&](service& own) {
    const std::string name = own.settings<shop_settings>().database;
    own.options.on_start = [&, name](const auto& /*loops*/) { events.push_back(name + " started"); };
    own.options.on_shutdown = [&, name] { events.push_back(name + " told"); };
    own.every(1s, [&, name]() -> xfuture<void> {
      events.push_back(name + " began");
      co_await settle(xf::test::forever());
      co_await shield(sleep(2s));
      events.push_back(name + " ended");
    });
  });
  const http::server server(served.app(), served.options());
  loop.advance(5s);
  file.write(R"(, "routes": [{"path": "/ready", "operations": "ready"}])" + app_with("second"));
  served.reload();
  loop.advance(5s);
  server.shutdown().get();
  CHECK(events ==
        strings{"first started", "first began", "first ended", "second began", "second told", "second ended"});
  CHECK(served.app()(http::request("GET", "/ready")).get().status() == 503);
}

TEST_CASE("the file's log options hold while it has them") {
  const captured_log log;
  const scratch_file file(R"(, "log": {"level": "debug", "format": "json"})");
  const reloadable served(file.path);
  log_debug("one");
  file.write(R"(, "log": {"level": "error"})");
  check(file.path);
  log_debug("two");
  served.reload();
  log_warning("left out");
  file.write("");
  served.reload();
  log_debug("left out");
  log_info("three");
  REQUIRE(log.lines.size() == 3);
  CHECK((log.lines[0].starts_with('{') && log.lines[1].starts_with('{')));
  CHECK(log.lines[2] == "three");
}

TEST_CASE("the file's tracing sends each request's span to its collector") {
  const runtime elsewhere(1);
  const channel<std::string> batches(8);
  const http::server collector(elsewhere,
                               [batches](http::request req) -> xfuture<http::response> {
                                 const bytes content = co_await req.body().read_all();
                                 batches.try_send(std::string(req.header("x-key").value_or("")) + content.text());
                                 co_return http::response(200);
                               },
                               {.listen = "127.0.0.1:0"});
  const scratch_file file(R"(, "routes": [{"path": "/priced", "respond": {"body": "a"}}], "tracing": {"service": "shop",
    "headers": {"X-Key": "open"}, "resource": {"zone": "north"}, "endpoint": ")" +
                          collector.urls()[0] + "\"}");
  const service traced = load(file.path);
  CHECK(http::test_client(traced.app).get("/priced").get().status() == 200);
  traced.tracing->flush().get();
  const std::string batch = batches.try_receive().value_or("");
  CHECK(batch.starts_with("open"));
  for (const char* part : {"shop", "north", "/priced"}) CHECK(batch.find(part) != std::string::npos);
}

}  // namespace
}  // namespace xf::conf::test
