#include <xfuture/api/json.hpp>

#include <bit>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include <nlohmann/json.hpp>

#include "tests/api/samples.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sanitized.hpp"

// Here a disagreement fails a test, where the fuzzer would abort.
void xf::fuzz::expect(bool holds, std::source_location place) {
  if (!holds) FAIL("line " << place.line() << " of " << place.file_name() << " does not hold");
}

namespace typed_json {
namespace {

namespace api = xf::api;
namespace chrono = std::chrono;
using samples::sample;

struct line {
  api::text<1, 4> sku;
  api::between<int, 1, 1000> quantity;
};
struct basket {
  std::vector<line> lines;
  api::defaulted<api::between<int, 1, 100>> limit = 20;
  api::defaulted<std::string> currency = "EUR";
  api::defaulted<std::vector<int>> tags = std::vector{7};
};
struct period {
  int from;
  int to;
  void validate() const {
    if (to < from) throw api::invalid("/to", "must not be before from");
  }
};
struct change {
  std::optional<std::optional<int>> age;
};
struct chain {
  std::shared_ptr<chain> next;
};
struct airport {
  std::string text;

  static constexpr std::string_view text_format = "iata";
  static airport parse(std::string_view code) {
    if (code.size() != 3) throw xf::exception(xf::error_kind::argument, "", "it is not an airport");
    return {std::string(code)};
  }
};
struct nested_text {
  std::vector<int> numbers;
};
struct open_ended {
  nlohmann::json extra;
  api::raw_json raw;
};

}  // namespace
}  // namespace typed_json

template <>
struct xf::api::codec<typed_json::nested_text> {
  using wire = std::string;
  static typed_json::nested_text read(const std::string& json) { return {from_json<std::vector<int>>(json)}; }
  static std::string write(const typed_json::nested_text& value) { return to_json(value.numbers); }
};

namespace typed_json {
namespace {

/// The value written again, or else its faults.
template <class T>
std::string read(std::string_view json, const api::json_options& options = {}) {
  try {
    return api::to_json(api::from_json<T>(json, options));
  } catch (const api::invalid& refusal) {
    std::string all;
    for (const api::fault& each : refusal.faults()) all += each.pointer + ": " + each.detail + ";";
    return all;
  }
}

TEST_CASE("every fault of a value is listed with its pointer") {
  CHECK(read<basket>(R"({"lines":[{"sku":"","quantity":0},{"sku":5},7],"limit":null,"other":[1]})") ==
        "/lines/0/sku: must have from 1 to 4 characters;/lines/0/quantity: must be from 1 to 1000;"
        "/lines/1/sku: must be a string;/lines/1/quantity: is required;/lines/2: must be an object;"
        "/limit: must be an integer;");
  CHECK(read<std::map<std::string, bool>>(R"({"a/b~":1})") == "/a~1b~0: must be true or false;");
  CHECK(read<samples::colour>(R"("Red")") == ": must be one of: red, green, dark_blue;");
  CHECK(read<std::array<int, 2>>("[1,2,3]") == ": must have 2 items;");
  CHECK(read<std::set<int>>("[2,1,2]") == "/2: is repeated;");
  CHECK(read<line>(R"({"sku":"a","quantity":1,"x":0})", {.refuse_unknown_keys = true}) == "/x: is not known;");
}

TEST_CASE("a hash table refuses keys that crowd one bucket") {
  using numbers = std::unordered_set<std::size_t>;
  const auto multiples = [](std::size_t step, std::size_t count) {
    std::vector<std::size_t> all;
    for (std::size_t index = 0; index < count; ++index) all.push_back(index * step);
    return api::to_json(all);
  };
  const std::string refusal = ": has more than 256 keys whose hashes collide;";
  const std::size_t buckets = api::from_json<numbers>(multiples(1, 1000)).bucket_count();
  CHECK(read<numbers>(multiples(buckets, 1000)) == refusal);
  // These meet only when the last of them makes the table grow.
  numbers growing;
  while (growing.bucket_count() != buckets) growing.insert(growing.size());
  CHECK(read<numbers>(multiples(buckets, growing.size())) == refusal);

  struct same_hash {
    std::size_t operator()(const std::string& /*key*/) const { return 0; }
  };
  using table = std::unordered_map<std::string, bool, same_hash>;
  std::map<std::string, bool> sent;
  while (sent.size() < 256) sent.emplace(std::to_string(sent.size()), true);
  CHECK(api::from_json<table>(api::to_json(sent)).size() == 256);
  sent.insert({{"a", true}, {"b", true}});
  CHECK(read<table>(api::to_json(sent)) == refusal);
}

TEST_CASE("a field that is left out keeps its default, and one that is sent replaces it") {
  CHECK(read<basket>(R"({"lines":[]})") == R"({"lines":[],"limit":20,"currency":"EUR","tags":[7]})");
  CHECK(read<basket>(R"({"tags":[1],"currency":"","limit":1,"lines":[]})") ==
        R"({"lines":[],"limit":1,"currency":"","tags":[1]})");
  for (const char* json : {"{}", R"({"age":null})", R"({"age":3})"}) CHECK(read<change>(json) == json);
}

TEST_CASE("a repeated key is refused wherever it is") {
  CHECK(read<period>(R"({"from":1,"to":2,"t\u006f":3})") == "/to: is repeated;");
  CHECK(read<period>(R"({"from":1,"x":{"y":1,"y":1},"to":2,"x":3})") == "/x/y: is repeated;/x: is repeated;");
  CHECK(read<std::map<std::string, int>>(R"({"a":1,"b":1,"a":1})") == "/a: is repeated;");
}

TEST_CASE("no number is coerced, rounded or wrapped") {
  CHECK(read<std::vector<std::int8_t>>("[-128,127,2.0,1e2,120e-1,-0,0e99999999999999999999]") ==
        "[-128,127,2,100,12,0,0]");
  for (const char* json : {"128", "-129", "1e3", "18446744073709551617", "1e400"}) {
    CHECK(read<std::int8_t>(json) == ": must be from -128 to 127;");
  }
  for (const char* json : {"2.5", "1.0000000000000000001", "1e-400", "\"1\"", "true", "null"}) {
    CHECK(read<int>(json) == ": must be an integer;");
  }
  CHECK(read<std::int64_t>("-9223372036854775808") == "-9223372036854775808");
  CHECK(read<std::int64_t>("9223372036854775808").starts_with(": must be from"));
  CHECK(read<std::int64_t>("-9223372036854775809").starts_with(": must be from"));
  CHECK(read<std::uint64_t>("18446744073709551615") == "18446744073709551615");
  CHECK(read<std::uint64_t>("-1").starts_with(": must be from 0"));
  CHECK(read<double>("9007199254740993") == ": has more digits than can be kept;");
  CHECK(read<float>("16777217") == ": has more digits than can be kept;");
  CHECK(api::from_json<double>("123456789012345680000") == 1.2345678901234568e20);
  CHECK(read<float>("1e39") == ": is too large, or too near to zero;");
  CHECK(read<api::between<double, 0, 1>>("1.5") == ": must be from 0 to 1;");
}

TEST_CASE("a text's length is in characters") {
  CHECK(read<api::text<1, 4>>(R"("\ud83d\ude00ééé")") == "\"😀ééé\"");
  CHECK(read<api::text<2, 2>>("\"😀\"") == ": must have 2 characters;");
}

TEST_CASE("bounded values convert to plain ones, and refuse what is out of bounds") {
  const line one{"ab", 3};
  const std::string& sku = one.sku;
  const basket all{};
  const int limit = all.limit;
  CHECK((sku == "ab" && one.sku == "ab" && one.sku == sku && one.quantity * 2 == 6 && limit == 20));
  CHECK((all.currency == "EUR" && all.limit == 20 && all.tags->size() == 1 && all.currency == basket().currency));
  CHECK_THROWS_WITH((line{"abcde", 1}), "api::text: the string must have from 1 to 4 characters, and has 5");
  CHECK_THROWS_WITH((line{"a", 4294967297}), "api::between: 4294967297 is not from 1 to 1000");
}

TEST_CASE("times and dates are those of RFC 3339") {
  using in_ms = chrono::sys_time<chrono::milliseconds>;
  CHECK(api::from_json<in_ms>(R"("2001-09-09T01:46:40.5Z")").time_since_epoch().count() == 1'000'000'000'500);
  CHECK(read<in_ms>(R"("1970-01-01t00:29:59.010000+00:30")") == R"("1969-12-31T23:59:59.010Z")");
  CHECK(read<in_ms>(R"("2024-01-01T00:00:00.0001Z")") == ": has a finer fraction of a second than can be kept;");
  for (const char* json : {R"("2023-02-29T00:00:00Z")", R"("2024-01-01T24:00:00Z")", R"("2024-01-01T00:00:00")",
                           R"("2024-01-01T00:00:00.Z")", R"("2024-01-01")", "0"}) {
    CHECK(read<in_ms>(json).starts_with(": must be a time"));
  }
  using in_ns = chrono::sys_time<chrono::nanoseconds>;
  CHECK(read<in_ns>(R"("2300-01-01T00:00:00Z")") == ": is too far in the past or the future;");
  for (const in_ns edge : {in_ns::min(), in_ns::max()}) CHECK((api::from_json<in_ns>(api::to_json(edge)) == edge));
  CHECK(read<chrono::year_month_day>(R"("2024-02-29")") == R"("2024-02-29")");
}

TEST_CASE("a type's own rules run once its fields are sound") {
  CHECK(read<std::vector<period>>(R"([{"from":2,"to":1},{"from":2},{"from":1,"to":1}])") ==
        "/0/to: must not be before from;/1/to: is required;");
}

TEST_CASE("a codec gives a type another's form, and may itself read JSON") {
  CHECK(read<std::vector<nested_text>>(R"(["[1, 2]","[]"])") == R"(["[1,2]","[]"])");
  CHECK(read<std::vector<nested_text>>(R"(["[]","[true]"])") == "/1/0: must be an integer;");
}

TEST_CASE("a type that parses and prints itself is a string without a codec") {
  CHECK(read<std::vector<airport>>(R"(["OSL"])") == R"(["OSL"])");
  CHECK(read<std::vector<airport>>(R"(["OSL","Oslo"])") == "/1: must be a valid iata;");
  STATIC_REQUIRE(api::codec<airport>::format == "iata");
}

TEST_CASE("JSON of any form is kept as a tree or as its text") {
  CHECK(read<open_ended>(R"({"raw": [1e400, {"a" : "\n"}] ,"extra":{"b":[null,1.5]}})") ==
        R"({"extra":{"b":[null,1.5]},"raw":[1e400, {"a" : "\n"}]})");
  CHECK(read<open_ended>(R"({"raw":"x" ,"extra":[18446744073709551617]})") ==
        "/extra/0: has more digits than can be kept;");
  CHECK_THROWS_AS(api::to_json(api::raw_json{R"(1,"admin":true)"}), xf::exception);
}

TEST_CASE("what JSON cannot say is not written") {
  CHECK_THROWS_WITH(api::to_json(std::nan("")), "write JSON: a number is not finite");
  CHECK_THROWS_AS(api::to_json(static_cast<samples::colour>(9)), xf::exception);
  CHECK_THROWS_AS(api::to_json(chrono::sys_seconds::max()), xf::exception);
  const auto ring = std::make_shared<chain>();
  ring->next = ring;
  CHECK_THROWS_WITH(api::to_json(*ring), "write JSON: the value is nested more than 1024 deep, or holds itself");
  ring->next = nullptr;
  CHECK(api::to_json(std::string("a\xFF\xED\xA0\x80\x1F\"")) == "\"a\uFFFD\uFFFD\uFFFD\uFFFD\\u001f\\\"\"");
}

TEST_CASE("a malformed text has that one fault") {
  for (const char* json : {"", " ", "[1,]", "1 2", "1,2", "1],[2", "]", "[01]", "tru", "nulll", "\"a", "\"\\ud800\"",
                           "\"\\udc00\"", "\"\xFF\"", "{\"a\"}", "[\"a\":1]", "[true,{\"x\":-}]", "[[1]", "[1}"}) {
    CAPTURE(json);
    CHECK(read<std::vector<int>>(json).starts_with(": is not JSON"));
  }
}

TEST_CASE("depth, memory, the number of faults and their pointers are limited") {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(read<api::raw_json>(nested(128)) == nested(128));
  CHECK(read<api::raw_json>(nested(129)) == ": is nested more than 128 deep;");
  CHECK(read<int>(nested(100'000), {.max_depth = SIZE_MAX}) == ": is nested more than 1024 deep;");

  std::string many = "[";
  for (int count = 0; count < 5000; ++count) many += "{},";
  many.back() = ']';
  CHECK(read<std::vector<change>>(many, {.max_parsed = 10'000}) == ": would take more than 10000 bytes once parsed;");
  CHECK(std::ranges::count(read<std::vector<period>>(many), ';') == 100);
  CHECK(read<std::map<std::string, int>>("{\"" + std::string(100'000, 'k') + "\":null}").size() < 600);
}

class generator {
 public:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  std::string string(std::size_t length) {
    static constexpr std::array<std::string_view, 12> letters = {"a",    "Z",    " ", "\"", "\\", "\n",
                                                                 "\x01", "\x7F", "é", "€",  "😀", {"\0", 1}};
    std::string made;
    while (length-- > 0) made += letters[below(2) == 0 ? 0 : below(letters.size())];
    return made;
  }

  template <class Real, class Bits>
  Real real() {
    const auto made = std::bit_cast<Real>(static_cast<Bits>(random_()));
    return std::isfinite(made) && below(2) == 0 ? made : static_cast<Real>(integer()) / 8;
  }

  std::int64_t integer() { return static_cast<std::int64_t>(random_()) >> below(64); }

  sample value(int depth) {
    sample made{.id = integer()};
    if (below(2) == 0) made.small = static_cast<std::uint8_t>(below(256));
    if (below(2) == 0) made.real = real<double, std::uint64_t>();
    if (below(2) == 0) made.flag = below(2) == 0;
    if (below(2) == 0) made.note = string(below(40));
    if (below(2) == 0) made.code = string(1 + below(3));
    if (below(2) == 0) made.shade = static_cast<samples::colour>(below(3));
    if (below(2) == 0) made.at.emplace(chrono::nanoseconds(integer()));
    if (below(2) == 0) made.weights = {{string(3), real<float, std::uint32_t>()}, {string(1), 0.1F}};
    if (below(2) == 0) made.either = random_();
    if (below(3) == 0) made.either = string(2);
    if (depth > 0) made.children.emplace();
    for (std::uint64_t count = depth > 0 ? below(3) : 0; count > 0; --count) made.children->push_back(value(depth - 1));
    return made;
  }

  std::string mutated(std::string json) {
    static constexpr std::array<std::string_view, 24> pieces = {
        "",  "",  "{", "}", "[",  "]",    ",",  ":",       "\"",      "\\",        "0",    "9",
        "-", ".", "e", " ", "\f", "\xC3", "[]", "\\ud83d", "\\udc00", "\"id\":1,", "null", {"\0", 1}};
    for (std::uint64_t count = 1 + below(2); count > 0; --count) {
      const std::size_t at = below(json.size() + 1);
      json.replace(at, below(3), pieces[below(pieces.size())]);
    }
    return json;
  }

 private:
  std::mt19937_64 random_{16};
};

TEST_CASE("each kind of field is written as it was read") {
  const std::string json = R"({"id":-1,"small":255,"real":0.1,"flag":true,"note":"a\n","code":"é","shade":"dark_blue",)"
                           R"("at":"2030-01-31T12:00:00.000001Z","weights":{"a":1.5},"either":7,"children":[]})";
  CHECK(read<sample>(json) == json);
  xf::fuzz::typed_json(R"({"id":1,"children":[{"id":2e0,"either":"x","children":[{"id":3,"weights":{"":1e-3}}]}]})");
}

TEST_CASE("generated values come back as they were written") {
  generator make;
  for (int round = 0; round < (xf::test::sanitized ? 200 : 2000); ++round) {
    const sample value = make.value(2);
    const std::string json = api::to_json(value);
    CAPTURE(json);
    REQUIRE((api::from_json<sample>(json) == value));
  }
}

TEST_CASE("the reader and nlohmann/json agree on texts that are slightly broken") {
  const char* const asked = std::getenv("XFUTURE_CASES");
  const int rounds = asked != nullptr ? std::stoi(asked) : (xf::test::sanitized ? 200 : 2000);
  generator make;
  for (int round = 0; round < rounds; ++round) {
    const std::string json = make.mutated(api::to_json(make.value(round % 4 == 0 ? 1 : 0)));
    CAPTURE(json);
    xf::fuzz::typed_json(json);
  }
  SUCCEED();
}

}  // namespace
}  // namespace typed_json
