#include <xfuture/core/test_loop.hpp>

#include "core/internal/loop_core.hpp"

namespace xf {

test_loop::test_loop(const test_loop_options& options)
    : loop(new detail::loop_core(options.loop, {.has_virtual_time = true, .is_strict = options.strict})) {}

void test_loop::advance(clock::duration time) {
  const clock::time_point end = clock::after(time);
  detail::loop_core& core = *detail::access::core_of<loop_handle>(*this);
  while (clock::now() < end) core.step(end);
  // What falls due at the very end has its turn too.
  while (core.step(end) || core.has_queued_work()) {
  }
}

}  // namespace xf
