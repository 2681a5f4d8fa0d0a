#include <cstdlib>
#include <iostream>

#include <xfuture/core/error.hpp>
#include <xfuture/core/log.hpp>

#include "tests/simulation/scenario.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::test {
namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

struct silent_log {
  silent_log() {
    set_log_sink([](const auto&...) {});
  }
  ~silent_log() { set_log_sink({}); }
};

// What a first run keeps, such as a certificate, is no leak.
void check_that_nothing_is_kept(std::uint64_t seed) {
  tally ignored;
  const allocation_counter again;
  run_scenario(seed, ignored);
  const std::ptrdiff_t kept = again.kept();
  REQUIRE(kept <= 0);
}

TEST_CASE_METHOD(silent_log, "whatever goes wrong, every future ends, nothing leaks and no body is cut in silence") {
  const std::uint64_t first = setting("XFUTURE_SEED", 1);
  const std::uint64_t count = setting("XFUTURE_CASES", sanitized ? 150 : 300);
  tally total;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    INFO("XFUTURE_SEED=" << seed);
    const allocation_counter allocations;
    run_scenario(seed, total);
    if (allocations.kept() > 0) check_that_nothing_is_kept(seed);
    if (total.fault != nullptr) FAIL(total.fault);
  }
  std::cout << count << " seeds: " << total.answered << " answered (" << total.answered_in_http2 << " in HTTP/2), "
            << total.refused << " refused (" << total.refused_for_memory << " for memory), " << total.failed
            << " failed (" << total.failed_for_memory << " for memory), " << total.cancelled << " cancelled, "
            << total.messages << " messages; servers at work: " << total.drained << " drained, " << total.cut_short
            << " cut short, " << total.destroyed << " destroyed\n";
  if (count < 300) return;
  CHECK(std::min({total.answered_in_http2, total.answered - total.answered_in_http2, total.refused, total.failed,
                  total.cancelled, total.messages}) > 10);
  CHECK(std::min({total.refused_for_memory, total.failed_for_memory, total.drained, total.cut_short, total.destroyed}) >
        0);
}

TEST_CASE_METHOD(silent_log, "the same holds with each allocation failing in turn", "[memory]") {
  const std::uint64_t first = setting("XFUTURE_SEED", 1);
  for (std::uint64_t seed = first; seed < first + setting("XFUTURE_CASES", sanitized ? 1 : 2); ++seed) {
    tally total;
    run_scenario(seed, total);
    std::size_t failing = 0;
    fail_each_allocation(
        [&] {
          try {
            run_scenario(seed, total);
          } catch (const exception& failure) {
            if (!failure.error().is(error_kind::memory)) throw;
          }
        },
        [&](bool /*met_failure*/) {
          INFO("XFUTURE_SEED=" << seed << ", allocation " << failing++);
          if (total.fault != nullptr) FAIL(total.fault);
        });
    CHECK(failing > 10);
  }
}

}  // namespace
}  // namespace xf::test
