// What only a program sees of conf. The scripts beside this file test the format through xfserve.
#include <xfuture/http.hpp>
#include <xfuture/net.hpp>

#include "tests/conf/scratch_file.hpp"

namespace {

namespace http = xf::http;
using namespace std::chrono_literals;

using xf::conf::test::error_of;
using xf::conf::test::scratch_file;

xf::conf::service load_with(const std::string& members) { return xf::conf::load(scratch_file(members).path); }

std::string saying(int number) {
  return R"(, "routes": [{"path": "/ready", "operations": "ready"}, {"path": "/", "respond": {"body": ")" +
         std::to_string(number) + R"("}}])";
}

}  // namespace

TEST_CASE("each limit and timeout sets its own option") {
  const http::server_options options = load_with(R"(, "threads": 3,
    "limits": {"max_head": "2KiB", "max_target": 300, "max_body": "5GiB", "max_buffered_body": "1.5 MiB",
               "max_decoded_body": 5, "max_parsed_json": 8,
               "max_form_parts": 6, "max_json_depth": 7.0, "max_connections": 1e3, "max_streams": 9},
    "timeouts": {"handshake": "250ms", "head": "1.5s", "body": "2m", "write": "1h", "idle": "9 s", "shutdown": "0s",
                 "shutdown_delay": "0.3s"})")
                                           .options;
  CHECK(options.threads == 3);
  CHECK(options.max_head == 2048);
  CHECK(options.max_target == 300);
  CHECK(options.max_body == 5'368'709'120);
  CHECK(options.max_buffered_body == 1'572'864);
  CHECK(options.max_decoded_body == 5);
  CHECK(options.max_form_parts == 6);
  CHECK(options.max_json_depth == 7);
  CHECK(options.max_parsed_json == 8);
  CHECK(options.max_connections == 1000);
  CHECK(options.max_streams == 9);
  CHECK(options.handshake_timeout == 250ms);
  CHECK(options.head_timeout == 1500ms);
  CHECK(options.body_timeout == 2min);
  CHECK(options.write_timeout == 1h);
  CHECK(options.idle_timeout == 9s);
  CHECK(options.shutdown_timeout == 0s);
  CHECK(options.shutdown_delay == 300ms);
}

TEST_CASE("what the file leaves out keeps the library's default") {
  const http::server_options defaults;
  const http::server_options options = load_with(R"(, "limits": {"max_body": 1}, "timeouts": {"head": "1s"})").options;
  CHECK(options.threads == defaults.threads);
  CHECK(options.max_head == defaults.max_head);
  CHECK(options.idle_timeout == defaults.idle_timeout);
  CHECK(options.listen.empty());
  REQUIRE(options.listeners.size() == 1);
  CHECK(options.listeners[0].address == "127.0.0.1:0");
  CHECK_FALSE(options.listeners[0].tls.has_value());
}

TEST_CASE("a program adds its own routes to those of the file") {
  xf::conf::service service = load_with(R"(, "routes": [{"path": "/", "respond": {"body": "from the file"}}])");
  service.app.get("/own", [] { return http::text("from the program"); });
  CHECK(service.app(http::request("GET", "/own")).get().text() == "from the program");
  CHECK(service.app(http::request("GET", "/other")).get().text() == "from the file");
}

TEST_CASE("a program's routes and checks are added again at each reload, which its exception refuses") {
  const scratch_file file(saying(1));
  int readings = 0;
  const xf::conf::reloadable service(file.path, [&](xf::conf::service& fresh) {
    if (++readings == 3) throw xf::exception(xf::error_kind::range, "own", "refused");
    fresh.app.get("/own", [readings] { return http::text(std::to_string(readings)); });
    fresh.health.add_check("own", [] { return xf::resolved(); });
  });
  const xf::loop loop;
  const auto ask = [app = service.app()](const char* path) { return app(http::request("GET", path)).get().text(); };
  file.write(saying(2));
  CHECK(ask("/") + ask("/own") == "11");
  service.reload();
  file.write(saying(3));
  CHECK(error_of([&] { service.reload(); }).kind() == xf::error_kind::range);
  CHECK(ask("/") + ask("/own") + ask("/ready") == "22ok\n");
  service.options().on_shutdown();
  CHECK(ask("/ready").starts_with("not ready"));
}

TEST_CASE("an embedded server is reloaded from another thread while it answers") {
  const scratch_file file(saying(0));
  const xf::conf::reloadable service(file.path);
  const xf::runtime workers(2);
  const http::server server(workers, [&] { return service.app(); }, service.options());
  const http::client client(workers);
  for (int version = 1; version <= 20; ++version) {
    file.write(saying(version));
    const std::array during = {client.get(server.urls()[0]), client.get(server.urls()[0])};
    service.reload();
    CHECK(client.get(server.urls()[0]).get().text() == std::to_string(version));
    for (const auto& each : during) CHECK(each.get().status() == 200);
  }
  server.shutdown().get();
}

TEST_CASE("a request that has a listener's former name takes the routes that knew that name") {
  const scratch_file file("");
  const auto closing_admin_on = [&](const std::string& name) {
    file.write(R"(, "routes": [{"path": "/", "respond": {"body": "open"}},
                               {"path": "/admin", "listeners": [")" +
                   name + R"("], "respond": {"status": 403}}])",
               R"({"address": "127.0.0.1:0", "name": ")" + name + R"("})");
  };
  closing_admin_on("old");
  const xf::conf::reloadable service(file.path);
  // The reload comes after the server has named the request's listener, and before the request meets any routes.
  const auto reload_first = [&, app = service.app()](http::request incoming) {
    service.reload();
    return app(std::move(incoming));
  };
  const xf::runtime workers(1);
  const http::server server(workers, reload_first, service.options());
  const http::client client(workers);
  closing_admin_on("new");
  CHECK(client.get(server.urls()[0] + "/admin").get().status() == 403);
  CHECK(client.get(server.urls()[0] + "/admin").get().status() == 403);
  server.shutdown().get();
}

TEST_CASE("a reload may not rename listeners so that a name passes from one to another") {
  const scratch_file file("");
  // An empty name leaves that listener out.
  const auto write_names = [&](const std::array<std::string, 2>& names) {
    std::string listeners;
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (names[index].empty()) continue;
      listeners.append(listeners.empty() ? "" : ",").append(R"({"name": ")").append(names[index]);
      listeners.append(R"(", "address": "127.0.0.1:)").append(std::to_string(8001 + index)).append("\"}");
    }
    file.write("", listeners);
  };
  const auto is_refused = [&](const std::array<std::string, 2>& before, const std::array<std::string, 2>& after) {
    write_names(before);
    const xf::conf::reloadable service(file.path);
    write_names(after);
    try {
      service.reload();
      return false;
    } catch (const xf::exception& refusal) {
      CHECK_THAT(refusal.what(), Catch::Matchers::Contains("two different listeners"));
      return true;
    }
  };
  CHECK(is_refused({"a", "b"}, {"b", "a"}));
  CHECK(is_refused({"a", "a"}, {"b", "a"}));
  CHECK(is_refused({"a", ""}, {"b", "a"}));
  CHECK(is_refused({"a", "b"}, {"", "a"}));
  CHECK_FALSE(is_refused({"a", "b"}, {"c", "d"}));
  CHECK_FALSE(is_refused({"a", "b"}, {"a", "a"}));
  CHECK_FALSE(is_refused({"a", ""}, {"", "a"}));
}

TEST_CASE("an error has the kind of its cause") {
  const auto kind_with = [](const std::string& members) { return error_of([&] { load_with(members); }).kind(); };
  CHECK(kind_with(R"(, "threads": 0)") == xf::error_kind::argument);
  CHECK(kind_with(R"(, "routes": [{"path": "/", "respond": {"file": "xfuture-absent"}}])") ==
        xf::error_kind::not_found);
  CHECK(error_of([] { xf::conf::load("xfuture-absent/server.json"); }).kind() == xf::error_kind::not_found);
  CHECK(error_of([] { xf::conf::load(std::string_view("a\0b", 3)); }).kind() == xf::error_kind::argument);
}

TEST_CASE("an error is one line whatever the file holds") {
  const std::string message(error_of([] { load_with(R"(, "a\nb\u0000c": 1)"); }).message());
  CHECK(message.find(R"(: a\x0ab\x00c: unknown key)") != std::string::npos);
}

TEST_CASE("a control changes an embedded server's limits and listeners while it answers") {
  const xf::runtime workers(2);
  const http::server_control control;
  const http::endpoint steady{.address = "127.0.0.1:0", .name = "steady"};
  const http::server server(workers,
                            [](const http::request& asked) { return http::text(std::string(asked.listener())); },
                            {.listeners = {steady}, .control = control});
  const http::client client(workers);
  const std::string url = server.urls()[0];
  for (std::size_t round = 0; round < 10; ++round) {
    const auto during = client.get(url);
    const std::string name = std::to_string(round);
    control.reconfigure({.listeners = {{.address = "localhost:0", .name = name}, steady}, .max_target = 9 + round})
        .get();
    CHECK(server.urls()[1] == url);
    CHECK(client.get(server.urls()[0]).get().text() == name);
    CHECK(http::client(workers).get(url + "/12345678901234").get().status() == (round < 6 ? 414 : 200));
    const std::string leaving = server.local(0).text();
    control.reconfigure({.listeners = {steady}}).get();
    CHECK_FALSE(workers.at(0).spawn([&] { return xf::net::dial(leaving); }).result());
    CHECK(during.get().text() == "steady");
  }
  const auto refusal = [&](const http::server_options& options) {
    return error_of([&] { static_cast<void>(control.reconfigure(options, [] { FAIL("it went ahead"); })); }).kind();
  };
  CHECK(refusal({.max_head = 0}) == xf::error_kind::argument);
  CHECK(refusal({.listen = "nonsense"}) == xf::error_kind::argument);
  server.shutdown().get();
  CHECK(http::upgrade().result().error().kind() == xf::error_kind::state);
}
