#include <stdexcept>

#include "tests/postgres/database.hpp"
#include "tests/support/heap.hpp"

namespace xf::test {
namespace {

constexpr std::string_view countless = "SELECT generate_series(1, 2000000000)";

postgres::copy_source pieces(std::vector<std::string> all) {
  return [all = std::move(all), given = std::size_t{0}]() mutable {
    return resolved(given < all.size() ? std::optional<bytes>(all[given++]) : std::nullopt);
  };
}

TEST_CASE_METHOD(database, "a million rows are streamed in flat memory, and the server waits for the reader") {
  const int total = sanitized ? 30'000 : 1'000'000;
  const auto memory = [] { return heap_in_use() + ::mallinfo2().hblkhd; };
  db.ping().get();
  const std::size_t before = memory();
  const auto rows = db.stream<int>("SELECT lpad(generate_series(1, $1)::text, $2, '0')", total, sanitized ? 1000 : 40);
  await_waiter("ClientWrite");
  std::size_t most = memory();
  int expected = 0;
  while (const std::optional<int> row = rows.next().get()) {
    if (*row != ++expected) FAIL("row " << expected << " is " << *row);
    if (expected % 10'000 == 0) most = std::max(most, memory());
  }
  CHECK(expected == total);
  CHECK(most < before + 2'000'000);
  CHECK(connections("idle") == 1);
  CHECK_FALSE(rows.next().get());
}

TEST_CASE_METHOD(database, "a stream gives its first rows, and then its failure") {
  const auto rows = db.stream<int>("SELECT 1 / (20000 - generate_series(1, 20000))");
  CHECK(rows.next().get() == 0);
  result<std::optional<int>> last = rows.next().result();
  while (last && *last) last = rows.next().result();
  CHECK(postgres::sqlstate(last.error()) == "22012");
  CHECK(postgres::sqlstate(failure_of(db.stream<int>("SELECT nonsense").next())) == "42703");
}

TEST_CASE_METHOD(database, "closing a stream, dropping it or cancelling its reader stops its query") {
  const int process = process_of(db);
  std::optional<postgres::stream<int>> rows = db.stream<int>(countless);
  CHECK(rows->next().get() == 1);
  SECTION("closed") {
    rows->close().get();
    CHECK(connections("idle") == 1);
    CHECK_FALSE(rows->next().get());
  }
  SECTION("dropped") { rows.reset(); }
  SECTION("cancelled") {
    const auto reader = start_job([&] {
      while (rows->next().get()) continue;
    });
    CHECK(cancel_and_wait(reader) == future_state::cancelled);
    CHECK(connections("idle") == 1);
  }
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a transaction refuses calls while its stream is open, and goes on when that is closed") {
  db.script("CREATE TABLE numbers (n int)").get();
  std::optional<postgres::stream<int>> escaped;
  db.transaction([&](const postgres::session& tx) {
      const auto rows = tx.stream<int>("SELECT generate_series(1, 30000)");
      CHECK(rows.next().get() == 1);
      CHECK(says(failure_of(tx.execute("SELECT 1")), "in the middle of a stream"));
      rows.close().get();
      tx.execute("INSERT INTO numbers VALUES (1)").get();
      escaped = tx.stream<int>("SELECT generate_series(1, 30000)");
    }).get();
  CHECK(count("numbers") == 1);
  result<std::optional<int>> last = escaped->next().result();
  while (last && *last) last = escaped->next().result();
  CHECK(says(last.error(), "closed before its end"));
}

TEST_CASE_METHOD(database, "COPY goes both ways, in pieces of any size") {
  db.script("CREATE TABLE lines (n int, line text)").get();
  const std::string large(8'000'000, 'x');
  CHECK(db.copy_in("COPY lines FROM STDIN (FORMAT csv)", pieces({"1,a\n2", "", ",b\n3," + large + "\n"})).get() == 3);
  const auto out = db.copy_out("COPY lines TO STDOUT (FORMAT csv)");
  std::vector<std::string> seen;
  while (const std::optional<bytes> line = out.next().get()) seen.push_back(line->text());
  CHECK((seen == std::vector<std::string>{"1,a\n", "2,b\n", "3," + large + "\n"}));
}

TEST_CASE_METHOD(database, "a COPY that fails or is cancelled copies nothing, and keeps the connection") {
  db.script("CREATE TABLE lines (n int)").get();
  const int process = process_of(db);
  constexpr std::string_view load = "COPY lines FROM STDIN";
  CHECK(postgres::sqlstate(failure_of(db.copy_in(load, pieces({"1\n", "x\n"})))) == "22P02");

  int calls = 0;
  const auto breaking = [&] {
    if (++calls == 2) throw std::out_of_range("mine");
    return resolved(std::optional<bytes>("1\n"));
  };
  CHECK_THROWS_AS(db.copy_in(load, breaking).get(), std::out_of_range);

  const channel<bytes> stalled(1);
  stalled.try_send("1\n");
  const auto waiting = db.copy_in(load, [&] { return stalled.receive(); });
  eventually([&] { return count("pg_stat_progress_copy") == 1; });
  CHECK(cancel_and_wait(waiting) == future_state::cancelled);
  const auto unending = db.copy_in(load, breaking);
  eventually([&] { return calls > 100; });
  CHECK(cancel_and_wait(unending) == future_state::cancelled);

  const auto out = db.copy_out("COPY (" + std::string(countless) + ") TO STDOUT");
  CHECK(out.next().get() == bytes("1\n"));
  out.close().get();
  CHECK(count("lines") == 0);
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a COPY through the wrong call is refused") {
  db.script("CREATE TABLE lines (n int)").get();
  CHECK(says(failure_of(db.execute("COPY lines FROM STDIN")), "copy_in"));
  CHECK(says(failure_of(db.batch({{"COPY lines TO STDOUT"}})), "copy_out"));
  CHECK(says(failure_of(db.copy_in("SELECT 1", pieces({}))), "no COPY"));
  db.ping().get();
}

TEST_CASE_METHOD(database, "a listener gets its channels' notifications, and is told when it may have missed some") {
  const std::string odd = "Odd\"; name";
  const auto heard = db.listen("plain", odd).get();
  const auto notify = [&](std::string_view channel, std::string_view payload) {
    admin.execute("SELECT pg_notify($1, $2)", channel, payload).get();
  };
  CHECK(cancel_and_wait(heard.next()) == future_state::cancelled);
  notify("other", "0");
  notify(odd, "1");
  const postgres::notification first = *heard.next().get();
  CHECK((first.channel == odd && first.payload == "1" && !first.missed));

  terminate(admin.one<int>("SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%'").get());
  CHECK(heard.next().get()->missed);
  notify("plain", "2");
  CHECK(heard.next().get()->payload == "2");

  heard.close().get();
  CHECK(db.all<std::string>("SELECT pg_listening_channels()").get().empty());
  CHECK(failure_of(db.listen(std::string(64, 'x'))).kind() == error_kind::argument);
}

TEST_CASE_METHOD(database, "a listener notices that its server has gone silent") {
  const postgres::pool hasty(server.target() + " application_name=hasty",
                             {.query_timeout = 200ms, .cancel_timeout = 20ms});
  const auto heard = hasty.listen("plain").get();
  const frozen backend(admin.one<int>("SELECT pid FROM pg_stat_activity WHERE application_name = 'hasty'").get());
  CHECK(heard.next().get()->missed);
}

}  // namespace
}  // namespace xf::test
