#include <xfuture/core/semaphore.hpp>

#include <string>

#include "core/src/sync/waiting_room.hpp"

namespace xf {
namespace detail {

class semaphore_room final : public waiting_room {
 public:
  explicit semaphore_room(std::size_t places) noexcept : all_(places), free_(places) {}

  bool can_ever_give(std::size_t places) const noexcept { return places != 0 && places <= all_; }

  error refusal(std::size_t places) const {
    return {error_kind::range, "acquire " + std::to_string(places) + " places of a semaphore",
            "the count must be from 1 to " + std::to_string(all_)};
  }

  permit try_take(std::size_t places) noexcept {
    const visit locked(*this);
    if (!line_.empty() || places > free_) return {};
    free_ -= places;
    return {counted<waiting_room>(this), places};
  }

  void wait_for(std::size_t places, xpromise<permit> promise) {
    join(line_, std::make_unique<request>(*this, places, std::move(promise)), all_ == 1 ? "a mutex" : "a semaphore");
  }

  void give_back(std::size_t places) noexcept {
    const visit locked(*this);
    free_ += places;
  }

 private:
  struct request final : bridged_waiter<permit> {
    request(waiting_room& asked, std::size_t count, xpromise<permit> promise)
        : bridged_waiter(std::move(promise)), room(&asked), places(count) {}

    void report(future_state ending) noexcept override {
      ending == future_state::resolved ? out_.resolve(permit(std::move(room), places)) : out_.cancel();
    }

    counted<waiting_room> room;
    std::size_t places;
  };

  void serve(list<waiter>& served) noexcept override {
    while (auto* first = static_cast<request*>(line_.front())) {
      if (first->places > free_) return;
      free_ -= first->places;
      dismiss(*first, future_state::resolved, served);
    }
  }

  // Each request is a handle, so there are none.
  void abandon() noexcept override {}

  const std::size_t all_;
  std::size_t free_;
  list<waiter> line_;
};

}  // namespace detail

namespace {

detail::semaphore_room& as_semaphore(detail::waiting_room& room) noexcept {
  return static_cast<detail::semaphore_room&>(room);
}

}  // namespace

void permit::release() noexcept {
  if (const auto room = std::move(room_)) as_semaphore(*room).give_back(places_);
}

semaphore::semaphore(std::size_t places) {
  if (places == 0) throw exception(error_kind::argument, "make a semaphore", "it needs at least one place");
  room_ = detail::counted<detail::waiting_room>::adopt(new detail::semaphore_room(places));
}

xfuture<permit> semaphore::acquire(std::size_t places) const {
  detail::semaphore_room& room = as_semaphore(*room_);
  if (!room.can_ever_give(places)) return failed<permit>(room.refusal(places));
  if (!detail::budget_spent()) {
    if (permit taken = room.try_take(places)) return resolved(std::move(taken));
  }
  auto ends = make_promise<permit>();
  room.wait_for(places, std::move(ends.promise));
  return std::move(ends.future);
}

permit semaphore::try_acquire(std::size_t places) const {
  detail::semaphore_room& room = as_semaphore(*room_);
  if (!room.can_ever_give(places)) throw exception(room.refusal(places));
  return room.try_take(places);
}

}  // namespace xf
