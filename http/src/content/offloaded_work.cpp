#include "http/src/content/offloaded_work.hpp"

#include <new>

#include "core/internal/wait_link.hpp"

namespace xf::http::detail {
namespace {

thread_local xf::detail::list<offloaded_work> saves_at_the_disk;
thread_local std::uint32_t steps_of_saves = 0;

}  // namespace

offloaded_work::offloaded_work() noexcept : future_(xf::detail::this_thread.task->own_state()) { set_reading(false); }

offloaded_work::~offloaded_work() { set_reading(true); }

void offloaded_work::set_reading(bool reading) noexcept {
  ++steps_of_saves;
  unlink();
  if (!reading) saves_at_the_disk.push_back(*this);
}

bool offloaded_work::holds_up(const any_future& awaited) noexcept {
  if (saves_at_the_disk.empty() || awaited.done()) return false;
  const auto is_a_save = [](const xf::detail::state_base& candidate) {
    for (const offloaded_work& each : saves_at_the_disk) {
      if (&each.future_ == &candidate) return true;
    }
    return false;
  };
  try {
    return !xf::detail::find_route(*xf::detail::access::state_of(awaited), is_a_save).empty();
  } catch (const std::bad_alloc&) {
    return false;
  }
}

std::uint32_t offloaded_work::steps() noexcept { return steps_of_saves; }

}  // namespace xf::http::detail
