#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <xfuture/core/detail/waiter.hpp>

namespace xf::detail {

/// An item travels in a node of its own, so that only pointers move under the channel's lock.
struct parcel : list_node<parcel>, pooled {
  virtual ~parcel() = default;
};

template <class T>
struct parcel_of final : parcel {
  static_assert(alignof(T) <= alignof(std::max_align_t), "a channel cannot hold an over-aligned value");

  explicit parcel_of(T&& contents) : item(std::move(contents)) {}

  T item;
};

/// Owns a parcel, or none.
class parcel_slot {
 public:
  parcel_slot() noexcept = default;
  explicit parcel_slot(parcel* owned) noexcept : held(owned) {}
  parcel_slot(const parcel_slot&) = delete;
  parcel_slot& operator=(const parcel_slot&) = delete;
  ~parcel_slot() { delete held; }

  template <class T>
  T&& item() const noexcept {
    return std::move(static_cast<parcel_of<T>*>(held)->item);
  }

  parcel* held = nullptr;
};

struct channel_waiter : waiter {
  parcel_slot slot;
};

/// Resolves with the parcel that it has when its wait ends: a receiver with what it got, and an offer with what it
/// could not hand over.
template <class T>
class parcel_waiter final : public bridged_waiter<std::optional<T>, channel_waiter> {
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

  /// Each of these moves a parcel out of `slot`, or into it, if that needs no wait.
  bool try_send(parcel_slot& slot) const noexcept;
  bool try_receive(parcel_slot& slot) const noexcept;

  xfuture<void> send(parcel_slot& slot) const;
  /// These two take over a waiter that was made with `new`.
  void wait_to_send(channel_waiter* sender, parcel_slot& slot) const;
  void wait_to_receive(channel_waiter* receiver) const;

  void close() const noexcept;

 private:
  counted<waiting_room> room_;
};

}  // namespace xf::detail
