#include "websocket/src/handshake/session.hpp"

#include <xfuture/core/log.hpp>
#include <xfuture/core/promise.hpp>

#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {
namespace {

using xf::detail::access;
using xf::detail::cancel_hook;

struct drain_hook : cancel_hook {
  using cancel_hook::cancel_hook;
};
struct deadline_hook : cancel_hook {
  using cancel_hook::cancel_hook;
};

// No coroutine, whose frame would add a third to an idle socket's memory. Its hooks run on any threads.
class session final : private watch, private drain_hook, private deadline_hook, public xf::detail::pooled {
 public:
  session(handler serve, socket_terms terms, token draining) noexcept
      : watch([](watch& self) noexcept { static_cast<session&>(self).step(); }),
        drain_hook([](cancel_hook& self) noexcept { static_cast<session&>(static_cast<drain_hook&>(self)).drain(); }),
        deadline_hook([](cancel_hook& self) noexcept {
          static_cast<session&>(static_cast<deadline_hook&>(self)).serving_.cancel();
        }),
        serve_(std::move(serve)),
        terms_(std::move(terms)),
        draining_(std::move(draining)) {}

  xfuture<void> start(net::stream connection) {
    auto [promise, future] = make_promise<void>();
    peer_ = socket_core::open(std::move(connection), std::move(terms_));
    try {
      serving_ = serve_(peer_);
    } catch (...) {
      serving_ = failed<void>(xf::detail::current_error());
    }
    ended_ = std::move(promise);
    access::state_of(future)->add_hook(static_cast<deadline_hook&>(*this));
    if (auto* notice = access::node_of(draining_)) notice->add_hook(static_cast<drain_hook&>(*this));
    if (serving_.valid()) access::state_of(serving_)->set_supervisor(&core().loop());
    if (serving_.add_watch(*this) != watch_status::pending) step();
    return std::move(future);
  }

 private:
  socket_core& core() const noexcept { return *access::core_of(peer_); }

  void drain() noexcept {
    try {
      core().request_close(close_code::going_away, "the server is shutting down");
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the deadline still ends it
    }
  }

  std::optional<error> failure() const noexcept {
    if (serving_.state() == future_state::resolved) return std::nullopt;
    return serving_.valid() ? access::state_of(serving_)->read_error() : error::closed();
  }

  // A send to a peer that has left is a routine way for a handler to end.
  std::uint16_t judge_handler() const noexcept {
    const std::optional<error> why = failure();
    const bool peer_left = core().loop().is_current() ? !core().accepts_messages() : core().has_closed();
    if (!why || (peer_left && why->is(error_kind::closed))) return close_code::normal;
    if (serving_.state() == future_state::cancelled) return close_code::going_away;
    log(log_level::error, "a WebSocket's handler failed", why->message());
    return close_code::internal_error;
  }

  void step() noexcept {
    if (!closing_.valid()) {
      try {
        closing_ = peer_.close(judge_handler());
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the server closes the stream
      }
      if (closing_.add_watch(*this) == watch_status::pending) return;
    }
    if (closing_.state() == future_state::failed) static_cast<void>(access::state_of(closing_)->read_error());
    if (auto* notice = access::node_of(draining_)) notice->remove_hook(static_cast<drain_hook&>(*this));
    // The ending may destroy this object.
    const xpromise<void> ended = std::move(ended_);
    access::node_of(ended.token())->remove_hook(static_cast<deadline_hook&>(*this));
    if (const std::optional<error> why = failure()) {
      ended.fail(error(error_kind::closed, "serve a WebSocket", "", *why));
    } else {
      ended.resolve();
    }
  }

  handler serve_;
  socket_terms terms_;
  token draining_;
  socket peer_;
  xfuture<void> serving_;
  xfuture<void> closing_;
  xpromise<void> ended_;
};

}  // namespace

http::tunnel make_session(handler serve, socket_terms terms, token draining) {
  return [own = std::make_unique<session>(std::move(serve), std::move(terms), std::move(draining))](
             net::stream connection) { return own->start(std::move(connection)); };
}

}  // namespace xf::websocket::detail
