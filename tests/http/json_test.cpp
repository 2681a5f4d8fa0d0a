// What read_json accepts: media types, and values that a cast would change.
#include <map>
#include <set>

// Before the library's header, as a program may have it.
// clang-format off
#include "tests/http/json_models.hpp"
// clang-format on

#include <xfuture/http.hpp>
#include <xfuture/http/json.hpp>

#include "tests/support/catch.hpp"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace json_types {

using nlohmann::json;

enum class colour : std::uint8_t { red, green, blue };
NLOHMANN_JSON_SERIALIZE_ENUM(colour, {{colour::red, "red"}, {colour::green, "green"}, {colour::blue, "blue"}})
enum class level : std::uint8_t { low, high };

struct order {
  std::vector<line> lines;
  std::map<std::string, std::optional<short>> extras;
  std::set<int> codes;
  std::pair<int, std::int64_t> span;
  std::array<float, 2> point{};
  std::set<colour> colours;
  colour wrapping = colour::red;
  level urgency = level::low;
  double weight = 2.5;
  int parent = -1;
  unsigned boxes = 1;
  bool is_gift = true;
  json other;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(order, lines, extras, codes, span, point, colours, wrapping, urgency,
                                                weight, parent, boxes, is_gift, other)

// NOLINTBEGIN(readability-identifier-naming): the macro makes the keys of these names
class sealed {
  int count = 0;
  colour shade = colour::green;
  NLOHMANN_DEFINE_TYPE_INTRUSIVE(sealed, count, shade)
};
// NOLINTEND(readability-identifier-naming)

// It has no to_json, and its keys are not its fields' names.
struct review {
  std::string title;
  int stars = 0;
  std::optional<std::uint16_t> port;
  std::vector<line> lines;
  std::chrono::seconds patience{};
  double latitude = 0;
};
void from_json(const json& in, review& out) {
  in.at("Stars").get_to(out.stars);
  out.port = in.value("Port", out.port);
  out.lines = in.value("Lines", out.lines);
  out.patience = std::chrono::seconds(in.value("Patience", 0));
  out.latitude = in.value("Latitude", 60.0);
  if (out.stars < 1 || out.stars > 5 || out.latitude < 50 || out.latitude > 200) throw xf::http::error(422);
}

// Each field differs from what was sent because its own code says so.
struct tidied {
  std::string name;
  int limit, cents, nearest, mode, red, blue, serial;
  colour state;
};
void from_json(const json& in, tidied& out) {
  out = {.name = in.at("name").get<std::string>().substr(0, 3),
         .limit = std::min(in.at("limit").get<int>(), 100),
         .cents = static_cast<int>(in.at("price").get<double>() * 100),
         .nearest = static_cast<int>(std::lround(in.at("nearest").get<double>())),
         .mode = in.at("mode").get<bool>() ? 1 : 0,
         .red = in.at("rgb").get<int>() >> 16,
         .blue = in.at("rgb").get<int>() % 256};
}
void to_json(json& out, const tidied& in) {
  out = {{"name", in.name}, {"limit", in.limit}, {"serial", in.serial}, {"state", in.state}};
}

struct rating {
  double stars;
};
void from_json(const json& in, rating& out) {
  if (in.get_to(out.stars) > 5) throw xf::http::error(422);
}

struct rated {
  std::map<std::string, rating> ratings;
  int votes;
};
void from_json(const json& in, rated& out) {
  in.at("ratings").get_to(out.ratings);
  in.at("votes").get_to(out.votes);
}

struct stamped {
  static inline int made = 0;
  int serial = ++made;
  int count = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(stamped, serial, count)

// It casts as nlohmann's own reader does where an optimiser has inlined that.
template <class T>
struct unwatched {
  T value;
  friend auto operator<=>(const unwatched&, const unwatched&) = default;
  friend void to_json(json& out, const unwatched& in) { out = in.value; }
  friend void from_json(const json& in, unwatched& out) {
    if (in.is_boolean()) out.value = in == true;
    if (in.is_number_integer()) out.value = static_cast<T>(std::stoll(in.dump()));
    if (in.is_number_float()) out.value = static_cast<T>(in.get_ref<const double&>());
    if (!in.is_boolean() && !in.is_number()) in.get_to(out.value);
  }
};

struct either {
  bool is_whole = false;
};
void from_json(const json& in, either& out) {
  try {
    out.is_whole = in.get<int>() != 0;
  } catch (const json::exception&) {
    out.is_whole = in.get<double>() == 0;
  }
}

struct copied {};
void from_json(const json& in, copied& /*out*/) { static_cast<void>(in.value("inner", json()).get<line>()); }

struct counted {
  static inline int conversions = 0;
  int count = 0;
};
void from_json(const json& in, counted& out) {
  ++counted::conversions;
  in.at(0).get_to(out.count);
}

}  // namespace json_types

namespace {

using namespace json_types;
using xf::result;
using xf::http::headers;
using xf::http::read_json;
using xf::http::request;
using xf::http::status_of;

const std::string range = "the number is out of its field's range";
const std::string fraction = "the number is not an integer that its field can hold";
const std::string boolean = "type must be number, but is boolean";
const std::string precision = "the number is too large, too small or too precise for its field";
const std::string unknown = "the value is not one of those that its field can have";

/// "read", or what a 400 says of the place and the fault, or another status.
template <class T>
std::string outcome(const std::string& text, headers fields = {}) {
  request asked("POST", "/", std::move(fields), text);
  const result<T> read = read_json<T>(asked).result();
  if (read) return "read";
  if (status_of(read.error()) != 400) return std::to_string(status_of(read.error()));
  return std::string(read.error().message().substr(sizeof("the JSON does not have the expected form:")));
}

template <class T>
void check_limits() {
  using limits = std::numeric_limits<T>;
  for (const T fitting : {limits::min(), limits::max(), T{0}, T{100}}) {
    request asked("POST", "/", {}, std::to_string(fitting));
    CHECK(read_json<T>(asked).get() == fitting);
  }
  if constexpr (sizeof(T) < 8) {
    CHECK(outcome<T>(std::to_string(std::int64_t{limits::max()} + 1)) == range);
    CHECK(outcome<T>(std::to_string(std::int64_t{limits::min()} - 1)) == range);
    CHECK(outcome<T>("18446744073709551615") == range);
    CHECK(outcome<T>("-9223372036854775808") == range);
  }
  for (const char* text : {"2.5", "-0.5", "300.5", "-1e300", "1e300", "18446744073709551616", "-9223372036854775809",
                           "1e-400", "2.0000000000000000001", "0.99999999999999999999", "200000000000000000001e-20"}) {
    CHECK(outcome<T>(text) == fraction);
  }
  for (const char* text : {"true", "false"}) CHECK(outcome<T>(text) == boolean);
  for (const char* text : {"2.0", "1e2", "-0.0", "0.12E+3", "1200e-2", "0e-400", "2.00000000000000000000"})
    CHECK(outcome<T>(text) == "read");
}

TEST_CASE("an integer takes its whole range and nothing else") {
  check_limits<std::int8_t>();
  check_limits<std::uint8_t>();
  check_limits<short>();
  check_limits<int>();
  check_limits<unsigned>();
  check_limits<std::int64_t>();
  check_limits<std::uint64_t>();
  CHECK(outcome<std::int64_t>("9223372036854775808") == range);
  CHECK(outcome<std::uint64_t>("-1") == range);
  CHECK(outcome<int>("3e9") == range);
  CHECK(outcome<unsigned>("3e9") == "read");
}

TEST_CASE("a float takes the nearest to a fraction, but no integer that it would round") {
  for (const char* text : {"0.1", "-1234.5678", "16777216", "3e38", "12345000000"})
    CHECK(outcome<float>(text) == "read");
  for (const char* text : {"1e39", "-1e300", "1e-60", "16777217"}) CHECK(outcome<float>(text) == precision);
  for (const char* text : {"1e300", "16777217", "1234567890123456800"}) CHECK(outcome<double>(text) == "read");
  CHECK(outcome<double>("9007199254740993") == precision);
  CHECK(outcome<double>("1e-400") == precision);
  CHECK(outcome<double>("2.0000000000000000001") == "read");
  CHECK(outcome<std::int64_t>("9007199254740993.0") == fraction);
  CHECK(outcome<float>("true") == boolean);
}

TEST_CASE("a value that its field would change is a 400 that names the place") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"lines":[{"count":1,"cents":1},{"count":4294967297,"cents":1}]})", "at /lines/1/count: " + range},
      {R"({"lines":[{"count":2.5,"cents":2}]})", "at /lines/0/count: " + fraction},
      {R"({"lines":[{"count":-1,"cents":1},{"count":true,"cents":1}],"is_gift":true})",
       "at /lines/1/count: " + boolean},
      {R"({"lines":[{"count":-1,"cents":-1}]})", "at /lines/0/cents: " + range},
      {R"({"lines":[{"count":4294967295,"cents":4294967295}]})", "at /lines/0/count: " + range},
      {R"({"boxes":-1})", "at /boxes: " + range},
      {R"({"boxes":1e300,"weight":1e300})", "at /boxes: " + fraction},
      {R"({"boxes":1e300,"weight":""})", "at /weight: type must be number, but is string"},
      {R"({"extras":{"a":null,"b":256,"c/d":65536}})", "at /extras/c~1d: " + range},
      {R"({"codes":[4294967297,0,1]})", "at /codes/0: " + range},
      {R"({"codes":[61,4294967297]})", "at /codes/1: " + range},
      {R"({"codes":[1,61,4294967297]})", "at /codes/2: " + range},
      {R"({"codes":[1,true]})", "at /codes/1: " + boolean},
      {R"({"span":[4294967297,4294967297]})", "at /span/0: " + range},
      {R"({"span":[1,2,3]})", "at /span: the array has too many elements"},
      {R"({"point":[1,2,3]})", "at /point: the array has too many elements"},
      {R"({"point":[0.1,1e60]})", "at /point/1: " + precision},
      {R"({"lines":[[]]})", "at /lines/0: type must be object, but is array"},
      {R"({"lines":[{"count":1,"cents":1},null]})", "at /lines/1: type must be object, but is null"},
      {"[]", "type must be object, but is array"},
      {R"({"span":[1]})", "at /span: the array has too few elements"},
      {R"({"parent":2.0,"boxes":2.0000000000000000001})", "at /boxes: " + fraction},
      {R"({"urgency":257})", "at /urgency: " + range},
      {R"({"wrapping":"purple"})", "at /wrapping: " + unknown},
      {R"({"wrapping":{}})", "at /wrapping: " + unknown},
      {R"({"colours":["blue","red",null]})", "at /colours/2: " + unknown}};
  for (const auto& [text, expected] : cases) CHECK(outcome<order>(text) == expected);

  CHECK(outcome<std::vector<std::optional<int>>>("[null,1,2.5]") == "at /2: " + fraction);
  CHECK(outcome<std::map<int, unsigned>>("[[2,1],[-1,-1]]") == "at /1/1: " + range);
  CHECK(outcome<std::set<std::int64_t>>("[1,61,4294967297,4294967298,4294967357]") == "read");
  CHECK(outcome<colour>("7") == unknown);
  CHECK(outcome<sealed>(R"({"count":1,"shade":"red"})") == "read");
  CHECK(outcome<sealed>(R"({"count":true,"shade":"red"})") == "at /count: " + boolean);
  CHECK(outcome<sealed>(R"({"count":1,"shade":"Red"})") == "at /shade: " + unknown);
  CHECK(outcome<stamped>(R"({"count":256})") == "read");
  CHECK(outcome<stamped>(R"({"count":4294967297})") == "at /count: " + range);
}

TEST_CASE("values that fit are read exactly, whatever else the document holds") {
  const json sent = json::parse(R"({
    "lines": [{"count": 256, "cents": 0}, {"count": -1, "cents": 4294967295}, {"count": 2, "cents": 61}],
    "extras": {"a": null, "b": -300}, "codes": [1, 44, 300], "span": [1, 4294967297], "point": [2.5, -1000.25],
    "colours": ["red", "blue"], "wrapping": "green", "urgency": 1, "weight": 1e300, "parent": 93, "boxes": 0,
    "is_gift": false, "other": [2.0, 300.0, true, 4294967297]})");
  json with_more = sent;
  with_more.update(json::parse(R"({"x": [true, 2.5, 4294967297, 1e300], "codes": [300, 1, 44, 1],
                                   "colours": ["blue", "red", "blue"]})"));
  request asked("POST", "/", {}, with_more.dump());
  CHECK(json(read_json<order>(asked).get()).dump() == sent.dump());
}

TEST_CASE("a struct with only a from_json is checked too, around its own checks") {
  CHECK(outcome<review>(R"({"Stars":2,"Port":8080,"Latitude":150.5,"x":2.5})") == "read");
  CHECK(outcome<review>(R"({"Stars":6})") == "422");
  CHECK(outcome<review>(R"({"Stars":4294967297})") == "at /Stars: " + range);
  CHECK(outcome<review>(R"({"Stars":2.5,"Latitude":150.5})") == "at /Stars: " + fraction);
  CHECK(outcome<review>(R"({"Stars":true})") == "at /Stars: " + boolean);
  CHECK(outcome<review>(R"({"Stars":1,"Port":65616})") == "at /Port: " + range);
  CHECK(outcome<review>(R"({"Stars":1,"Patience":0.5})") == "at /Patience: " + fraction);
  CHECK(outcome<std::vector<std::optional<review>>>(R"([null,{"Stars":1,"Lines":[{"count":1,"cents":-1}]}])") ==
        "at /1/Lines/0/cents: " + range);
}

TEST_CASE("what a from_json changes or ignores on purpose is not refused") {
  const json one = {{"name", "longer"}, {"limit", 356},    {"price", 1.5},  {"nearest", 1.75},
                    {"mode", true},     {"rgb", 0x336699}, {"serial", 256}, {"state", "blue"}};
  CHECK(outcome<tidied>(one.dump()) == "read");
  CHECK(outcome<std::vector<tidied>>(json(300, one).dump()) == "read");
}

TEST_CASE("many values in a map that check themselves do not hide a loss beside them") {
  json wide = {{"votes", 2}};
  json many;
  for (int count = 0; count < 300; ++count) {
    wide["ratings"][std::to_string(count)] = 2.5;
    many[std::to_string(count)] = {{"ratings", {{"taste", 2.5}}}, {"votes", 2}};
  }
  CHECK(outcome<rated>(wide.dump()) == "read");
  CHECK(outcome<std::map<std::string, rated>>(many.dump()) == "read");
  wide["votes"] = many["99"]["votes"] = 2.5;
  CHECK(outcome<rated>(wide.dump()) == "at /votes: " + fraction);
  CHECK(outcome<std::map<std::string, rated>>(many.dump()) == "at /99/votes: " + fraction);
}

TEST_CASE("the place is named in a large document") {
  std::string text = "[";
  for (int count = 0; count < 25'000; ++count) text += "1000000000,";
  CHECK(outcome<std::vector<int>>(text + "4294967297,1]") == "at /25000: " + range);
}

TEST_CASE("a conversion is checked whatever its class hides, and wherever it was compiled") {
  CHECK(outcome<opaque>(R"({"count":1})") == "read");
  CHECK(outcome<opaque>(R"({"count":4294967297})") == "at /count: " + range);
  CHECK(outcome<copied>(R"({"inner":{"count":1,"cents":-1}})") == "at /inner/cents: " + range);
  CHECK(outcome<copied>(R"({"inner":{"count":1e-400,"cents":1}})") == "at /inner/count: " + fraction);
  CHECK(outcome<far_lines>(R"([{"count":1,"cents":1}])") == "read");
  CHECK(outcome<far_lines>(R"([{"count":1,"cents":-1}])") == "at /0/cents: " + range);
#ifndef __OPTIMIZE__
  CHECK(outcome<far_opaque>(R"({"count":65537})") == "at /count: " + range);
#endif
}

TEST_CASE("a cast that nobody saw is found by what its type writes") {
  using whole = std::vector<unwatched<int>>;
  CHECK(outcome<whole>("[256,0,-1,2.0]") == "read");
  CHECK(outcome<whole>("[1,4294967297]") == "at /1: " + range);
  CHECK(outcome<whole>("[4294967295]") == "at /0: " + range);
  CHECK(outcome<whole>("[2,2.5]") == "at /1: " + fraction);
  CHECK(outcome<whole>("[1e-400]") == "at /0: " + fraction);
  CHECK(outcome<whole>("[1,true]") == "at /1: " + boolean);
  CHECK(outcome<unwatched<unsigned>>("-1") == range);
  CHECK(outcome<std::set<unwatched<int>>>("[256,0,-3]") == "read");
  CHECK(outcome<std::set<unwatched<int>>>("[4294967297,0]") == "at /0: " + range);
  CHECK(outcome<std::vector<unwatched<float>>>("[0.1,3,16777217]") == "at /2: " + precision);
  CHECK(outcome<unwatched<float>>("1e60") == precision);
}

TEST_CASE("a from_json runs once for a good document, and may try one type after another") {
  request asked("POST", "/", {}, "[2,2.5]");
  const auto read = read_json<std::vector<either>>(asked).get();
  CHECK((read[0].is_whole && !read[1].is_whole));
  counted::conversions = 0;
  CHECK(outcome<counted>("[300,2.5]") == "read");
  CHECK(counted::conversions == 1);
  CHECK(outcome<counted>("null") == "type must be array, but is null");
}

TEST_CASE("outside read_json, nlohmann's conversions are as they always were") {
  CHECK(json(4294967297).get<int>() == 1);
  CHECK(json(2.5).get<long>() == 2);
  CHECK(json(true).get<int>() == 1);
  CHECK_THROWS_WITH(json(true).get<double>(), "[json.exception.type_error.302] " + boolean);
  CHECK_THROWS_AS(json(1).get<std::string>(), json::type_error);
}

TEST_CASE("the last of two equal keys counts, and an unknown key is ignored") {
  request asked("POST", "/", {}, R"({"count":[[1]],"cents":2,"count":3,"other":2.5})");
  CHECK(read_json<line>(asked).get().count == 3);
}

TEST_CASE("JSON needs its media type, or none from a client that is no web page") {
  for (const char* type : {"application/json", "Application/JSON ; charset=utf-8", "application/merge-patch+json"}) {
    CHECK(outcome<json>("1", {{"Content-Type", type}, {"Origin", "https://a.test"}}) == "read");
  }
  for (const char* type : {"text/plain", "text/plain; application/json", "application/x-www-form-urlencoded", "",
                           "application/jsonp", "application/a,text/plain+json", "json"}) {
    CHECK(outcome<json>("1", {{"Content-Type", type}}) == "415");
  }
  CHECK(outcome<json>("1", {{"Content-Type", "application/json"}, {"Content-Type", "text/plain"}}) == "415");
  CHECK(outcome<json>("1") == "read");
  CHECK(outcome<json>("1", {{"Origin", "null"}}) == "415");
}

}  // namespace
