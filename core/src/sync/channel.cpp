#include <xfuture/core/detail/channel_parts.hpp>

#include "core/src/sync/waiting_room.hpp"

namespace xf::detail {
namespace {

class channel_room final : public waiting_room {
 public:
  explicit channel_room(std::size_t capacity) noexcept : capacity_(capacity) {}
  ~channel_room() override {
    while (const parcel* unread = parcels_.pop_front()) delete unread;
  }

  bool try_send(parcel_slot& slot) noexcept {
    const visit locked(*this);
    if (!has_room()) return false;
    store(slot);
    return true;
  }

  bool try_receive(parcel_slot& slot) noexcept {
    visit locked(*this);
    if (size_ == 0 && !senders.empty()) accept_first_sender(locked.served);
    if (size_ == 0) return false;
    fetch(slot);
    return true;
  }

  void close() noexcept {
    const visit locked(*this);
    closed_ = true;
  }

  list<waiter> senders;
  list<waiter> receivers;

 private:
  static parcel_slot& slot_of(waiter& each) noexcept { return static_cast<channel_waiter&>(each).slot; }

  // A parcel for a receiver that waits only passes through, so it needs no capacity.
  bool has_room() const noexcept { return !closed_ && (size_ < capacity_ || !receivers.empty()); }

  void store(parcel_slot& from) noexcept {
    parcels_.push_back(*std::exchange(from.held, nullptr));
    ++size_;
  }

  void fetch(parcel_slot& into) noexcept {
    into.held = parcels_.pop_front();
    --size_;
  }

  void accept_first_sender(list<waiter>& served) noexcept {
    store(slot_of(*senders.front()));
    dismiss(*senders.front(), future_state::resolved, served);
  }

  void serve(list<waiter>& served) noexcept override {
    for (;;) {
      if (size_ != 0 && !receivers.empty()) {
        fetch(slot_of(*receivers.front()));
        dismiss(*receivers.front(), future_state::resolved, served);
      } else if (!senders.empty() && has_room()) {
        accept_first_sender(served);
      } else {
        break;
      }
    }
    if (!closed_) return;
    dismiss_all(senders, future_state::closed, served);
    dismiss_all(receivers, future_state::closed, served);
  }

  void abandon() noexcept override { close(); }

  const std::size_t capacity_;
  std::size_t size_ = 0;
  list<parcel> parcels_;
  bool closed_ = false;
};

channel_room& as_channel(waiting_room& room) noexcept { return static_cast<channel_room&>(room); }

}  // namespace

channel_base::channel_base(std::size_t capacity) : room_(counted<waiting_room>::adopt(new channel_room(capacity))) {}

bool channel_base::try_send(parcel_slot& slot) const noexcept { return as_channel(*room_).try_send(slot); }
bool channel_base::try_receive(parcel_slot& slot) const noexcept { return as_channel(*room_).try_receive(slot); }
void channel_base::close() const noexcept { as_channel(*room_).close(); }

xfuture<void> channel_base::send(parcel_slot& slot) const {
  if (!budget_spent()) {
    xfuture<void> sent = resolved();  // first, so that a failed allocation sends nothing
    if (try_send(slot)) return sent;
  }
  auto ends = make_promise<void>();
  wait_to_send(new bridged_waiter<void, channel_waiter>(std::move(ends.promise)), slot);
  return std::move(ends.future);
}

void channel_base::wait_to_send(channel_waiter* sender, parcel_slot& slot) const {
  std::swap(sender->slot.held, slot.held);
  room_->join(as_channel(*room_).senders, std::unique_ptr<waiter>(sender), "room in a channel");
}

void channel_base::wait_to_receive(channel_waiter* receiver) const {
  room_->join(as_channel(*room_).receivers, std::unique_ptr<waiter>(receiver), "an item from a channel");
}

}  // namespace xf::detail
