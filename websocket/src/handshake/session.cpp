#include "websocket/src/handshake/session.hpp"

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>

#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {
namespace {

// Only its ending is a coroutine, since a frame would add a quarter to an idle socket's memory.
class session final : public http::detail::tunnel_task {
 public:
  session(handler serve, socket_settings settings)
      : serve_(std::move(serve)), settings_(std::make_unique<socket_settings>(std::move(settings))) {}

  xfuture<void> start(net::stream connection) override {
    peer_ = socket_core::open(std::move(connection), std::move(*settings_));
    settings_.reset();
    try {
      xfuture<void> served = serve_(peer_);
      core().watch_handler(xf::detail::access::state_of(served));
      return served;
    } catch (...) {
      return failed<void>(xf::detail::current_error());
    }
  }

  void drain() noexcept override {
    core().close_from_any_thread(close_code::going_away, "the server is shutting down");
  }

  xfuture<void> finish(xfuture<void> served) override {
    core().watch_handler(nullptr);
    return close_after(std::move(served));
  }

 private:
  xfuture<void> close_after(xfuture<void> served) {
    const result<void> outcome = served.valid() ? served.result() : result<void>(future_state::closed, error::closed());
    const int code = outcome ? close_code::normal : code_after(outcome.error(), served.state());
    co_await settle(peer_.close(code));
    if (!outcome) throw exception(error(error_kind::closed, "serve a WebSocket", "", outcome.error()));
  }

  socket_core& core() const noexcept { return *xf::detail::access::core_of(peer_); }

  // A send to a peer that has left is a routine way for a handler to end.
  std::uint16_t code_after(const error& failure, future_state ending) const noexcept {
    if (!core().accepts_messages() && failure.is(error_kind::closed)) return close_code::normal;
    if (ending == future_state::cancelled) return close_code::going_away;
    xf::detail::log_without_waiting(log_level::error, "a WebSocket's handler failed", failure.message());
    return close_code::internal_error;
  }

  handler serve_;
  std::unique_ptr<socket_settings> settings_;  // until the socket has them
  socket peer_;
};

}  // namespace

std::unique_ptr<http::detail::tunnel_task> make_session(handler serve, socket_settings settings) {
  return std::make_unique<session>(std::move(serve), std::move(settings));
}

}  // namespace xf::websocket::detail
