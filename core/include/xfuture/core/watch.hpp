#pragma once

#include <cstdint>

#include <xfuture/core/detail/list.hpp>

namespace xf {

/// A listener that needs no allocation: a node in the caller's storage, usually a base of the caller's own type.
/// From the moment `add_watch` answers `pending` until `release` runs (with no `release`, until `notify` starts or the
/// watch is removed), the future owns the node and it must stay where it is.
/// `notify` runs on the thread that completes the future, and may not block.
struct watch : detail::list_node<watch> {
  using hook = void (*)(watch& self) noexcept;

  explicit watch(hook on_end, hook on_release = nullptr) noexcept : notify(on_end), release(on_release) {}

  hook notify;
  hook release;  ///< optional; runs exactly once, after `notify` or on removal
};

enum class watch_status : std::uint8_t {
  pending,  ///< the future has taken the node
  ready,    ///< the future had already ended; nothing runs, and the node is still the caller's
  error,    ///< the future is empty, or the node has no `notify` or is in use; the node is still the caller's
};

}  // namespace xf
