#pragma once

#include <memory>
#include <utility>

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http::detail {

/// The memory for a follower of a reply. It is set aside before a handler is called, since one that is running must
/// not be left without its follower, and it costs far less than a follower that turns out not to be needed.
template <class Follower>
class follower_room {
 public:
  /// Makes the follower from `parts`, and has it follow its member `source`, which becomes `pending`.
  template <class... Parts>
  xfuture<response> follow(xfuture<response> pending, Parts&&... parts) {
    // The pool gives out first the blocks that it got last.
    own_.reset();
    state_.reset();
    Follower* started = nullptr;
    try {
      started = new Follower(std::forward<Parts>(parts)...);
    } catch (...) {
      pending.cancel();
      throw;
    }
    started->source = std::move(pending);
    return started->follow(started->source, xf::detail::cancellation::forward);
  }

 private:
  template <class T>
  struct give_back {
    void operator()(void* block) const noexcept { xf::detail::pool_free(block, sizeof(T)); }
  };
  using future_state = xf::detail::state<response>;

  std::unique_ptr<void, give_back<Follower>> own_{xf::detail::pool_allocate(sizeof(Follower))};
  std::unique_ptr<void, give_back<future_state>> state_{xf::detail::pool_allocate(sizeof(future_state))};
};

}  // namespace xf::http::detail
