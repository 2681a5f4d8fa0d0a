#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <xfuture/core/detail/waiter.hpp>

namespace xf::detail {

/// An item travels in a node of its own, so that only pointers move under the channel's lock.
struct item_node : list_node<item_node>, pooled {
  virtual ~item_node() = default;
};

template <class T>
struct item_node_of final : item_node {
  static_assert(alignof(T) <= alignof(std::max_align_t), "a channel cannot hold an over-aligned value");

  explicit item_node_of(T&& contents) : item(std::move(contents)) {}

  T item;
};

/// Owns an item, or none.
class item_slot {
 public:
  item_slot() noexcept = default;
  explicit item_slot(item_node* owned) noexcept : held(owned) {}
  item_slot(const item_slot&) = delete;
  item_slot& operator=(const item_slot&) = delete;
  ~item_slot() { delete held; }

  template <class T>
  T&& item() const noexcept {
    return std::move(static_cast<item_node_of<T>*>(held)->item);
  }

  item_node* held = nullptr;
};

struct channel_waiter : monitor_waiter {
  item_slot slot;
};

/// Resolves with the item that it has when its wait ends: a receiver with what it got, and an offer with what it
/// could not hand over.
template <class T>
class item_waiter final : public bridged_waiter<std::optional<T>, channel_waiter> {
 public:
  using bridged_waiter<std::optional<T>, channel_waiter>::bridged_waiter;

  void report(future_state ending) noexcept override {
    if (this->slot.held != nullptr) {
      this->out_.resolve(std::in_place, this->slot.template item<T>());
    } else {
      ending == future_state::cancelled ? this->out_.cancel() : this->out_.resolve(std::nullopt);
    }
  }
};

/// The part of `xf::channel` that does not depend on the item's type.
class channel_base {
 public:
  explicit channel_base(std::size_t capacity);
  // Never moved from, so that no handle is ever empty.
  channel_base(const channel_base&) noexcept = default;
  channel_base& operator=(const channel_base&) noexcept = default;
  ~channel_base() = default;

  /// Each of these moves an item out of `slot`, or into it, if that needs no wait.
  bool try_send(item_slot& slot) const noexcept;
  bool try_receive(item_slot& slot) const noexcept;

  xfuture<void> send(item_slot& slot) const;
  /// These two take over a waiter that was made with `new`.
  void wait_to_send(channel_waiter* sender, item_slot& slot) const;
  void wait_to_receive(channel_waiter* receiver) const;

  void close() const noexcept;

 private:
  counted<monitor> core_;
};

}  // namespace xf::detail
