#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include <xfuture/net.hpp>

#include "tests/postgres/database.hpp"
#include "tests/support/free_port.hpp"

namespace xf::test {
namespace {

struct login : database {
  login() { admin.script("DROP ROLE IF EXISTS ada; CREATE ROLE ada LOGIN PASSWORD 'se''cr@t/x'").get(); }

  // Any other name goes to a server that never answers.
  postgres::pool_options with_names(clock::duration limit = 1min) const {
    const net::resolver names({.name_servers = {deaf.local().text()},
                               .hosts = {{"database.test", {"127.0.0.1"}}, {"other.test", {"127.0.0.1"}}},
                               .timeout = 1min});
    return {.connect_timeout = limit, .resolver = names};
  }
  xfuture<std::string> user_of(const std::string& target) const {
    return postgres::pool(target, with_names()).one<std::string>("SELECT current_user");
  }

  const net::udp_socket deaf = net::bind_udp("127.0.0.1:0");
  const std::string place = "port=" + server.port() + " dbname=postgres ";
  const std::string certificate = server.folder() / "data/server.crt";
};

TEST_CASE_METHOD(login, "strings, URLs, sockets, and the password and service files mean what they do to psql") {
  CHECK(user_of(place + R"(host=127.0.0.1 user=ada password='se\'cr@t/x')").get() == "ada");
  CHECK(user_of("postgres://ada:se'cr%40t%2Fx@database.test:" + server.port() + "/postgres").get() == "ada");
  CHECK(user_of(place + "user=tester host=" + server.folder().string()).get() == "tester");
  CHECK(user_of(place + "user=tester hostaddr=127.0.0.1 host=unknown.test").get() == "tester");

  server.write("passwords", "database.test:" + server.port() + ":*:ada:se'cr@t/x\n");
  server.write("services", "[shop]\nhost=database.test\nport=" + server.port() + "\nuser=ada\ndbname=postgres\n");
  CHECK(user_of("service=shop").get() == "ada");
  CHECK(says(failure_of(user_of("service=shop host=other.test")), "no password supplied"));
  CHECK(says(failure_of(user_of("service=missing")), R"(service "missing" not found)"));
  ::setenv("PGSERVICE", "shop", 1);
  const result<std::string> by_name =
      postgres::pool("template1", with_names()).one<std::string>("SELECT current_catalog").result();
  ::unsetenv("PGSERVICE");
  CHECK(*by_name == "template1");
}

TEST_CASE_METHOD(login, "no message shows a password") {
  const error refused = failure_of(user_of("postgres://ada:hunter2@127.0.0.1:" + server.port() + "/postgres"));
  CHECK((says(refused, "password authentication failed") && !says(refused, "hunter2")));
  for (const char* broken :
       {"password=my hunter2", "password=my hunter2=x", "password='hunter2", "postgres://a:hunter2@[::1",
        "postgres://a:hunter2%zz@h", "postgres://a:x@hunter2@h", "postgres://a:hunter2/x@h", "postgres://a:1/hunter2@h",
        "postgress://a:hunter2@h", "postgres://a:hunter2@h?a", "postgres://a:x@hunter2/y@h/db",
        "postgres://a:x@@hunter2@h", "postgres://a:/hunter2@h", "postgres://a:x?y@hunter2/z@h"}) {
    INFO(broken);
    CHECK_THROWS_WITH(postgres::pool(broken), Catch::Matchers::StartsWith("read the connection string: ") &&
                                                  !Catch::Matchers::Matches(".*hunter2.*"));
  }
  CHECK_THROWS_WITH(postgres::pool("hots=x"), Catch::Matchers::EndsWith(R"(option "hots")"));
  CHECK_NOTHROW(postgres::pool("postgres://a:b@h:1/my%40db?application_name=me@home"));
}

TEST_CASE_METHOD(login, "a wrong or missing password is a matter of permission, and an unknown database is not") {
  const std::string ada = place + "host=127.0.0.1 user=ada ";
  const error wrong = failure_of(user_of(ada + "password=guess"));
  INFO(wrong.message());
  CHECK((wrong.kind() == error_kind::permission && postgres::sqlstate(wrong) == "08001"));
  CHECK((says(wrong, "FATAL: password authentication") && !says(wrong, "28P01") && !says(wrong, "LOCATION")));
  CHECK(failure_of(user_of(ada)).kind() == error_kind::permission);
  CHECK(failure_of(user_of(ada + R"(password='se\'cr@t/x' dbname=missing)")).kind() == error_kind::io);
}

TEST_CASE_METHOD(login, "verify-full checks the name that was given, and queries and cancelling work over TLS") {
  const std::string verified = place + "user=tester sslmode=verify-full sslrootcert=" + certificate;
  CHECK(says(failure_of(user_of(verified + " host=other.test")), "does not match host name"));
  const postgres::pool secure(verified + " host=database.test", with_names());
  CHECK(secure.one<bool>("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").get());
  const std::string large(3'000'000, 'x');
  CHECK((secure.one<std::string>("SELECT $1::text", large).get() == large));
  const auto running = secure.execute(endless);
  await_waiter();
  CHECK(cancel_and_wait(running) == future_state::cancelled);
}

TEST_CASE_METHOD(login, "the loop goes on while libpq waits for a file") {
  const std::string slow = server.folder() / "slow.crt";
  REQUIRE(::mkfifo(slow.c_str(), 0600) == 0);
  const auto connecting = user_of(place + "user=tester host=database.test sslmode=verify-full sslrootcert=" + slow);
  int writer = -1;
  eventually([&] { return (writer = ::open(slow.c_str(), O_WRONLY | O_NONBLOCK)) >= 0; });
  std::ofstream(slow) << std::ifstream(certificate).rdbuf();
  ::close(writer);
  CHECK(connecting.get() == "tester");
}

TEST_CASE_METHOD(login, "a call can be cancelled while it looks up a name or waits for a silent server") {
  const auto looking_up = user_of(place + "host=unknown.test");
  deaf.receive().get();
  CHECK(cancel_and_wait(looking_up) == future_state::cancelled);

  const net::listener silent = net::listen("127.0.0.1:0");
  const auto greeting = user_of("host=127.0.0.1 port=" + std::to_string(silent.local().port()));
  const net::stream accepted = silent.accept().get();
  CHECK(accepted.receive().get());
  CHECK(cancel_and_wait(greeting) == future_state::cancelled);
  CHECK_FALSE(accepted.receive().get());
}

TEST_CASE_METHOD(login, "a list of hosts is tried past those that are unknown, refuse or are silent") {
  const net::listener silent = net::listen("127.0.0.1:0");
  const std::string ports = " port=1," + std::to_string(free_port()) + ',' + std::to_string(silent.local().port());
  const std::string hosts = "user=tester dbname=postgres sslmode=disable host=unknown.test,127.0.0.1,other.test";
  postgres::pool(hosts + ",database.test" + ports + ',' + server.port(), with_names(400ms)).ping().get();

  const error none = failure_of(postgres::pool(hosts + ports, with_names(50ms)).ping());
  CHECK((postgres::sqlstate(none) == "08001" && says(none, "unknown.test") && says(none, "did not answer in time")));
  CHECK(says(failure_of(user_of("host=127.0.0.1,127.0.0.1 port=1,2,3")), "one for each host"));
}

TEST_CASE_METHOD(database, "without prepared statements it works through PgBouncer, cancelling too") {
  const std::string port = std::to_string(free_port());
  std::ofstream(server.folder() / "bouncer.ini")
      << "[databases]\npostgres = host=127.0.0.1 user=tester port=" << server.port()
      << "\n[pgbouncer]\nlisten_addr = 127.0.0.1\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
      << "default_pool_size = 2\nlisten_port = " << port << '\n';
  child_process bouncer;
  const bool is_debian = std::filesystem::exists("/usr/sbin/pgbouncer");
  bouncer.start(server.folder(), {is_debian ? "/usr/sbin/pgbouncer" : "pgbouncer", "bouncer.ini"});
  const postgres::pool through("host=127.0.0.1 user=tester dbname=postgres port=" + port, {.max_prepared = 0});
  eventually([&] { return static_cast<bool>(through.ping().result()); });

  std::vector<xfuture<int>> answers;
  for (int call = 0; call < 60; ++call)
    answers.push_back(through.one<int>("SELECT $1 + " + std::to_string(call % 3), call));
  for (int call = 0; call < 60; ++call) CHECK(answers[call].get() == call + call % 3);
  CHECK(through.batch({{"SELECT 1"}, {"SELECT 2"}}).get().at(1).one<int>() == 2);
  const auto running = through.transaction([](const postgres::session& tx) { return tx.execute(endless); });
  await_waiter();
  CHECK(cancel_and_wait(running) == future_state::cancelled);
  CHECK(waiting_for("PgSleep").empty());
}

}  // namespace
}  // namespace xf::test
