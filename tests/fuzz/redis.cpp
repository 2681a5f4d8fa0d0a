// The replies of Redis.
#include <map>
#include <vector>

#include <xfuture/redis/reply.hpp>

#include "redis/src/scanner.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace xf::fuzz {
namespace {

constexpr std::size_t no_whole_reply = 0;
constexpr std::size_t malformed_reply = SIZE_MAX;

std::size_t size_of_reply(std::string_view input, std::size_t piece_size) try {
  redis::detail::scanner scanner;
  std::size_t passed = 0;
  for (std::size_t arrived = 0; arrived < input.size() && !scanner.is_done();) {
    arrived = std::min(arrived + piece_size, input.size());
    passed += scanner.scan(exact_copy(input.substr(passed, arrived - passed)).view());
  }
  return scanner.is_done() ? passed : no_whole_reply;
} catch (const exception& refusal) {
  expect(refusal.error().is(error_kind::protocol));
  return malformed_reply;
}

// A reply that the scanner has passed may have another shape than the type, but is never malformed.
template <class T>
void convert_reply(std::string_view wire) try {
  redis::detail::decoder from(wire);
  from.take<T>();
  expect(from.take_whole().empty());
} catch (const exception& refusal) {
  expect(!refusal.error().is(error_kind::protocol));
}

}  // namespace

void redis_reply(std::string_view input) {
  expect_same_however_cut(input, [&](std::size_t piece_size) { return size_of_reply(input, piece_size); });
  const std::size_t size = size_of_reply(input, input.size() + 1);
  if (size == no_whole_reply || size == malformed_reply) return;
  const exact_copy wire(input.substr(0, size));
  convert_reply<std::optional<double>>(wire.view());
  convert_reply<std::vector<redis::reply>>(wire.view());
  convert_reply<std::map<std::string, std::optional<std::vector<bool>>>>(wire.view());
}

}  // namespace xf::fuzz
