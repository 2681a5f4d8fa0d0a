#include <chrono>
#include <iterator>
#include <string>

#include <xfuture/core/error.hpp>
#include <xfuture/http/detail/headers_access.hpp>
#include <xfuture/http/headers.hpp>

#include "http/src/message/ascii.hpp"
#include "http/src/message/date.hpp"
#include "http/src/message/pairs.hpp"
#include "http/src/message/percent.hpp"
#include "http/src/message/reason.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/target.hpp"
#include "tests/http/cuts.hpp"

namespace xf::http::testing {
namespace {

using namespace std::string_literals;
using detail::char_class;
using detail::headers_access;
namespace known = detail::known;

template <class Headers>
concept gives_views = requires(Headers fields) { std::forward<Headers>(fields).get("a"); } || requires(Headers fields) {
  std::forward<Headers>(fields).get_all("a");
} || requires(Headers fields) { std::forward<Headers>(fields).begin(); };
static_assert(gives_views<const headers&> && !gives_views<headers> && !gives_views<const headers>);
static_assert(std::forward_iterator<headers::iterator>);

template <class Reader>
std::string all_pairs(Reader reader) {
  std::string text;
  while (const auto pair = reader.next()) text.append("[").append(pair->name).append("|").append(pair->value) += "]";
  return text;
}

std::string date_at(std::int64_t second) {
  const detail::date_text text = detail::format_date(second);
  return std::string(text.view());
}

// Counts the places where a scan does not stop as the table says, for every byte in and after a block of 16.
template <char_class Kind>
int wrong_stops() {
  int wrong = 0;
  for (int code = 0; code < 256; ++code) {
    for (std::size_t offset = 0; offset < 35; ++offset) {
      std::string text(35, 'a');
      text[offset] = static_cast<char>(code);
      if (detail::span_of<Kind>(text) != (detail::is_in(Kind, text[offset]) ? text.size() : offset)) ++wrong;
    }
  }
  return wrong;
}

TEST_CASE("headers keep order and repeats, and match names in any letter case") {
  headers fields{{"Accept", " a, b\t"}, {"X-Empty", ""}, {"ACCEPT", "c:\td"}};
  CHECK(describe(fields) == "[Accept=a, b][X-Empty=][ACCEPT=c:\td]");
  CHECK(fields.get("accept") == "a, b");
  CHECK(fields.get("x-empty") == "");
  CHECK(fields.get_all("Accept") == std::vector<std::string_view>{"a, b", "c:\td"});
  for (const char* absent : {"", "Accep", "Accepts", "Accept: c", "X\rEmpty"}) CHECK_FALSE(fields.contains(absent));

  fields.set("accept", "e");
  fields.set("New", "f");
  CHECK(headers_access::wire(fields) == "X-Empty: \r\naccept: e\r\nNew: f\r\n");
  CHECK_FALSE(fields.erase("other"));
  for (const char* name : {"ACCEPT", "x-empty", "new"}) CHECK(fields.erase(name));
  CHECK(fields.empty());
  CHECK(fields.begin() == fields.end());
}

TEST_CASE("headers refuse text that would break out of its field, and say why") {
  struct bad_field {
    std::string name;
    std::string value;
    std::string cause;
  };
  const std::vector<bad_field> cases = {
      {"", "v", "the name is empty"},
      {"A B", "v", "the name holds a space after \"A\""},
      {"A:", "v", "the name holds a colon"},
      {"A\r\nB", "v", "the name holds a carriage return"},
      {"\xe9", "v", "the name holds the byte 0xe9"},
      {"A", "v\r\nB: w", "the value of A holds a carriage return"},
      {"A", "v\n", "the value of A holds a line feed"},
      {"A", "\0"s, "the value of A holds a NUL"},
      {"A", "\x7f", "the value of A holds the byte 0x7f"},
  };
  for (const auto& [name, value, cause] : cases) {
    for (const auto change : {&headers::add, &headers::set}) {
      CAPTURE(cause);
      headers fields{{"A", "kept"}};
      try {
        (fields.*change)(name, value);
        FAIL("nothing was thrown");
      } catch (const exception& thrown) {
        CHECK(thrown.error().kind() == error_kind::argument);
        CHECK(thrown.error().message().find(cause) != std::string_view::npos);
      }
      CHECK(describe(fields) == "[A=kept]");
    }
  }
}

TEST_CASE("headers can be changed with views of themselves") {
  const std::string value(100, 'v');
  headers fields{{"Date", value}};
  for (int count = 0; count < 40; ++count) fields.add(fields.begin()->name, fields.begin()->value);
  CHECK(fields.get_all("date") == std::vector<std::string_view>(41, value));
  fields.set(fields.begin()->name, fields.begin()->value.substr(98));
  CHECK(describe(fields) == "[Date=vv]");
  CHECK(fields.erase(fields.begin()->name));
  CHECK_FALSE(headers_access::has_any(fields, known::date));
}

TEST_CASE("headers know their special fields through copies, moves and changes") {
  headers fields{{"CONNECTION", "a"}, {"date", "b"}, {"Dates", "c"}, {"Content-Lengtz", "d"}};
  const headers copy = fields;
  fields.erase("Connection");
  CHECK(headers_access::has_any(copy, known::connection));
  CHECK(copy.get("connection") == "a");
  CHECK_FALSE(headers_access::has_any(fields, known::connection | known::content_length));

  headers moved;
  moved = std::move(fields);
  CHECK(headers_access::has_any(moved, known::date));
  CHECK_FALSE(headers_access::has_any(fields, known::date));
  headers_access::append(moved, {"Content-Type: text/plain\r\n", known::content_type});
  CHECK(moved.get("content-type") == "text/plain");
  CHECK(headers_access::has_any(moved, known::content_type));
}

TEST_CASE("a scan stops at the same byte wherever it stands in a block") {
  CHECK(wrong_stops<char_class::token>() == 0);
  CHECK(wrong_stops<char_class::text>() == 0);
  CHECK(wrong_stops<char_class::target>() == 0);
  CHECK(wrong_stops<char_class::host>() == 0);
}

TEST_CASE("token lists match whole elements in any letter case") {
  CHECK(detail::list_contains("keep-alive,, \tUpgrade ", "upgrade"));
  CHECK_FALSE(detail::list_contains("upgrades, no upgrade", "upgrade"));
  CHECK_FALSE(detail::equals_ignoring_case("[@", "{`"));
  CHECK(detail::lists_token({{"A", "x"}, {"a", "y, Z"}}, "A", "z"));
  CHECK_FALSE(detail::lists_token({{"A", "x"}, {"B", "z"}}, "A", "z"));
}

TEST_CASE("only a registered status has a reason phrase") {
  CHECK(detail::reason_phrase(431) == "Request Header Fields Too Large");
  CHECK(detail::reason_phrase(299).empty());
}

TEST_CASE("dates have the fixed form") {
  CHECK(date_at(784'111'777) == "Sun, 06 Nov 1994 08:49:37 GMT");
  CHECK(date_at(951'782'400) == "Tue, 29 Feb 2000 00:00:00 GMT");
  CHECK(date_at(-1) == "Thu, 01 Jan 1970 00:00:00 GMT");
  CHECK(date_at(INT64_MAX) == "Fri, 31 Dec 9999 23:59:59 GMT");
}

TEST_CASE("the current date is the system's") {
  const auto now = [] { return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()); };
  const std::int64_t earliest = now() - 1;  // the coarse clock may lag by a tick
  const std::string current(detail::current_date());
  std::int64_t second = now();
  while (second >= earliest && date_at(second) != current) --second;
  CHECK(second >= earliest);
}

TEST_CASE("a target splits into authority, path and query") {
  const std::vector<example> examples = {
      {"/", "|/|"},         {"/a/b?c=/d?e", "|/a/b|c=/d?e"}, {"//a/b?", "|//a/b|"}, {"/http://a/", "|/http://a/|"},
      {"*", "|*|"},         {"http://a:1/b?c", "a:1|/b|c"},  {"HTTPS://a", "a|/|"}, {"http://a?b/c", "a|/|b/c"},
      {"a:443", "a:443||"},
  };
  for (const auto& [target, expected] : examples) {
    const auto [authority, path, query] = detail::split_target(target);
    CHECK(std::string(authority).append("|").append(path).append("|").append(query) == expected);
  }
}

TEST_CASE("a path keeps its plus signs and refuses bad escapes") {
  CHECK(detail::decode_path("/a+b%20c%2f%C3%a9%2541") == "/a+b c/\xc3\xa9%41");
  for (const char* bad : {"/%", "/%4", "/%4g", "/%g4", "/%00", "/%-1", "/%%41"}) CHECK_FALSE(detail::decode_path(bad));
  CHECK(detail::path_needs_decoding("/a%41"));
  CHECK_FALSE(detail::path_needs_decoding("/a+b"));

  std::string in_place = "%41b%43";
  CHECK(detail::decode_path(in_place, in_place.data()) == 3U);
  CHECK(in_place.starts_with("AbC"));
}

TEST_CASE("a query decodes as in a browser") {
  const std::vector<example> examples = {
      {"", ""},       {"a", "a"},     {"a+b", "a b"},       {"%2B%2b", "++"}, {"100%", "100%"},
      {"%4+", "%4 "}, {"%%41", "%A"}, {"%zz%00", "%zz\0"s}, {"%2541", "%41"},
  };
  for (const auto& [encoded, plain] : examples) {
    CAPTURE(encoded);
    CHECK(detail::decode_query(encoded) == plain);
    CHECK(detail::query_decodes_to(encoded, plain));
    CHECK_FALSE(detail::query_decodes_to(encoded, plain + "x"));
    CHECK_FALSE(detail::query_decodes_to(encoded + "x", plain));
  }
}

TEST_CASE("a query gives its pairs in order") {
  CHECK(all_pairs(detail::query_reader("")).empty());
  CHECK(all_pairs(detail::query_reader("&a=1&&b&=2&c==;&a=%20&")) == "[a|1][b|][|2][c|=;][a|%20]");
  CHECK(detail::find_in_query("a=1&a%5B+%5D=x+y&a[+]=z", "a[ ]") == "x+y");
  CHECK(detail::find_in_query("flag", "flag") == "");
  CHECK_FALSE(detail::find_in_query("ab=1&A=2", "a"));
}

TEST_CASE("cookies come from every Cookie field, however untidy") {
  const headers fields{{"Cookie", "a=1;b = \"x y\" ;; flag; c=d=e;"},
                       {"Set-Cookie", "no=1"},
                       {"Cookie", ""},
                       {"cookie", "q=\"; a=2; e=\"\"; =v"}};
  CHECK(all_pairs(detail::cookie_reader(fields)) == "[a|1][b|x y][flag|][c|d=e][q|\"][a|2][e|][|v]");
  CHECK(detail::find_cookie(fields, "a") == "1");
  CHECK_FALSE(detail::find_cookie(fields, "A"));
  const headers none;
  CHECK_FALSE(detail::find_cookie(none, "a"));
}

}  // namespace
}  // namespace xf::http::testing
