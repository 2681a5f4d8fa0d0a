#include <xfuture/net/transport.hpp>

#include "core/internal/method_hook.hpp"
#include "net/internal/native_address.hpp"
#include "net/internal/stream_core.hpp"
#include "net/src/future_slot.hpp"

namespace xf::net {
namespace {

using detail::future_slot;

// A send shows progress only when it ends, so a slow peer must be able to take one within the write timeout.
constexpr std::size_t largest_send = std::size_t{64} * 1024;

/// Does the duties of a `stream_core` by calling a `transport`. Those calls are made only from the loop's queue, so
/// a transport is never re-entered.
class transport_stream final : public detail::stream_core {
 public:
  transport_stream(detail::loop_core& owner, address peer, std::unique_ptr<transport> own,
                   const detail::stream_limits& limits) noexcept
      : stream_core(owner, std::move(peer), limits), transport_(std::move(own)) {}

  address local() const override {
    if (!is_usable()) refuse_local();
    return transport_->local();
  }

  std::uint32_t bytes_in_flight() const noexcept override {
    return is_usable() ? static_cast<std::uint32_t>(transport_->bytes_in_flight()) : 0;
  }

 private:
  /// What it has asked of the transport, in the order that this happens. An abort may come at any of them.
  enum class phase : std::uint8_t { open, shut_down, cancelled, closing, closed };

  bool is_usable() const noexcept { return phase_ < phase::closing && !aborted_; }

  layer_state as_layer() const noexcept override {
    const bool has_last_bytes = closed_locally() || (!output_over() && (!accepts_output() || !drained()));
    return has_last_bytes ? layer_state::sending : layer_state::idle;
  }

  void resume() noexcept { releasing() ? continue_release() : update_reading(); }

  void update_reading() noexcept override {
    if (reading()) start_receiving();
    if (!std::exchange(asked_for_reset_, true)) resetting_.start([this] { return transport_->wait_for_reset(); });
  }

  void start_receiving() noexcept {
    if (!receiving_.busy() && !receives_are_over_) receiving_.start([this] { return transport_->receive(); });
  }

  void on_received() noexcept {
    if (releasing()) return continue_release();
    const result<std::optional<bytes>> outcome = receiving_.take();
    receives_are_over_ = !outcome || !*outcome;
    if (!outcome) {
      // The tasks that a stop has cancelled may still have something to send.
      is_for_stop(outcome.error()) ? loop().when_idle(late_close_) : fail(explained("receive from", outcome.error()));
    } else if (!*outcome) {
      peer_finished();
    } else {
      if (!(*outcome)->empty()) receive((*outcome)->view());
      // With a full buffer, the end of the turn decides whether reading pauses.
      has_input_room() && !releasing() ? update_reading() : loop().defer(resumption_);
    }
  }

  void write_some() noexcept override {
    while (!sending_.busy() && !output().empty() && !releasing()) {
      const bytes piece = output().share_front().slice(0, largest_send);
      size_of_send_ = piece.size();
      sending_.start([&] { return transport_->send(piece); });
      if (sending_.ended()) on_sent();
    }
  }

  void on_sent() noexcept {
    if (releasing()) return loop().schedule(resumption_);
    const result<void> outcome = sending_.take();
    if (output_over()) return;
    outcome ? sent(size_of_send_) : stop_writing(outcome.error());
  }

  void finish_writing() noexcept override {
    phase_ = phase::shut_down;
    shutting_down_.start([this] { return transport_->shutdown_write(); });
  }

  void on_shut_down() noexcept {
    if (releasing()) return continue_release();
    const result<void> outcome = shutting_down_.take();
    outcome ? writing_finished() : stop_writing(outcome.error());
  }

  void on_reset() noexcept {
    if (releasing()) return continue_release();
    if (const result<void> outcome = resetting_.take(); outcome.state() == future_state::failed) {
      stop_writing(outcome.error());
    }
  }

  void stop_writing(const error& why) noexcept {
    if (is_for_stop(why)) close_once();
    writing_failed(explained("send to", why));
  }

  /// A stopping loop may cancel the transport's tasks, or close what it stands on, before it closes this stream.
  bool is_for_stop(const error& why) const noexcept {
    return loop().is_stopping() && (why.kind() == error_kind::cancelled || why.kind() == error_kind::closed);
  }
  void close_once() noexcept {
    if (!closed_locally()) close();
  }

  /// Nobody has cancelled the stream's own operations, so they must not seem to have been.
  error explained(std::string_view action, const error& why) const noexcept {
    if (why.kind() != error_kind::cancelled) return why;
    return detail::error_at(action, peer(), error_kind::closed, "the transport's operation was cancelled");
  }

  void release_transport(close_mode how) noexcept override {
    if (how == close_mode::graceful) {
      if (phase_ == phase::open && !output_over()) finish_writing();
      closes_gracefully_ = true;
      return continue_release();
    }
    if (closes_gracefully_) note_lost_output();
    must_abort_ = true;
    loop().schedule(resumption_);
  }

  void continue_release() noexcept {
    if (must_abort_ && phase_ != phase::closed && !std::exchange(aborted_, true)) {
      transport_->abort();
      closing_.cancel();
    }
    if (phase_ < phase::cancelled) {
      if (!aborted_ && !failure() && shutting_down_.busy() && !shutting_down_.ended()) return discard_input();
      // It may have had bytes of its own to deliver.
      if (shutting_down_.ended()) {
        const result<void> outcome = shutting_down_.take();
        if (outcome.state() == future_state::failed && !aborted_) return fail(explained("send to", outcome.error()));
      }
      phase_ = phase::cancelled;
      receiving_.cancel();
      for (const auto* each : {&sending_, &shutting_down_, &resetting_}) each->cancel();
    }
    if (receiving_.ended()) receiving_.take();
    for (auto* each : {&sending_, &shutting_down_, &resetting_}) {
      if (each->ended()) each->take();
    }
    if (receiving_.busy() || sending_.busy() || shutting_down_.busy() || resetting_.busy()) return;

    if (phase_ == phase::cancelled) {
      phase_ = phase::closing;
      closing_.start([this] { return transport_->close(); });
    }
    if (closing_.ended()) finish_release(closing_.take());
  }

  // Two peers that both wait for their last bytes to be taken would otherwise wait for each other.
  void discard_input() noexcept {
    if (receiving_.ended()) {
      const result<std::optional<bytes>> outcome = receiving_.take();
      receives_are_over_ = !outcome || !*outcome;
    }
    start_receiving();
  }

  void finish_release(const result<void>& outcome) noexcept {
    phase_ = phase::closed;
    if (!outcome && !aborted_) fail(explained("close the stream to", outcome.error()));
    resumption_.unlink();
    late_close_.unlink();
    transport_.reset();
    transport_released();
  }

  std::unique_ptr<transport> transport_;
  future_slot<std::optional<bytes>> receiving_{loop(), [this] { on_received(); }};
  future_slot<void> sending_{loop(), [this] { on_sent(); }};
  future_slot<void> shutting_down_{loop(), [this] { on_shut_down(); }};
  future_slot<void> resetting_{loop(), [this] { on_reset(); }};
  future_slot<void> closing_{loop(), [this] { continue_release(); }};
  xf::detail::method_hook<xf::detail::work, &transport_stream::resume> resumption_{*this};
  xf::detail::method_hook<xf::detail::work, &transport_stream::close_once> late_close_{*this};
  std::size_t size_of_send_ = 0;
  phase phase_ = phase::open;
  bool receives_are_over_ = false;
  bool asked_for_reset_ = false;
  bool closes_gracefully_ = false;
  bool must_abort_ = false;
  bool aborted_ = false;
};

}  // namespace

stream make_stream(std::unique_ptr<transport> own, const stream_options& options) {
  if (own == nullptr) throw exception(error_kind::argument, "make a stream", "the transport is null");
  detail::loop_core& owner = detail::loop_core::current("make a stream");
  const detail::stream_limits limits(options);
  address peer = own->peer();
  return detail::adopt_stream(new transport_stream(owner, std::move(peer), std::move(own), limits));
}

}  // namespace xf::net
