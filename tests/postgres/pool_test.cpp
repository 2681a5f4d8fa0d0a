#include <set>

#include <xfuture/core/readiness.hpp>

#include "tests/postgres/database.hpp"
#include "tests/support/kept_spans.hpp"

namespace xf::test {
namespace {

TEST_CASE_METHOD(database, "an exhausted pool queues calls in order, up to its limits") {
  const postgres::pool tight(server.target(),
                             {.max_connections = 1, .max_waiting = 3, .queue_timeout = 1min, .metrics = figures});
  tight.script("CREATE SEQUENCE turns").get();
  const auto holder = tight.execute(endless);
  const auto take_turn = [&] { return tight.one<int>("SELECT nextval('turns')"); };
  const std::array waiting = {take_turn(), take_turn(), take_turn()};
  CHECK(failure_of(take_turn()).kind() == error_kind::again);
  CHECK(figures.text().find(R"(postgres_waiting_calls{pool="default"} 3)") != std::string::npos);
  CHECK(cancel_and_wait(waiting[1]) == future_state::cancelled);
  holder.cancel();
  CHECK((waiting[0].get() == 1 && waiting[2].get() == 2));

  const postgres::pool hasty(server.target(), {.max_connections = 1, .queue_timeout = 10ms});
  const auto listener = hasty.listen("anything").get();
  CHECK(says(failure_of(hasty.ping()), "queue_timeout"));
}

TEST_CASE_METHOD(database, "loops and plain threads share one total of connections") {
  const postgres::pool shared(server.target(), {.max_connections = 3});
  const runtime loops(4);
  std::vector<xfuture<int>> answers;
  for (int call = 0; call < 200; ++call) answers.push_back(loops.spawn([&] { return process_of(shared); }));
  std::set<int> processes;
  std::thread([&] {
    processes.insert(process_of(shared));
    processes.insert(shared.transaction([](const postgres::session& tx) { return process_of(tx); }).get());
    processes.insert(*shared.stream<int>("SELECT pg_backend_pid()").next().get());
  }).join();
  for (const xfuture<int>& answer : answers) processes.insert(answer.get());
  CHECK(processes.size() <= 3);
}

TEST_CASE_METHOD(database, "a pending call keeps its pool, and the last handle closes the connections") {
  const int process = postgres::pool(server.target()).one<int>("SELECT pg_backend_pid()").get();
  eventually([&] { return ::kill(process, 0) != 0; });
  CHECK(count("pg_stat_activity WHERE pid = " + std::to_string(process)) == 0);
}

TEST_CASE_METHOD(database, "a connection that is too old or was idle too long is replaced") {
  for (const postgres::pool_options& brief : {postgres::pool_options{.idle_timeout = 1ms}, {.max_lifetime = 1ms}}) {
    const postgres::pool changing(server.target(), brief);
    const int process = process_of(changing);
    sleep(2ms).get();
    CHECK(process_of(changing) != process);
  }
}

TEST_CASE_METHOD(database, "a statement is prepared once, up to max_prepared, or not at all") {
  const std::size_t most = GENERATE(0, 4);
  const postgres::pool counted(server.target(), {.max_prepared = most});
  for (int round = 0; round < 20; ++round) {
    counted.execute("SELECT " + std::to_string(round)).get();
    counted.execute("SELECT 'often'").get();
  }
  const auto runs =
      counted.all<int>("SELECT generic_plans + custom_plans FROM pg_prepared_statements ORDER BY 1 DESC").get();
  CHECK(runs.size() <= (most == 0 ? 0 : most + 1));
  if (most != 0) CHECK(runs.at(0) == 20);
}

TEST_CASE_METHOD(database, "the next caller finds nothing of a SET or a LISTEN, and SET LOCAL keeps the connection") {
  const auto is_clean = [&] {
    return db
        .one<bool>("SELECT current_setting('search_path') <> 'mine' AND NOT EXISTS (SELECT pg_listening_channels())")
        .get();
  };
  const auto in_transaction = [&](std::string_view sql) {
    db.transaction([&](const postgres::session& tx) { return tx.script(sql); }).get();
  };
  const auto in_batch = [&](const std::vector<postgres::statement>& all) {
    db.transaction([&](const postgres::session& tx) { return tx.batch(all); }).get();
  };
  const int process = process_of(db);
  in_transaction("SET TRANSACTION READ ONLY; set local search_path = mine;\n SET\tLOCAL work_mem = 100; SELECT 1");
  in_batch({{"SELECT 1"}, {"SET LOCAL search_path = mine"}});
  CHECK(process_of(db) == process);

  for (const char* sql : {"SET search_path = mine", "LISTEN news"}) {
    db.execute(sql).get();
    CHECK(is_clean());
    in_batch({{"SET LOCAL work_mem = 100"}, {sql}});
    CHECK(is_clean());
    in_transaction(std::string("SET LOCAL work_mem = 100; ") + sql);
    CHECK(is_clean());
  }
}

TEST_CASE_METHOD(database, "the next caller finds no setting, lock, temporary table or cursor of the last") {
  const char* const sql =
      GENERATE("SELECT set_config('app.tenant', 'true', false)",
               "SELECT SET_CONFIG('app.tenant', ', true)', 1 = 2 AND true)", "SET local.tenant = 'mine'",
               "DO 'BEGIN PERFORM pg_advisory_lock(1); END'", "SELECT 1 WHERE pg_try_advisory_lock_shared(1)",
               "create local temporary table mine ()", "SELECT 1 AS n INTO TEMP mine", "CREATE TABLE pg_temp.mine ()",
               "DECLARE mine CURSOR WITH HOLD FOR SELECT 1", "PREPARE mine AS SELECT 1");
  INFO(sql);
  const auto is_clean = [&] {
    return db
        .one<bool>(R"(SELECT concat(current_setting('app.tenant', true), current_setting('local.tenant', true)) = ''
          AND to_regclass('mine') IS NULL AND NOT EXISTS (SELECT FROM pg_cursors WHERE name = 'mine')
          AND NOT EXISTS (SELECT FROM pg_prepared_statements WHERE from_sql)
          AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))")
        .get();
  };
  db.execute(sql).get();
  CHECK(is_clean());
  db.transaction([&](const postgres::session& tx) { return tx.batch({{"SELECT 1"}, {sql}}); }).get();
  CHECK(is_clean());
}

TEST_CASE_METHOD(database, "what ends with its transaction keeps the connection, and so does a table named temp") {
  const int process = process_of(db);
  db.script(
        "CREATE TABLE temp (temp int); INSERT INTO temp VALUES (1); WITH hold AS (SELECT temp FROM temp) TABLE hold")
      .get();
  db.transaction([](const postgres::session& tx) {
      tx.execute("SELECT set_config('app.tenant', concat(')', $1::text), TRUE), pg_advisory_xact_lock(1)", "a").get();
      tx.execute("CREATE TEMP TABLE mine () ON COMMIT DROP").get();
    }).get();
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a session's lock is refused outside a transaction, and goes with one that is cancelled") {
  CHECK(says(failure_of(db.one<bool>("SELECT pg_try_advisory_lock($1)", 1)), "use pg_advisory_xact_lock"));
  CHECK(says(failure_of(db.execute("-- a\n /* b */ SELECT pg_catalog.pg_advisory_lock(1)")), "keeps no lock"));
  db.execute("SELECT pg_advisory_lock(1), pg_advisory_unlock(1)").get();
  db.execute("SELECT pg_advisory_lock(1), pg_advisory_unlock_all()").get();

  const auto running = db.transaction([](const postgres::session& tx) {
    tx.execute("SELECT pg_advisory_lock(1)").get();
    tx.execute(endless).get();
  });
  await_waiter();
  CHECK(count("pg_locks WHERE locktype = 'advisory'") == 1);
  CHECK(cancel_and_wait(running) == future_state::cancelled);
  eventually([&] { return count("pg_locks WHERE locktype = 'advisory'") == 0; });
}

TEST_CASE("a pool's options are checked") {
  CHECK_THROWS_WITH(postgres::pool("", {.max_connections = 0}), Catch::Matchers::EndsWith("from 1 to 10000"));
  CHECK_THROWS_WITH(postgres::pool("", {.query_timeout = 0s}), Catch::Matchers::EndsWith("must be positive"));
}

TEST_CASE("on a test loop, time stands still while a query is out") {
  const std::string target = cluster::shared().target();
  const test_loop loop({.strict = GENERATE(false, true)});
  const postgres::pool db(target);
  CHECK(timeout(db.execute("SELECT pg_sleep(0.03)"), 1ms).get() == 1);
  CHECK(cancel_and_wait(db.execute(endless)) == future_state::cancelled);
  CHECK(loop.elapsed() == 0s);

  db.transaction([](const postgres::session& tx) {
      sleep(24h).get();
      tx.execute("SELECT 1").get();
    }).get();
  CHECK(failure_of(postgres::pool(target, {.query_timeout = 30ms}).execute(endless)).kind() == error_kind::timeout);
  CHECK(loop.elapsed() == 24h);
}

TEST_CASE("a wait for a descriptor ends when it is ready, at its limit, or when it is cancelled") {
  const loop own({.driver = GENERATE(driver::automatic, driver::asio)});
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  CHECK_FALSE(wait_for_descriptor(ends[0], io_events::readable, 1ms).get());
  CHECK(cancel_and_wait(wait_for_descriptor(ends[0], io_events::readable)) == future_state::cancelled);
  CHECK(wait_for_descriptor(ends[1], io_events::either).get());
  const auto hang_up = wait_for_descriptor(ends[0], io_events::readable);
  ::close(ends[1]);
  CHECK(hang_up.get());
  ::close(ends[0]);
  CHECK(failure_of(wait_for_descriptor(-1, io_events::readable)).kind() == error_kind::argument);
}

TEST_CASE_METHOD(database, "a pool shows its figures") {
  const auto shows = [&](const std::string& line) { return figures.text().find(line + '\n') != std::string::npos; };
  {
    const postgres::pool shown(server.target(),
                               {.max_connections = 1, .max_waiting = 1, .metrics = figures, .name = "a"});
    CHECK(says(failure_of(shown.execute("SELECT 1 / 0")), "zero"));
    const auto holder = shown.execute(endless);
    const auto waiting = shown.ping();
    CHECK(failure_of(shown.ping()).kind() == error_kind::again);
    await_waiter();
    CHECK(
        (shows(R"(postgres_connections{pool="a",state="busy"} 1)") && shows(R"(postgres_waiting_calls{pool="a"} 1)")));
    holder.cancel();
    waiting.get();
    CHECK(shows(R"(postgres_connections{pool="a",state="idle"} 1)"));
  }
  INFO(figures.text());
  for (const char* line : {R"(connections{pool="a",state="idle"} 0)", R"(connections{pool="a",state="busy"} 0)",
                           R"(refusals_total{pool="a"} 1)", R"(connects_total{pool="a",outcome="ok"} 1)",
                           R"(wait_duration_seconds_count{pool="a"} 1)", R"(_count{pool="a",outcome="ok"} 1)",
                           R"(_count{pool="a",outcome="failed"} 2)", R"(_count{pool="a",outcome="cancelled"} 1)"}) {
    CHECK(shows(line));
  }
}

TEST_CASE_METHOD(database, "each call is a span, which shows no value") {
  const auto sink = std::make_shared<kept_spans>();
  spawn([&] {
    const span request(sink, "request");
    const local_scope inside = request.enter();
    CHECK_THROWS(
        db.transaction([](const postgres::session& tx) { tx.execute(" select $1::int", "secret").get(); }).get());
  }).get();

  const std::vector<span_record> spans = sink->all();
  REQUIRE(spans.size() == 3);
  const span_record& query = spans[0];
  CHECK((query.name == "SELECT" && query.kind == span_kind::client && query.failure == "22P02"));
  CHECK(query.parent_id == spans[1].context.span_id());
  CHECK((spans[1].name == "TRANSACTION" && spans[1].failure == "22P02"));
  const decltype(query.attributes) expected = {{"db.system.name", std::string("postgresql")},
                                               {"db.query.text", std::string(" select $1::int")},
                                               {"db.response.status_code", std::string("22P02")}};
  CHECK((query.attributes == expected));
}

TEST_CASE_METHOD(database, "a span leaves out SQL that has its values in its text") {
  const auto sink = std::make_shared<kept_spans>();
  spawn([&] {
    const span request(sink, "request");
    const local_scope inside = request.enter();
    CHECK_THROWS(db.execute("ALTER ROLE absent PASSWORD 'sesame'").get());
  }).get();
  const span_record query = sink->all().at(0);
  CHECK(query.name == "ALTER");
  for (const auto& [name, value] : query.attributes) CHECK(name != "db.query.text");
}

}  // namespace
}  // namespace xf::test
