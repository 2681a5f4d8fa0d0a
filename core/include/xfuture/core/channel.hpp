#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <xfuture/core/detail/channel_parts.hpp>

namespace xf {

/// A bounded queue between any number of senders and receivers, each served in the order of their calls. `T` may be
/// move-only. A copyable handle for any thread, which needs no loop. When the last handle goes, the channel closes.
/// An operation takes effect whether or not its future is kept: a dropped `send` still sends an item, and a dropped
/// `receive` skips one. So a loop that waits for several things with `xf::any` keeps its pending `receive` for the next
/// round.
template <class T>
class channel {
 public:
  /// Holds up to `capacity` items. With 0, a sender waits until a receiver takes its item.
  explicit channel(std::size_t capacity) : base_(capacity) {}

  /// Resolves once the channel has taken `item`. If it ends `cancelled`, or `closed` because the channel was closed
  /// first, no receiver ever sees the item, and it is destroyed.
  xfuture<void> send(T item) const {
    detail::item_slot slot = wrap(std::move(item));
    return base_.send(slot);
  }

  /// A `send` that resolves with nothing once the channel has taken `item`, and with the item itself if a cancellation
  /// or `close()` comes first.
  xfuture<std::optional<T>> offer(T item) const {
    auto ends = make_promise<std::optional<T>>();
    detail::item_slot slot = wrap(std::move(item));
    if (!detail::budget_spent() && base_.try_send(slot)) {
      ends.promise.resolve(std::nullopt);
    } else {
      base_.wait_to_send(new detail::item_waiter<T>(std::move(ends.promise)), slot);
    }
    return std::move(ends.future);
  }

  /// Resolves with the oldest item, or with nothing once the channel is closed and empty. If it ends `cancelled` it has
  /// taken no item. Dropping the future does not give up its turn: cancel it.
  xfuture<std::optional<T>> receive() const {
    auto ends = make_promise<std::optional<T>>();  // first, so that a failed allocation loses no item
    detail::item_slot slot;
    if (!detail::budget_spent() && base_.try_receive(slot)) {
      ends.promise.resolve(std::optional<T>(std::in_place, slot.item<T>()));
    } else {
      base_.wait_to_receive(new detail::item_waiter<T>(std::move(ends.promise)));
    }
    return std::move(ends.future);
  }

  /// Returns false, and destroys `item`, if the channel is full or closed.
  bool try_send(T item) const {
    detail::item_slot slot = wrap(std::move(item));
    return base_.try_send(slot);
  }

  /// The oldest item, if there is one now.
  std::optional<T> try_receive() const {
    detail::item_slot slot;
    if (!base_.try_receive(slot)) return std::nullopt;
    return std::optional<T>(std::in_place, slot.item<T>());
  }

  /// Turns away the senders that wait, and later ones. Receivers still get what the channel has taken.
  void close() const noexcept { base_.close(); }

 private:
  static detail::item_slot wrap(T&& item) { return detail::item_slot(new detail::item_node_of<T>(std::move(item))); }

  detail::channel_base base_;
};

}  // namespace xf
