#include "net/src/stream_waiters.hpp"

namespace xf::net::detail {

void stream_waiters::update() noexcept {
  sends.serve([](stream_waiter& first) { return first.advance(); });
  receives.serve([this](stream_waiter& first) {
    // An earlier wait for bytes sees them before a later receive takes them.
    return check_conditions_before(first.number) || first.advance();
  });
  check_conditions_before(added_);
  if (!sends.empty() || !conditions.empty()) core_.notify_when_sent();
}

bool stream_waiters::check_conditions_before(std::uint64_t number) noexcept {
  bool has_reported = false;
  conditions.serve_each([&](stream_waiter& each) {
    if (each.number < number && each.advance()) has_reported = true;
  });
  return has_reported;
}

}  // namespace xf::net::detail
