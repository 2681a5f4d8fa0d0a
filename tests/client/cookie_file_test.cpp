// A jar as a file.
#include <ctime>

#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

constexpr std::string_view title_of_a_jar = "# Netscape HTTP Cookie File\n\n";

std::string complaint_about_file(const cookie_jar& jar, std::string_view text) {
  try {
    jar.load(text);
  } catch (const exception& refusal) {
    return refusal.what();
  }
  return "loaded";
}

}  // namespace

TEST_CASE("a jar is written in Netscape's format, and read back with nothing changed") {
  const cookie_jar jar;
  jar.store("https://www.a.com/", "wide=1; Domain=a.com; Secure; HttpOnly");
  jar.store("http://a.com/x;v=1/page", "empty=");
  jar.store("http://[::1]:8080/", "six=a\tb");
  jar.store("http://a.com/", "gone=1; Max-Age=0");
  const std::string dated = "b.com\tFALSE\t/\tFALSE\t" + std::to_string(std::time(nullptr) + 86'400) + "\tdated\t1\n";
  jar.load(dated);
  CHECK(jar.to_text() == std::string(title_of_a_jar) +
                             "::1\tFALSE\t/\tFALSE\t0\tsix\ta\tb\n"
                             "#HttpOnly_.a.com\tTRUE\t/\tTRUE\t0\twide\t1\n"
                             "a.com\tFALSE\t/x;v=1\tFALSE\t0\tempty\t\n" +
                             dated);
  const cookie_jar copy;
  copy.load(jar.to_text());
  CHECK(copy.to_text() == jar.to_text());
  CHECK(copy.header_for("https://a.com/x;v=1/") == "empty=; wide=1");
  CHECK(copy.header_for("http://b.a.com/").empty());
}

TEST_CASE("a server cannot write the columns of a cookie file") {
  const cookie_jar jar;
  CHECK(jar.store("http://a.com/", "a=1; Path=/\tTRUE\t0\t__Host-id"));
  CHECK(jar.store("http://a.com/", "id\tforged=1"));
  CHECK(jar.to_text() == title_of_a_jar);
}

TEST_CASE("a cookie file loads the same however it was saved") {
  for (const char* text : {"\xEF\xBB\xBF# title\r\n\r\n.a.com\tTRUE\t/\tFALSE\t0\ta\t1\r\n",
                           "# title\r  A.com \ttrue\t/\tFalse\t\ta\t1 \t", ".a.com:8443\tTRUE\t\tFALSE\t-1\ta\t1\n",
                           ".a.com\tTRUE\t/\tFALSE\t0\ta\t0\n\xEF\xBB\xBF.a.com\tTRUE\t/\tFALSE\t0\ta\t1\n"
                           "a.com\tFALSE\t/\tFALSE\t1.5\told\t1\na.com\tFALSE\t/\tFALSE\t0\t\tno name\n"}) {
    const cookie_jar jar;
    jar.load(text);
    CHECK(jar.to_text() == std::string(title_of_a_jar) + ".a.com\tTRUE\t/\tFALSE\t0\ta\t1\n");
  }
}

TEST_CASE("a bad cookie file is named by its line, shows no value, and adds nothing") {
  const cookie_jar jar;
  const std::string good = "a.com\tFALSE\t/\tFALSE\t0\ta\t1\n";
  CHECK(complaint_about_file(jar, good + "a.com\tFALSE\t/\tFALSE\ta-long-secret-value\ta\n") ==
        "line 2: the expiry is not a time in seconds since 1970");
  CHECK_THAT(complaint_about_file(jar, good + "a.com\tFALSE\t/\tFALSE\t0\t__Host-a\t1"), EndsWith("domain or prefix"));
  CHECK_THAT(complaint_about_file(jar, "[{\"name\": \"a\"}]"), StartsWith("line 1: it is JSON"));
  CHECK(jar.to_text() == title_of_a_jar);
}

TEST_CASE("a jar keeps every site of a file, and servers add none past its limit") {
  std::string text;
  for (int count = 0; count < 1100; ++count) text += 's' + std::to_string(count) + ".com\tFALSE\t/\tFALSE\t0\ta\t1\n";
  const cookie_jar jar;
  jar.load(text);
  jar.store("http://s5.com", "a=2");
  CHECK(jar.header_for("http://s0.com") == "a=1");
  jar.store("http://new.com", "a=1");
  CHECK(std::ranges::count(jar.to_text(), '\n') == 1102);
  CHECK(jar.header_for("http://s1.com").empty());
}

}  // namespace xf::http::client_test
