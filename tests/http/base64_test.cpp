#include "http/internal/base64.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <set>

#include "http/internal/random.hpp"
#include "tests/support/catch.hpp"

namespace xf::http::test {
namespace {

TEST_CASE("base64 pads what it writes, and reads with or without the padding") {
  const auto [data, text] = GENERATE(table<std::string, std::string>(
      {{"", ""}, {"x", "eA=="}, {"xf", "eGY="}, {"xfu", "eGZ1"}, {std::string("\0\xfb\xff\0", 4), "APv/AA=="}}));
  CHECK(detail::to_base64(data) == text);
  CHECK(detail::from_base64(text) == data);
  CHECK(detail::from_base64(text.substr(0, text.find('='))) == data);
}

TEST_CASE("base64 with a stray character or an impossible length is refused") {
  CHECK_FALSE(detail::from_base64(GENERATE("e", "eGZ1e===", "eA==eA==", " eGY", "eGY\n", "APv_AA==")));
}

TEST_CASE("random digits use the whole alphabet, and do not repeat") {
  const std::string digits = detail::random_hex(2048);
  const std::set<char> used(digits.begin(), digits.end());
  CHECK(digits.size() == 4096);
  CHECK(std::string(used.begin(), used.end()) == "0123456789abcdef");
  CHECK(detail::random_name() != detail::random_name());
}

TEST_CASE("the child of a fork does not repeat its parent's random bytes") {
  using bits = std::array<std::uint64_t, 2>;
  static_cast<void>(detail::random_value<bits>());
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const pid_t child = ::fork();
  const auto own = detail::random_value<bits>();
  if (child == 0) ::_exit(::write(ends[1], &own, sizeof own) == sizeof own ? 0 : 1);
  ::close(ends[1]);
  bits of_child{};
  CHECK(::read(ends[0], &of_child, sizeof of_child) == sizeof of_child);
  ::close(ends[0]);
  CHECK(::waitpid(child, nullptr, 0) == child);
  CHECK(of_child != own);
}

}  // namespace
}  // namespace xf::http::test
