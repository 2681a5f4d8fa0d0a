#include <xfuture/core/semaphore.hpp>

#include <string>

#include "core/internal/monitor.hpp"

namespace xf {
namespace detail {

class semaphore_core final : public monitor {
 public:
  explicit semaphore_core(std::size_t places) noexcept : all_(places), free_(places) {}

  bool can_ever_give(std::size_t places) const noexcept { return places != 0 && places <= all_; }

  error refusal(std::size_t places) const {
    return {error_kind::range, "acquire " + std::to_string(places) + " places of a semaphore",
            "the count must be from 1 to " + std::to_string(all_)};
  }

  permit try_take(std::size_t places) noexcept {
    const guard locked(*this);
    if (!waiters_.empty() || places > free_) return {};
    free_ -= places;
    return {counted<monitor>(this), places};
  }

  xfuture<permit> wait_for(std::size_t places) {
    return wait_in(waiters_, all_ == 1 ? "a mutex" : "a semaphore", *this, places);
  }

  void give_back(std::size_t places) noexcept {
    const guard locked(*this);
    free_ += places;
  }

 private:
  struct acquire_wait final : bridged_waiter<permit> {
    acquire_wait(monitor& asked, std::size_t count) : core(&asked), places(count) {}

    void report(future_state ending) noexcept override {
      ending == future_state::resolved ? out_.resolve(permit(std::move(core), places)) : out_.cancel();
    }

    counted<monitor> core;
    std::size_t places;
  };

  void serve() noexcept override {
    waiters_.serve([this](acquire_wait& first) {
      if (first.places > free_) return false;
      free_ -= first.places;
      return complete(first, future_state::resolved);
    });
  }

  // Each waiter is a handle, so there are none.
  void on_last_handle() noexcept override {}

  const std::size_t all_;
  std::size_t free_;
  wait_queue<acquire_wait> waiters_;
};

}  // namespace detail

namespace {

detail::semaphore_core& as_semaphore(detail::monitor& core) noexcept {
  return static_cast<detail::semaphore_core&>(core);
}

}  // namespace

void permit::release() noexcept {
  if (const auto core = std::move(core_)) as_semaphore(*core).give_back(places_);
}

semaphore::semaphore(std::size_t places) {
  if (places == 0) throw exception(error_kind::argument, "make a semaphore", "it needs at least one place");
  core_ = detail::counted<detail::monitor>::adopt(new detail::semaphore_core(places));
}

xfuture<permit> semaphore::acquire(std::size_t places) const {
  detail::semaphore_core& core = as_semaphore(*core_);
  if (!core.can_ever_give(places)) return failed<permit>(core.refusal(places));
  if (!detail::budget_spent()) {
    if (permit taken = core.try_take(places)) return resolved(std::move(taken));
  }
  return core.wait_for(places);
}

permit semaphore::try_acquire(std::size_t places) const {
  detail::semaphore_core& core = as_semaphore(*core_);
  if (!core.can_ever_give(places)) throw exception(core.refusal(places));
  return core.try_take(places);
}

}  // namespace xf
