#include <xfuture/core/detail/channel_parts.hpp>

#include "core/internal/monitor.hpp"

namespace xf::detail {
namespace {

class channel_core final : public monitor {
 public:
  explicit channel_core(std::size_t capacity) noexcept : capacity_(capacity) {}
  ~channel_core() override {
    while (const item_node* unread = items_.pop_front()) delete unread;
  }

  bool try_send(item_slot& slot) noexcept {
    const guard locked(*this);
    if (closed_) return false;
    channel_waiter* const receiver = receivers_.next();
    if (receiver == nullptr) return store(slot);
    std::swap(receiver->slot.held, slot.held);
    return complete(*receiver, future_state::resolved);
  }

  bool try_receive(item_slot& slot) noexcept {
    const guard locked(*this);
    return fetch(slot);
  }

  void wait_to_send(channel_waiter* sender) {
    join(senders_, std::unique_ptr<channel_waiter>(sender), "room in a channel");
  }
  void wait_to_receive(channel_waiter* receiver) {
    join(receivers_, std::unique_ptr<channel_waiter>(receiver), "an item from a channel");
  }

  void close() noexcept {
    const guard locked(*this);
    closed_ = true;
  }

 private:
  bool store(item_slot& from) noexcept {
    if (size_ == capacity_) return false;
    items_.push_back(*std::exchange(from.held, nullptr));
    ++size_;
    return true;
  }

  // An item that goes straight from a sender to a receiver needs no capacity.
  bool fetch(item_slot& into) noexcept {
    if (size_ != 0) {
      into.held = items_.pop_front();
      --size_;
      return true;
    }
    channel_waiter* const sender = senders_.next();
    if (sender == nullptr) return false;
    std::swap(into.held, sender->slot.held);
    return complete(*sender, future_state::resolved);
  }

  void serve() noexcept override {
    if (closed_) complete_all(senders_, future_state::closed);
    receivers_.serve([this](channel_waiter& first) {
      if (fetch(first.slot)) return complete(first, future_state::resolved);
      return closed_ && complete(first, future_state::closed);
    });
    senders_.serve(
        [this](channel_waiter& first) { return store(first.slot) && complete(first, future_state::resolved); });
  }

  void on_last_handle() noexcept override { closed_ = true; }

  const std::size_t capacity_;
  std::size_t size_ = 0;
  list<item_node> items_;
  wait_queue<channel_waiter> senders_;
  wait_queue<channel_waiter> receivers_;
  bool closed_ = false;
};

channel_core& as_channel(monitor& core) noexcept { return static_cast<channel_core&>(core); }

}  // namespace

channel_base::channel_base(std::size_t capacity) : core_(counted<monitor>::adopt(new channel_core(capacity))) {}

bool channel_base::try_send(item_slot& slot) const noexcept { return as_channel(*core_).try_send(slot); }
bool channel_base::try_receive(item_slot& slot) const noexcept { return as_channel(*core_).try_receive(slot); }
void channel_base::close() const noexcept { as_channel(*core_).close(); }

xfuture<void> channel_base::send(item_slot& slot) const {
  if (!budget_spent()) {
    xfuture<void> sent = resolved();  // first, so that a failed allocation sends nothing
    if (try_send(slot)) return sent;
  }
  auto* const sender = new bridged_waiter<void, channel_waiter>;
  xfuture<void> sent = sender->future();
  wait_to_send(sender, slot);
  return sent;
}

void channel_base::wait_to_send(channel_waiter* sender, item_slot& slot) const {
  std::swap(sender->slot.held, slot.held);
  as_channel(*core_).wait_to_send(sender);
}

void channel_base::wait_to_receive(channel_waiter* receiver) const { as_channel(*core_).wait_to_receive(receiver); }

}  // namespace xf::detail
