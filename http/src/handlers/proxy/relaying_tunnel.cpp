#include "http/src/handlers/proxy/relaying_tunnel.hpp"

#include <xfuture/core/continuation.hpp>

#include "core/internal/unlogged.hpp"
#include "http/src/handlers/proxy/frame_tracker.hpp"
#include "net/internal/filtered_relay.hpp"

namespace xf::http::detail {
namespace {

constexpr std::string_view going_away_frame = "\x88\x1d\x03\xe9the server is shutting down";
static_assert(going_away_frame[1] == going_away_frame.size() - 2);

// Only the client is sent a close frame. Its answer, and all that it sent before, then reach the upstream as usual.
class upstream_relay final : public tunnel_task, private net::detail::relay_filter {
 public:
  upstream_relay(net::stream far, bool is_websocket, clock::duration idle_timeout, load_share share) noexcept
      : far_(std::move(far)), share_(std::move(share)), idle_timeout_(idle_timeout), is_websocket_(is_websocket) {}

  xfuture<void> start(net::stream near) override {
    near_ = near;
    relay_filter* const filter = is_websocket_ ? this : nullptr;
    return net::detail::filtered_relay(std::move(near), std::move(far_), {.idle_timeout = idle_timeout_}, filter)
        .then([](net::relay_totals) {});
  }

  void drain() noexcept override {
    if (!is_websocket_ || frames_.has_seen_close() || std::exchange(is_closing_, true)) return;
    if (!frames_.is_between_frames()) return;
    try {
      // If it fails, the relay meets the same fault.
      static_cast<void>(xf::detail::unlogged(near_.send(going_away_frame)));
    } catch (const std::bad_alloc&) {
      near_.abort();
    }
  }

 private:
  bytes pass(bytes received) override {
    if (!is_closing_) {
      for (std::string_view rest = received.view(); !rest.empty();) rest.remove_prefix(frames_.take_frame(rest));
      return received;
    }
    if (frames_.is_between_frames()) return {};  // nothing may follow a close frame
    const std::size_t rest_of_frame = frames_.take_frame(received.view());
    if (!frames_.is_between_frames()) return received;
    return received.slice(0, rest_of_frame).text().append(going_away_frame);
  }

  net::stream near_;
  net::stream far_;
  load_share share_;
  clock::duration idle_timeout_;
  frame_tracker frames_;  // of what goes to the client
  bool is_websocket_;
  bool is_closing_ = false;
};

}  // namespace

std::unique_ptr<tunnel_task> relaying_tunnel(net::stream far, bool is_websocket, clock::duration idle_timeout,
                                             load_share share) {
  return std::make_unique<upstream_relay>(std::move(far), is_websocket, idle_timeout, std::move(share));
}

}  // namespace xf::http::detail
