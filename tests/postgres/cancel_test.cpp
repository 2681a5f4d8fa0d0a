#include <random>

#include "tests/postgres/database.hpp"

namespace xf::test {
namespace {

TEST_CASE_METHOD(database, "cancelling stops the query on the server, and keeps the connection") {
  const int process = process_of(db);
  const auto running = db.execute(endless);
  await_waiter();
  CHECK(cancel_and_wait(running) == future_state::cancelled);
  CHECK(waiting_for("PgSleep").empty());
  CHECK(connections("idle") == 1);
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a cancel request that overtakes its query is sent again") {
  const int process = process_of(db);
  const std::string slow_to_send(20'000'000, 'x');
  const auto running = db.batch({{"SELECT length($1)", slow_to_send}, {endless}});
  CHECK(cancel_and_wait(running) == future_state::cancelled);
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a cancelled batch commits no part of itself") {
  db.script("CREATE TABLE numbers (n int)").get();
  std::vector<postgres::statement> many(3000, {"INSERT INTO numbers VALUES (1)"});
  const future_state ending = cancel_and_wait(db.batch(many));
  CHECK(count("numbers") == (ending == future_state::cancelled ? 0 : 3000));
}

TEST_CASE_METHOD(database, "a query that passes query_timeout is stopped, and a transaction may have its own") {
  const postgres::pool hasty(server.target(), {.max_connections = 1, .query_timeout = 50ms});
  const error late = failure_of(hasty.execute(endless));
  CHECK((late.kind() == error_kind::timeout && says(late, "query_timeout") && !postgres::outcome_unknown(late)));
  CHECK(waiting_for("PgSleep").empty());
  const auto nap = [](const postgres::session& tx) { return tx.execute("SELECT pg_sleep(0.1)"); };
  CHECK(hasty.transaction(nap, {.query_timeout = 1min}).get() == 1);
}

TEST_CASE_METHOD(database, "a loop that stops cancels its queries on the server") {
  runtime other(1);
  const auto running = other.spawn([&] { return db.execute(endless); });
  await_waiter();
  other.stop();
  CHECK(running.state() == future_state::cancelled);
  CHECK(waiting_for("PgSleep").empty());
}

struct race_tally {
  int cancelled = 0;
  int finished = 0;
};

// The query's length follows the outcomes, so that on any machine its end stays near the cancel request's arrival.
void race_cancels(const std::string& target, unsigned seed, int rounds, race_tally& tally) {
  const postgres::pool db(target, {.max_connections = 1});
  std::minstd_rand random(seed);
  const int process = database::process_of(db);
  int length = 2000;
  for (int round = 0; round < rounds; ++round) {
    const auto raced = db.execute("INSERT INTO raced SELECT 1 FROM pg_sleep($1 / 1e6)", random() % length);
    const auto next = db.one<int>("SELECT pg_backend_pid() FROM pg_sleep(0.001)");
    if (cancel_and_wait(raced) == future_state::cancelled) {
      ++tally.cancelled;
      length -= length / 8;
    } else {
      tally.finished += static_cast<int>(raced.get());
      length = std::min(length + length / 8 + 10, 100'000);
    }
    if (next.get() != process) throw std::runtime_error("the connection was replaced");
  }
}

TEST_CASE_METHOD(database, "a cancel that races with the end of its query never hits the next one") {
  db.script("CREATE TABLE raced (n int)").get();
  const int rounds = sanitized ? 50 : 500;
  race_tally tally;
  std::vector<xfuture<void>> racers;
  for (const unsigned seed : {1U, 2U, 3U, 4U}) {
    racers.push_back(spawn([&, seed] { race_cancels(server.target(), seed, rounds, tally); }));
  }
  all(racers).wait();
  for (const xfuture<void>& each : racers) each.get();
  CHECK(tally.cancelled + tally.finished == 4 * rounds);
  CHECK((tally.cancelled > rounds / 10 && tally.finished > rounds / 10));
  CHECK(count("raced") == tally.finished);
}

struct transfer_tally {
  std::vector<int> done;
  std::vector<int> unknown;
  int left = 0;
};

xfuture<void> transfer(postgres::session tx, int id, int from, int to, int amount) {
  for (const int account : {std::min(from, to), std::max(from, to)}) {
    co_await tx.execute("UPDATE accounts SET money = money + $2 WHERE id = $1", account,
                        account == to ? amount : -amount);
  }
  co_await tx.execute("INSERT INTO transfers VALUES ($1, $2, $3, $4)", id, from, to, amount);
}

// It leaves a transfer after a time that follows the outcomes, and now and then has its connection killed.
transfer_tally move_money(const postgres::pool& bank, int client, int rounds) {
  std::minstd_rand random(client + 1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  transfer_tally tally;
  int patience = 20'000;
  for (int round = 0; round < rounds; ++round) {
    const int id = client * rounds + round;
    const int from = below(20);
    const int to = (from + 1 + below(19)) % 20;
    const int amount = below(100);
    const bool is_killed = below(100) == 0;
    event began;
    auto moving = bank.transaction([&](postgres::session tx) -> xfuture<void> {
      began.set();
      co_await transfer(tx, id, from, to, amount);
      if (is_killed) co_await tx.execute("SELECT pg_terminate_backend(pg_backend_pid())");
    });
    if (below(4) != 0) any(began.wait(), moving).wait();
    moving.wait_for(std::chrono::microseconds(below(patience)));
    moving.cancel();
    const result<void> outcome = moving.result();
    patience = outcome ? patience / 2 + 100 : std::min(patience * 2, 1'000'000);
    if (outcome) tally.done.push_back(id);
    if (!outcome && postgres::outcome_unknown(outcome.error())) tally.unknown.push_back(id);
    if (outcome.state() == future_state::cancelled) ++tally.left;
  }
  return tally;
}

TEST_CASE_METHOD(database, "money that 64 clients move while they leave at random still adds up") {
  db.script(R"(CREATE TABLE accounts AS SELECT id, 1000 AS money FROM generate_series(0, 19) id;
               CREATE TABLE transfers (id int, source int, target int, amount int))")
      .get();
  const postgres::pool bank(server.target(), {.max_connections = 8, .metrics = figures});
  const runtime loops(2);
  std::vector<xfuture<transfer_tally>> clients;
  for (int client = 0; client < 64; ++client) {
    clients.push_back(loops.spawn([&, client] { return move_money(bank, client, sanitized ? 4 : 15); }));
  }
  std::vector<int> done;
  std::vector<int> unknown;
  int left = 0;
  for (const xfuture<transfer_tally>& client : clients) {
    const transfer_tally& tally = client.get();
    done.insert(done.end(), tally.done.begin(), tally.done.end());
    unknown.insert(unknown.end(), tally.unknown.begin(), tally.unknown.end());
    left += tally.left;
  }
  CHECK((!done.empty() && left > 0));
  CHECK(connections("busy") == 0);
  CHECK(count("pg_stat_activity WHERE state LIKE 'idle in%'") == 0);
  CHECK(db.one<int>("SELECT sum(money) FROM accounts").get() == 20'000);
  CHECK(db.all<int>("SELECT id FROM transfers WHERE id <> ALL ($1) ORDER BY id", unknown).get() == done);
  CHECK(count(R"(accounts a WHERE money <> 1000 + (SELECT coalesce(sum(CASE a.id WHEN target THEN amount
                 WHEN source THEN -amount END), 0) FROM transfers))") == 0);
}

}  // namespace
}  // namespace xf::test
