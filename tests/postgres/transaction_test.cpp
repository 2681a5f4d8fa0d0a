#include <stdexcept>

#include "tests/postgres/database.hpp"

namespace xf::test {
namespace {

struct ledger : database {
  ledger() { admin.script("CREATE TABLE entries (n int UNIQUE)").get(); }
  static void enter(const postgres::session& tx, int number) {
    tx.execute("INSERT INTO entries VALUES ($1)", number).get();
  }
};

TEST_CASE_METHOD(ledger, "a transaction commits, and gives its body's value") {
  auto made = db.transaction([](postgres::session tx) -> xfuture<std::unique_ptr<int>> {
    co_await tx.execute("INSERT INTO entries VALUES (1)");
    co_return std::make_unique<int>(co_await tx.one<int>("INSERT INTO entries VALUES ($1) RETURNING n", 2));
  });
  CHECK(*std::move(made).get() == 2);
  CHECK(count("entries") == 2);
}

TEST_CASE_METHOD(ledger, "a transaction whose body throws rolls back, and throws the same") {
  const int process = process_of(db);
  auto failing = db.transaction([](const postgres::session& tx) {
    enter(tx, 1);
    throw std::out_of_range("mine");
  });
  CHECK_THROWS_AS(failing.get(), std::out_of_range);
  CHECK(count("entries") == 0);
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(ledger, "a failure that the body swallows is not taken for a commit, unless a savepoint undid it") {
  const bool undoes = GENERATE(false, true);
  const result<void> outcome = db.transaction([&](const postgres::session& tx) {
                                   enter(tx, 1);
                                   tx.execute("SAVEPOINT here").get();
                                   CHECK_THROWS(enter(tx, 1));
                                   if (undoes) tx.execute("ROLLBACK TO here").get();
                                 }).result();
  CHECK(count("entries") == (undoes ? 1 : 0));
  CHECK(static_cast<bool>(outcome) == undoes);
  if (!undoes)
    CHECK((says(outcome.error(), "nothing was committed") && postgres::sqlstate(outcome.error()) == "23505"));
}

TEST_CASE_METHOD(ledger, "a session's calls run in order, the commit waits for them, and later ones are refused") {
  std::optional<postgres::session> kept;
  db.transaction([&](const postgres::session& tx) {
      kept = tx;
      static_cast<void>(tx.execute("INSERT INTO entries VALUES (1)"));
      static_cast<void>(tx.execute("UPDATE entries SET n = n + 1"));
    }).get();
  CHECK(db.one<int>("SELECT n FROM entries").get() == 2);
  CHECK(says(failure_of(kept->execute("DELETE FROM entries")), "its transaction has ended"));
}

TEST_CASE_METHOD(ledger, "a body that fails stops the statements that it left running") {
  xfuture<std::uint64_t> left;
  auto failing = db.transaction([&](const postgres::session& tx) {
    left = tx.execute(endless);
    await_waiter();
    throw std::out_of_range("mine");
  });
  CHECK_THROWS_AS(failing.get(), std::out_of_range);
  CHECK(left.state() == future_state::cancelled);
}

TEST_CASE_METHOD(ledger, "only transaction() may begin and end a transaction") {
  CHECK(says(failure_of(db.script("BEGIN; INSERT INTO entries VALUES (1)")), "use transaction()"));
  CHECK(says(failure_of(db.transaction([](const postgres::session& tx) {
               tx.execute("ROLLBACK").get();
               enter(tx, 2);
             })),
             "a statement has ended the transaction"));
  CHECK(count("entries") == 0);
}

TEST_CASE_METHOD(ledger, "a transaction runs again after a serialisation failure only if it is told to") {
  admin.execute("INSERT INTO entries VALUES (0)").get();
  const int attempts = GENERATE(1, 2, 3);
  int runs = 0;
  const auto bump = [&](const postgres::session& tx) {
    const int seen = tx.one<int>("SELECT n FROM entries").get();
    if (++runs < 3) admin.execute("UPDATE entries SET n = n + 10").get();
    tx.execute("UPDATE entries SET n = $1", seen + 1).get();
  };
  const auto outcome =
      db.transaction(bump, {.isolation = postgres::isolation::serializable, .attempts = attempts}).result();
  CHECK(runs == attempts);
  CHECK((outcome ? "" : postgres::sqlstate(outcome.error())) == (attempts == 3 ? "" : "40001"));
  CHECK(db.one<int>("SELECT n FROM entries").get() == std::array{10, 20, 21}[attempts - 1]);
}

TEST_CASE_METHOD(ledger, "no other failure makes a transaction run again") {
  int runs = 0;
  const auto write = [&](const postgres::session& tx) { enter(tx, ++runs); };
  CHECK(postgres::sqlstate(failure_of(db.transaction(write, {.read_only = true, .attempts = 5}))) == "25006");
  CHECK(runs == 1);
  CHECK(failure_of(db.transaction(write, {.attempts = 0})).kind() == error_kind::argument);
}

TEST_CASE_METHOD(ledger, "a cancelled transaction rolls back, also if its body goes on to the end") {
  const int process = process_of(db);
  const auto running = db.transaction([](const postgres::session& tx) {
    enter(tx, 1);
    static_cast<void>(tx.execute(endless).result());
  });
  await_waiter();
  CHECK(cancel_and_wait(running) == future_state::cancelled);
  CHECK(count("entries") == 0);
  CHECK(admin.one<std::string>("SELECT state FROM pg_stat_activity WHERE pid = $1", process).get() == "idle");
}

TEST_CASE_METHOD(database, "a commit that is under way is not cancelled") {
  make_slow_commits();
  const held_lock lock(server);
  auto running = db.transaction([](const postgres::session& tx) { return tx.execute("INSERT INTO slow VALUES (1)"); });
  await_waiter("advisory");
  running.cancel();
  CHECK(running.wait_for(100ms) == wait_status::timeout);
  lock.release();
  CHECK(running.get() == 1);
  CHECK(count("slow") == 1);
}

}  // namespace
}  // namespace xf::test
