#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include "tests/postgres/database.hpp"

namespace xf::test {
namespace {

struct order {
  std::int64_t id;
  std::string sku;
  std::optional<int> quantity;
  bool operator==(const order&) const = default;
};

enum class mood : std::uint8_t { sad, happy };

struct point {
  std::string text;
  bool operator==(const point&) const = default;
};

struct short_name {
  using value_type = std::string;
  explicit short_name(std::string given) : value(std::move(given)) {
    if (value.size() > 3) throw std::length_error("too long");
  }
  operator const std::string&() const { return value; }
  std::string value;
};

}  // namespace
}  // namespace xf::test

template <>
struct xf::postgres::codec<xf::test::point> {
  static std::string write(const test::point& value) { return '(' + value.text + ')'; }
  static test::point read(std::string_view text) { return {std::string(text.substr(1, text.size() - 2))}; }
};

namespace xf::test {
namespace {

template <class T>
bool comes_back(const postgres::pool& db, const std::string& type, const T& value) {
  return db.one<T>("SELECT $1::" + type, value).get() == value;
}

TEST_CASE_METHOD(database, "rows fill a struct by name, and a value or a tuple by position") {
  db.script("CREATE TABLE orders (quantity int, extra text, sku text, id bigserial)").get();
  CHECK(db.execute("INSERT INTO orders (sku, quantity) VALUES ($1, $2), ($3, $4)", "a", 2, "b", std::nullopt).get() ==
        2);
  CHECK(db.all<order>("SELECT * FROM orders ORDER BY id").get() == std::vector<order>{{1, "a", 2}, {2, "b", {}}});
  CHECK(db.find<order>("SELECT * FROM orders WHERE id = $1", 2).get() == order{2, "b", {}});
  CHECK_FALSE(db.find<order>("SELECT * FROM orders WHERE id = $1", 3).get());
  CHECK(db.one<std::int64_t>("SELECT count(*) FROM orders").get() == 2);
  CHECK(db.one<std::tuple<int, std::string>>("SELECT 7, 'x'").get() == std::tuple<int, std::string>(7, "x"));
  CHECK(db.execute("SELECT * FROM orders").get() == 2);
  CHECK(db.execute("").get() == 0);
}

TEST_CASE_METHOD(database, "a row that does not fit its type is an error that names the column") {
  CHECK(
      says(failure_of(db.all<order>("SELECT 1 AS id, 1 AS quantity WHERE false")), R"("sku": the result has no such)"));
  CHECK(says(failure_of(db.all<order>("SELECT 1 AS id, NULL AS sku, 1 AS quantity")), R"("sku": it is NULL)"));
  CHECK(says(failure_of(db.all<order>("SELECT 1 id, 2 id, '' sku, 1 quantity")), R"("id": the result has several)"));
  CHECK(says(failure_of(db.one<int>("SELECT 2147483648 AS big")), R"("big": it does not fit)"));
  CHECK(says(failure_of(db.one<int>("SELECT 1.5 AS half")), R"("half": it is not an integer)"));
  CHECK(says(failure_of(db.one<std::uint8_t>("SELECT -1 AS below")), "below"));
  CHECK(says(failure_of(db.one<double>("SELECT 0.1::numeric AS price")), R"("price": a numeric may lose digits)"));
  CHECK(says(failure_of(db.one<postgres::numeric>("SELECT 12.5::money")), "not a number"));
  CHECK(postgres::numeric::parse("-12.50e400").text == "-12.50e400");
  for (const char* bad : {"", "1,5", "1e", "nan(x)", "-"}) CHECK_THROWS_AS(postgres::numeric::parse(bad), exception);
  CHECK(says(failure_of(db.one<short_name>("SELECT 'long' AS name")), R"("name": too long)"));
  CHECK(says(failure_of(db.one<std::vector<std::string>>("SELECT '{{a},{b}}'::text[]")), "dimensions"));
  CHECK(says(failure_of(db.one<std::chrono::microseconds>("SELECT interval '1 month'")), "no fixed length"));
  CHECK(says(failure_of(db.one<std::chrono::sys_days>("SELECT timestamp '2020-01-01 10:00'")), "finer"));
  CHECK(says(failure_of(db.one<std::chrono::system_clock::time_point>("SELECT date '9999-01-01'")), "does not fit"));
  CHECK(says(failure_of(db.one<int>("SELECT 1, 2")), "2 columns"));
  CHECK(failure_of(db.one<int>("SELECT 1 WHERE false")).kind() == error_kind::not_found);
  CHECK(failure_of(db.find<int>("VALUES (1), (2)")).kind() == error_kind::range);
}

TEST_CASE_METHOD(database, "each type comes back as it was sent") {
  const std::string awkward = R"(it's "a", {b} \ NULL; é --)";
  db.script("CREATE TYPE mood AS ENUM ('sad', 'happy')").get();
  CHECK((comes_back(db, "bool", true) && comes_back(db, "bool", false)));
  CHECK(comes_back(db, "int8", std::numeric_limits<std::int64_t>::min()));
  CHECK(comes_back(db, "numeric", std::numeric_limits<std::uint64_t>::max()));
  for (const double each : {0.1, -1e300, 5e-324, -HUGE_VAL}) CHECK(comes_back(db, "float8", each));
  CHECK(std::isnan(db.one<double>("SELECT $1::float8", -std::nan("")).get()));
  CHECK(comes_back(db, "float4", 0.1F));
  CHECK((comes_back(db, "text", awkward) && comes_back(db, "text", std::string())));
  CHECK(comes_back(db, "text", std::string(5'000'000, 'x')));
  CHECK((comes_back(db, "bytea", bytes(std::string("\0\xff\\x41", 6))) && comes_back(db, "bytea", bytes())));
  CHECK(comes_back(db, "numeric", postgres::numeric{"-123456789012345678901234567890.12345678901234567890"}));
  for (const std::string& each : {std::string("NaN"), std::string("-Infinity"), std::string(400, '9')}) {
    CHECK(comes_back(db, "numeric", postgres::numeric{each}));
  }
  CHECK(db.one<std::vector<point>>("SELECT '{(1,1),(0,0);(2,2),(0,0)}'::box[]").get().size() == 2);
  CHECK(comes_back(db, "uuid", postgres::uuid::parse("A0EEBC99-9c0b-4ef8-bb6d-6bb9bd380a11")));
  CHECK(comes_back(db, "jsonb", nlohmann::json{{"a", {1, awkward}}}));
  CHECK(comes_back(db, "mood", mood::happy));
  CHECK(comes_back(db, "point", point{"1,2"}));
  CHECK(comes_back(db, "int", std::optional<int>()));
  CHECK(db.one<short_name>("SELECT $1::text", short_name("abc")).get().value == "abc");
  CHECK(comes_back(db, "text[]", std::vector<std::optional<std::string>>{awkward, "", "NULL", std::nullopt, "{"}));
  CHECK(comes_back(db, "text[]", std::vector<std::vector<std::string>>{{awkward, "}"}, {"", "d"}}));
  CHECK(comes_back(db, "bytea[]", std::vector<bytes>{std::string("\0\"", 2)}));
  CHECK(comes_back(db, "text[]", std::vector<std::optional<std::string>>{}));
  CHECK(db.one<std::vector<std::string>>("SELECT '[0:1]={a,b}'::text[]").get() == std::vector<std::string>{"a", "b"});
  CHECK_THROWS_AS(postgres::uuid::parse("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1g"), exception);
}

TEST_CASE_METHOD(database, "times keep their meaning whatever the server's styles and zone") {
  using namespace std::chrono;
  using instant = sys_time<microseconds>;
  const postgres::pool odd(server.target() + " options='-c DateStyle=German -c IntervalStyle=iso_8601 " +
                           "-c TimeZone=America/St_Johns'");
  const instant moment = sys_days(2024y / 2 / 29) + 13h + 5min + 7s + 120us;
  CHECK(odd.one<instant>("SELECT timestamptz '2024-02-29 14:05:07.00012+01'").get() == moment);
  for (const instant each : {moment, instant(-1us), instant(sys_days(year(-43) / 3 / 15)), instant::max()}) {
    CHECK((comes_back(odd, "timestamptz", each) && comes_back(odd, "timestamp", each)));
  }
  CHECK(comes_back(odd, "date", sys_days(1969y / 12 / 31)));
  for (const microseconds each : {0us, -1us, microseconds(1000h + 5ms)}) CHECK(comes_back(odd, "interval", each));
  CHECK(comes_back<microseconds>(odd, "time", 13h + 1s));
  CHECK(odd.one<microseconds>("SELECT interval '-2 days +1 hour'").get() == -47h);
  CHECK(odd.one<microseconds>("SELECT interval '1 day'").get() == 24h);
}

TEST_CASE_METHOD(database, "a value that cannot be sent is refused, and nothing is sent") {
  db.script("CREATE TABLE notes (note text)").get();
  const error refusal = failure_of(db.execute("INSERT INTO notes VALUES ($1), ($2)", "a", std::string("b\0c", 3)));
  CHECK((refusal.kind() == error_kind::argument && says(refusal, "parameter $2: text cannot contain a NUL")));
  CHECK(postgres::sqlstate(refusal) == postgres::sqlstate(failure_of(db.execute("SELECT $1::text", "\xff"))));
  CHECK(says(failure_of(db.execute(std::string("INSERT INTO notes VALUES ('a')\0 x", 33))), "NUL"));
  CHECK(postgres::sqlstate(failure_of(db.execute("INSERT INTO notes VALUES ('a'); SELECT 1"))) == "42601");
  CHECK(count("notes") == 0);
}

TEST_CASE_METHOD(database, "an error carries its SQLSTATE and its constraint, and not the row") {
  db.script("CREATE TABLE users (name text CONSTRAINT one_name UNIQUE); INSERT INTO users VALUES ('private')").get();
  const int process = process_of(db);
  const error clash = failure_of(db.execute("INSERT INTO users VALUES ($1)", "private"));
  const error wrapped(error_kind::internal, "sign up", "", clash);
  CHECK(postgres::sqlstate(wrapped) == "23505");
  CHECK(postgres::constraint(wrapped) == "one_name");
  CHECK_FALSE((says(clash, "private") || postgres::outcome_unknown(clash)));

  const error missing = failure_of(db.execute("SELECT * FROM nowhere"));
  CHECK((postgres::sqlstate(missing) == "42P01" && postgres::constraint(missing).empty() && says(missing, "nowhere")));
  CHECK(postgres::sqlstate(error::closed()).empty());
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a batch gives each statement's result, and takes effect whole or not at all") {
  const auto results = db.batch({{"CREATE TABLE numbers (n int UNIQUE INITIALLY DEFERRED)"},
                                 {"INSERT INTO numbers VALUES ($1), ($2)", 1, 2},
                                 {"SELECT n FROM numbers ORDER BY n"}})
                           .get();
  REQUIRE(results.size() == 3);
  CHECK(results[1].count() == 2);
  CHECK(results[2].all<int>() == std::vector{1, 2});

  const int process = process_of(db);
  CHECK(says(failure_of(db.batch({{"DELETE FROM numbers"}, {"SELECT 1 / $1", 0}, {"SELECT 1"}})), "statement 2 of"));
  CHECK(postgres::sqlstate(failure_of(db.batch({{"INSERT INTO numbers VALUES (1)"}, {"SELECT 1"}}))) == "23505");
  CHECK(count("numbers") == 2);
  CHECK(process_of(db) == process);
}

TEST_CASE_METHOD(database, "a batch that is larger than the socket's buffers each way does not jam") {
  const std::string filler(4000, 'x');
  std::vector<postgres::statement> many;
  for (int index = 0; index < 4000; ++index) many.emplace_back("SELECT $1::int, $2::text", index, filler);
  const auto results = db.batch(many).get();
  REQUIRE(results.size() == 4000);
  CHECK(results.back().one<std::tuple<int, std::string>>() == std::tuple(3999, filler));

  many[1] = {"SELECT 1 / 0"};
  CHECK(postgres::sqlstate(failure_of(db.batch(many))) == "22012");
  CHECK(connections("idle") == 1);
}

TEST_CASE_METHOD(database, "rows past max_result_size stop their query") {
  const postgres::pool small(server.target(),
                             {.max_connections = 1, .cancel_timeout = 1min, .max_result_size = 10'000});
  const int process = process_of(small);
  CHECK(says(failure_of(small.all<int>("SELECT generate_series(1, 2000000000)")), "max_result_size"));
  CHECK(process_of(small) == process);
}

}  // namespace
}  // namespace xf::test
