#include "http/internal/offloaded_work.hpp"

#include <new>

#include "core/internal/wait_link.hpp"

namespace xf::http::detail {
namespace {

thread_local xf::detail::list<offloaded_work> work_under_way;
thread_local std::uint32_t steps_of_work = 0;

}  // namespace

offloaded_work::offloaded_work() noexcept : future_(xf::detail::this_thread.task->own_state()) { set_reading(false); }

offloaded_work::~offloaded_work() { set_reading(true); }

void offloaded_work::set_reading(bool reading) noexcept {
  ++steps_of_work;
  unlink();
  if (!reading) work_under_way.push_back(*this);
}

bool offloaded_work::holds_up(const any_future& awaited) noexcept {
  if (work_under_way.empty() || awaited.done()) return false;
  const auto is_such_work = [](const xf::detail::state_base& candidate) {
    for (const offloaded_work& each : work_under_way) {
      if (&each.future_ == &candidate) return true;
    }
    return false;
  };
  try {
    xf::detail::state_base& first = *xf::detail::access::state_of(awaited);
    return is_such_work(first) || !xf::detail::find_route(first, is_such_work).empty();
  } catch (const std::bad_alloc&) {
    return false;
  }
}

std::uint32_t offloaded_work::steps() noexcept { return steps_of_work; }

}  // namespace xf::http::detail
