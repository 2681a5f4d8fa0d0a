#include "tests/postgres/database.hpp"

namespace xf::test {
namespace {

enum class blow : std::uint8_t { kill, restart, crash };

struct faulty : database {
  // Ends that process of the server in each way in turn.
  void strike(int process) {
    if (kind == blow::kill) return terminate(process);
    server.stop(kind == blow::restart ? SIGINT : SIGQUIT);
    server.start();
  }

  blow kind = blow::kill;
};

TEST_CASE_METHOD(faulty, "a query that loses its connection says that it may have run, and is not repeated") {
  kind = GENERATE(blow::kill, blow::restart, blow::crash);
  const auto running = db.execute(endless);
  strike(await_waiter());
  const error lost = failure_of(running);
  CHECK((lost.kind() == error_kind::io && postgres::outcome_unknown(lost) && says(lost, "may or may not")));
  CHECK(db.one<int>("SELECT 1").get() == 1);
}

TEST_CASE_METHOD(faulty, "a transaction that loses its connection is known to have rolled back") {
  kind = GENERATE(blow::kill, blow::restart);
  const bool goes_on = GENERATE(false, true);
  db.script("CREATE TABLE numbers (n int)").get();
  event struck;
  int process = 0;
  const auto running = db.transaction(
      [&](const postgres::session& tx) {
        process = tx.one<int>("INSERT INTO numbers VALUES (1) RETURNING pg_backend_pid()").get();
        struck.wait().get();
        if (goes_on) tx.execute("INSERT INTO numbers VALUES (2)").get();
      },
      {.attempts = 3});
  eventually([&] { return process != 0; });
  strike(process);
  struck.set();
  CHECK(postgres::sqlstate(failure_of(running)) == "08006");
  CHECK(db.one<int>("SELECT count(*) FROM numbers").get() == 0);
}

TEST_CASE_METHOD(faulty, "a commit that loses its connection says that its outcome is unknown") {
  kind = GENERATE(blow::kill, blow::crash);
  make_slow_commits();
  const held_lock lock(server);
  int runs = 0;
  const auto running = db.transaction(
      [&](const postgres::session& tx) { return tx.execute("INSERT INTO slow VALUES ($1)", ++runs); }, {.attempts = 3});
  strike(await_waiter("advisory"));
  const error lost = failure_of(running);
  CHECK((postgres::outcome_unknown(lost) && lost.operation() == "commit"));
  CHECK(lost.message().find("SQLSTATE") == lost.message().rfind("SQLSTATE"));
  CHECK(runs == 1);
  db.ping().get();
}

TEST_CASE_METHOD(faulty, "connections that ended while they were idle fail no call") {
  kind = GENERATE(blow::kill, blow::restart, blow::crash);
  const int process = process_of(db);
  sleep(2ms).get();
  strike(process);
  CHECK(process_of(db) != process);
}

TEST_CASE_METHOD(database, "calls fail while the server is away, and work when it is back") {
  db.ping().get();
  server.stop();
  const error refused = failure_of(db.ping());
  server.start();
  CHECK((postgres::sqlstate(refused) == "08001" && says(refused, "refused") && refused.kind() == error_kind::io));
  db.ping().get();
}

TEST_CASE_METHOD(database, "a server that goes silent costs a query its time limits, and holds up nothing else") {
  const postgres::pool hasty(
      server.target(), {.max_connections = 1, .query_timeout = 300ms, .cancel_timeout = 50ms, .metrics = figures});
  const int process = process_of(hasty);
  {
    const frozen backend(process);
    const frozen postmaster(server.id());  // so that the cancel request is not answered either
    const auto running = hasty.one<int>("SELECT pg_backend_pid()");
    admin.ping().get();
    const error silent = failure_of(running);
    CHECK((silent.kind() == error_kind::timeout && postgres::outcome_unknown(silent)));
    CHECK(connections("idle") == 0);
  }
  CHECK(process_of(hasty) != process);
}

TEST_CASE_METHOD(database, "a connection whose cancel request may still arrive is not used again") {
  const postgres::pool hasty(server.target(), {.max_connections = 1, .cancel_timeout = 300ms, .metrics = figures});
  const held_lock lock(server);
  const auto running = hasty.execute("SELECT pg_advisory_xact_lock(1)");
  await_waiter("advisory");
  const frozen postmaster(server.id());
  running.cancel();
  lock.release();
  CHECK(running.get() == 1);
  CHECK(connections("idle") == 0);
}

TEST_CASE_METHOD(database, "a server that goes silent in a commit or a rollback is given up") {
  const bool commits = GENERATE(true, false);
  const postgres::pool hasty(server.target(), {.query_timeout = 300ms, .cancel_timeout = 50ms, .metrics = figures});
  std::optional<frozen> backend;
  const error silent = failure_of(hasty.transaction([&](const postgres::session& tx) {
    backend.emplace(process_of(tx));
    if (!commits) throw exception(error_kind::range, "", "mine");
  }));
  CHECK(postgres::outcome_unknown(silent) == commits);
  CHECK(silent.kind() == (commits ? error_kind::timeout : error_kind::range));
  CHECK(connections("idle") == 0);
}

TEST_CASE_METHOD(database, "after a failover the pool finds the new primary") {
  db.script("CREATE TABLE numbers (n int)").get();
  const cluster standby(&server);
  const postgres::pool both("postgresql://tester@127.0.0.1:" + standby.port() + ",127.0.0.1:" + server.port() +
                            "/postgres?target_session_attrs=read-write");
  const auto write = [&] {
    return both.one<std::string>("INSERT INTO numbers VALUES (1) RETURNING inet_server_port()");
  };
  CHECK(write().get() == server.port());

  server.stop();
  const result<std::uint64_t> promoted = postgres::pool(standby.target()).execute("SELECT pg_promote()").result();
  const result<std::string> written = write().result();
  server.start();
  CHECK(*promoted == 1);
  CHECK(*written == standby.port());
}

TEST_CASE_METHOD(database, "a connection to a primary that no longer takes writes is replaced") {
  const postgres::pool writer(server.target() + " target_session_attrs=read-write");
  // In a function, where the pool cannot see it.
  admin
      .script(R"(CREATE TABLE numbers (n int);
        CREATE FUNCTION demote() RETURNS text RETURN set_config('default_transaction_read_only', 'on', false))")
      .get();
  writer.execute("SELECT demote()").get();
  CHECK(postgres::sqlstate(failure_of(writer.execute("INSERT INTO numbers VALUES (1)"))) == "25006");
  CHECK(writer.execute("INSERT INTO numbers VALUES (1)").get() == 1);
}

struct item {
  std::string code;
};

TEST_CASE_METHOD(database, "a table may change under a prepared statement") {
  db.script("CREATE TABLE items (code int); INSERT INTO items VALUES (7)").get();
  const auto find = [](const postgres::queryable& through, std::string_view code) {
    return through.find<item>("SELECT * FROM items WHERE code = $1", code).get().has_value();
  };
  const auto find_in_transaction = [&] {
    return db
        .transaction([&](const postgres::session& tx) {
          tx.execute("SELECT * FROM items").get();
          return find(tx, "7");
        })
        .get();
  };
  const int process = process_of(db);
  for (const char* change : {"ADD note text", "DROP note", "ALTER code TYPE bigint", "ALTER code TYPE text"}) {
    CHECK((find_in_transaction() && find(db, "7")));
    admin.script(std::string("ALTER TABLE items ") + change).get();
  }
  CHECK((find_in_transaction() && find(db, "7")));
  db.script("DEALLOCATE ALL").get();
  CHECK(find(db, "7"));
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a prepared statement follows a column that has grown") {
  db.script("CREATE TABLE items (code int)").get();
  db.execute("INSERT INTO items VALUES ($1)", 1).get();
  admin.script("ALTER TABLE items ALTER code TYPE bigint").get();
  CHECK(db.execute("INSERT INTO items VALUES ($1)", 5'000'000'000).get() == 1);
}

TEST_CASE_METHOD(database, "a prepared statement does not cut a value to what its column used to hold") {
  using instant = std::chrono::sys_seconds;
  db.script("CREATE TABLE weights (n real); CREATE TABLE visits (at date)").get();
  const auto enter = [&](double weight, instant at) {
    db.execute("INSERT INTO weights VALUES ($1)", weight).get();
    db.transaction([&](const postgres::session& tx) { return tx.execute("INSERT INTO visits VALUES ($1)", at); }).get();
  };
  enter(0, instant());
  admin.script("ALTER TABLE weights ALTER n TYPE float8; ALTER TABLE visits ALTER at TYPE timestamptz").get();
  enter(0.123456789012, instant(100h));
  CHECK(db.one<double>("SELECT max(n) FROM weights").get() == 0.123456789012);
  CHECK(db.one<instant>("SELECT max(at) FROM visits").get() == instant(100h));
}

TEST_CASE_METHOD(database, "no number is rounded on its way, whatever the server's settings") {
  const postgres::pool brief(server.target() + " options='-c extra_float_digits=0'");
  CHECK(brief.one<double>("SELECT $1::float8", 0.1 + 0.2).get() == 0.1 + 0.2);
  CHECK(says(failure_of(db.one<double>("SELECT 9007199254740993 AS id")), R"("id": it has more digits)"));
  CHECK(says(failure_of(db.one<std::vector<float>>("SELECT ARRAY[16777217]")), "more digits"));
  CHECK(says(failure_of(db.one<float>("SELECT 0.123456789012::float8")), "more digits"));
  CHECK(db.one<std::tuple<float, double>>("SELECT 0.1::float8, -9007199254740992").get() == std::tuple(0.1F, -0x1p53));
  CHECK(db.one<std::chrono::microseconds>("SELECT $1::interval", std::chrono::duration<double>(1.001)).get() == 1001ms);
}

TEST_CASE_METHOD(database, "a statement that has finished when its rows are refused says that it has run") {
  const postgres::pool small(server.target(), {.max_connections = 1, .max_result_size = 10});
  small.script("CREATE TABLE notes (note text)").get();
  // The server holds so small a row back until it has committed.
  const error refusal = failure_of(small.all<std::string>("INSERT INTO notes VALUES ('a long note') RETURNING *"));
  CHECK((refusal.kind() == error_kind::range && says(refusal, "it has run") && says(refusal, "max_result_size")));
  CHECK(count("notes") == 1);
}

TEST_CASE_METHOD(database, "a prepared statement that fails after it has begun to run is not repeated") {
  db.script(R"(CREATE SEQUENCE runs;
    CREATE FUNCTION run(query text) RETURNS void LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('runs'); EXECUTE query; END$$)")
      .get();
  for (const char* query : {"SELECT 1", "SELECT * FROM nowhere", "EXECUTE nothing", "SELECT 'x'::int"}) {
    static_cast<void>(db.execute("SELECT run($1)", query).result());
  }
  CHECK(db.one<int>("SELECT last_value FROM runs").get() == 4);
}

}  // namespace
}  // namespace xf::test
