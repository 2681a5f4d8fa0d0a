#pragma once

#include <atomic>
#include <cstdint>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/detail/spin_lock.hpp>

namespace xf::detail {

struct graph_access;
struct hook_run;
struct parent_link;

/// A callback for a cancellation, in its owner's storage.
struct cancel_hook : list_node<cancel_hook> {
  explicit cancel_hook(void (*callback)(cancel_hook&) noexcept) noexcept : call(callback) {}

  void (*call)(cancel_hook&) noexcept;
  hook_run* running = nullptr;
};

/// A one-shot cancellation and its hooks. Every future's state is one, so its token costs nothing until it is used.
/// The count here keeps only the memory alive, and never a future's value.
class cancel_node : public pooled {
 public:
  cancel_node() noexcept = default;
  cancel_node(const cancel_node&) = delete;
  cancel_node& operator=(const cancel_node&) = delete;
  virtual ~cancel_node() = default;

  void pin() noexcept { pins_.fetch_add(1, std::memory_order_relaxed); }
  void unpin() noexcept {
    if (drop_pin()) destroy();
  }

  bool cancel_requested() const noexcept { return cancel_requested_.load(std::memory_order_acquire); }
  /// True for the first call. Deep inside other callbacks, this node's run before the outermost call returns.
  bool request_cancel() noexcept;
  /// Like `request_cancel`, but no callback is still waiting to start when it returns.
  void request_cancel_now() noexcept;

  /// Runs the hook at once if the cancellation came earlier. Its owner holds a pin until it has removed it.
  /// A hook with no such owner also runs when the node dies uncancelled, so that it can free itself.
  void add_hook(cancel_hook& hook) noexcept;
  /// Waits for the hook if another thread is running it.
  void remove_hook(cancel_hook& hook) noexcept;

  /// Makes a cancellation of `parent` reach this node. At most once, before the node is shared.
  void follow(cancel_node& parent);

 protected:
  bool pinned_once() const noexcept { return pins_.load(std::memory_order_acquire) == 1; }
  /// Whether the holder of a pin may just free the node, since nothing else refers to it.
  bool stands_alone() const noexcept {
    return parent_ == nullptr && pinned_once() && lock_.is_free() && hooks_.empty();
  }

  spin_lock lock_;
  // These are a future's, but here they take no room.
  std::atomic<bool> collected_{false};
  std::uint8_t plain_bin_ = 0;  // its bin of the pool if its value needs no destructor, or else zero

 private:
  friend struct graph_access;
  friend void retain(cancel_node& node) noexcept { node.pin(); }
  friend void release(cancel_node& node) noexcept { node.unpin(); }

  const cancel_hook* hook_in_parent() const noexcept;
  bool drop_pin() noexcept {
    // A parent may pin a child at any moment without holding a pin of its own.
    return (parent_ == nullptr && pinned_once()) || pins_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }
  bool try_pin() noexcept;
  void destroy() noexcept;
  void run_hooks() noexcept;
  void run_hooks_and_postponed() noexcept;

  std::atomic<bool> cancel_requested_{false};
  std::atomic<std::uint32_t> pins_{1};
  list<cancel_hook> hooks_;
  parent_link* parent_ = nullptr;
  cancel_node* next_cancelled_ = nullptr;
};

/// A copyable pin on a node, or on none.
using cancel_ref = counted<cancel_node>;

}  // namespace xf::detail
