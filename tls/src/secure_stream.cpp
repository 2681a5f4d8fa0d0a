#include "tls/src/secure_stream.hpp"

#include <array>

#include "net/internal/native_address.hpp"
#include "tls/src/session_record.hpp"

namespace xf::tls {
namespace detail {
namespace {

using net::detail::error_at;
using outcome = engine::outcome;

// Encrypted, this many full records still fit in the pool's largest block.
constexpr std::size_t most_queued_below = 15 * engine::largest_record;
constexpr std::size_t record_overhead = 32;
constexpr std::size_t most_read_at_once = 4 * engine::largest_record;

// A stream keeps OpenSSL's buffers only while it is busy: used several times in a row, with no longer pause.
constexpr clock::duration longest_busy_pause = std::chrono::milliseconds(10);
constexpr std::uint8_t uses_until_busy = 8;

// For the rest of the tickets, once the first has come.
constexpr clock::duration time_for_more_tickets = std::chrono::seconds(1);

/// Copies the first of `pieces` into `record`, as far as they fit.
std::string_view fill(std::span<char> record, std::span<const iovec> pieces) noexcept {
  std::size_t size = 0;
  for (const iovec& piece : pieces) {
    const std::string_view data(static_cast<const char*>(piece.iov_base), piece.iov_len);
    size += data.copy(record.data() + size, record.size() - size);
  }
  return {record.data(), size};
}

class secure_stream final : public stream_core, private net::detail::stream_observer {
 public:
  secure_stream(stream_core& below, std::unique_ptr<engine> running, const session& negotiated) noexcept
      : stream_core(below.loop(), below.peer(), below.limits()),
        below_(&below),
        engine_(std::move(running)),
        session_(negotiated),
        expects_tickets_(SSL_is_server(engine_->ssl()) == 0 && SSL_version(engine_->ssl()) >= TLS1_3_VERSION) {
    pause_.stream = this;
    got_input_ = engine_->most_plaintext() != 0;
    below.set_observer(this);
    below.leave_stop_to_observer();
    // The stream below may have ended together with the handshake.
    if (below.input_over() || below.output_over()) below.notify_soon();
    engine_->release_buffers();
  }

  const session& negotiated() const noexcept { return session_; }
  net::address local() const override { return below_->local(); }
  std::uint32_t bytes_in_flight() const noexcept override {
    return static_cast<std::uint32_t>(below_->output().size()) + below_->bytes_in_flight();
  }
  std::size_t output_below() const noexcept override {
    return holds_output() ? below_->output().size() + below_->output_below() : 0;
  }
  std::size_t memory_below() const noexcept override { return output_below() + below_->input().size(); }
  void read_little(bool little) noexcept override {
    stream_core::read_little(little);
    below_->read_little(little);
  }
  void set_idle(bool idle) noexcept override {
    stream_core::set_idle(idle);
    below_->set_idle(idle);
  }

 private:
  struct pause_timer : xf::detail::coarse_timer {
    pause_timer() noexcept
        : coarse_timer([](coarse_timer& self) noexcept { static_cast<pause_timer&>(self).stream->on_pause(); }) {}
    secure_stream* stream = nullptr;
  };

  void on_stream_event() noexcept override {
    got_input_ = got_input_ || !below_->input().empty();
    if (releasing()) return continue_closing();
    decrypt();
    if (!releasing()) follow_output();
  }

  void update_reading() noexcept override { decrypt(); }

  void decrypt() noexcept {
    if (closed_locally() || input_finished()) return below_->consume(below_->input().size());
    if (!reading()) return;
    const std::size_t size_before = input().size();
    outcome result = outcome::done;
    try {
      while (result == outcome::done && engine_->most_plaintext() != 0 && has_input_room()) result = read_record();
    } catch (...) {
      return fail(xf::detail::current_error());
    }
    if (input().size() != size_before) {
      expects_tickets_ = false;
      received();
      if (releasing()) return;
    }
    after_reading(result);
  }

  outcome read_record() {
    const std::size_t room = std::min(engine_->most_plaintext(), most_read_at_once);
    std::size_t count = 0;
    const outcome result = engine_->read({input_buffer().prepare(room), room}, count);
    input_buffer().commit(count);
    if (input_buffer().empty()) input_buffer().clear();
    if (engine_->most_plaintext() == 0) note_use();
    return result;
  }

  void after_reading(outcome result) noexcept {
    if (result == outcome::finished) return peer_finished_cleanly();
    if (result == outcome::failed) return fail_with_engine("receive from");
    if (engine_->most_plaintext() != 0) {
      // If the input is taken before reading has paused, nothing else would bring the rest.
      flush_soon();
      below_->notify_soon();
    } else if (below_->input_over() && !closed_locally()) {
      fail(reason_for_end_below());
    }
  }

  error reason_for_end_below() const noexcept {
    if (below_->failure()) return *below_->failure();
    if (below_->closed_locally())
      return error_at("TLS with", peer(), error_kind::closed, "the stream under it was closed");
    return error_at("receive from", peer(), error_kind::io,
                    "the TLS stream is truncated: the peer left without close_notify");
  }

  void fail_with_engine(std::string_view action) noexcept {
    const error cause = *engine_->failure();
    fail(error_at(action, peer(), cause.kind(), cause.message()));
  }

  void write_some() noexcept override {
    if (!below_->accepts_output()) return writing_failed(reason_for_end_below());
    const std::size_t limit = std::min<std::size_t>(below_->limits().high_water, most_queued_below);
    outcome result = outcome::done;
    while (result == outcome::done && !output().empty() && below_->output().size() < limit) {
      result = write_records(limit - below_->output().size());
    }
    note_use();
    if (result == outcome::failed) return fail_with_engine("send to");
    if (result == outcome::want_read && below_->input_over()) return fail(reason_for_end_below());
    if (!output().empty()) below_->notify_when_sent();
    if (engine_->most_plaintext() != 0 && reading()) below_->notify_soon();
  }

  /// Writes whole records where it can, even if the last one passes `room`.
  outcome write_records(std::size_t room) noexcept {
    const std::size_t records = (std::min(room, output().size()) + engine::largest_record - 1) / engine::largest_record;
    const std::size_t wanted = std::min(output().size(), records * engine::largest_record);
    if (records > 1) reserve_below(wanted + (records * record_overhead));
    std::string_view data = output().front().substr(0, wanted);
    if (data.size() < wanted && data.size() < engine::largest_record) return write_joined_record();
    if (data.size() < wanted) data.remove_suffix(data.size() % engine::largest_record);
    return write(data);
  }

  outcome write_joined_record() noexcept {
    std::array<iovec, 16> pieces;
    std::array<char, engine::largest_record> record;
    return write(fill(record, std::span(pieces).first(output().gather(pieces))));
  }

  outcome write(std::string_view data) noexcept {
    const outcome result = engine_->write(data);
    if (result == outcome::done) sent(data.size());
    return result;
  }

  void reserve_below(std::size_t size) noexcept {
    try {
      below_->output().tail().prepare(size);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): writing asks again, and reports it
    }
  }

  // Only one who asks is told of the end, which spares a call for each write.
  bool holds_output() const noexcept override {
    if (engine_ == nullptr || !engine_->queued_data() || below_->drained()) return false;
    watches_below_ = true;
    below_->notify_when_sent();
    return true;
  }

  void finish_writing() noexcept override {
    engine_->send_close_notify();
    note_use();
    finishing_ = true;
    follow_output();
  }

  void follow_output() noexcept {
    if (lost_data_below()) note_lost_output();
    if (!below_->accepts_output()) {
      if (!std::exchange(saw_output_end_, true)) writing_failed(reason_for_end_below());
      return;
    }
    if (!output().empty()) flush_soon();
    if (!watches_below_ && !finishing_) return;
    if (!below_->drained()) return below_->notify_when_sent();
    if (std::exchange(watches_below_, false)) sent(0);
    if (std::exchange(finishing_, false)) writing_finished();
  }

  // A close_notify or a ticket that did not reach a peer who has left is no loss.
  bool lost_data_below() const noexcept { return below_->lost_output() && engine_->queued_data(); }

  void release_transport(close_mode how) noexcept override {
    lingers_ = how == close_mode::graceful && expects_tickets_ && engine_->queued_data();
    if (how == close_mode::graceful) {
      engine_->send_close_notify();
      last_use_ = loop().now();
    } else if (engine_->failure() && !closed_locally()) {
      below_->close(time_for_an_alert);
    } else {
      below_->abort();
    }
    continue_closing();
  }

  // This stream's own timer bounds the closing.
  void continue_closing() noexcept {
    below_->consume(below_->input().size());
    if (must_linger()) return loop().arm(pause_, longest_busy_pause);
    if (!below_->closed_locally()) below_->close(clock::duration::max());
    if (!below_->released()) return;
    if (lost_data_below() && !lost_output()) {
      note_lost_output();
      if (below_->failure()) fail(*below_->failure());
      if (released()) return;
    }
    below_->set_observer(nullptr);
    pause_.disarm();
    engine_.reset();
    transport_released();
  }

  // A ticket that reaches a closed socket makes the system reset the connection, and drop what it has not yet sent.
  // So a client that has only sent waits until the server's system has it all.
  bool must_linger() noexcept {
    const bool may_get_ticket = !got_input_ || loop().now() - last_use_ < time_for_more_tickets;
    lingers_ = lingers_ && may_get_ticket && !below_->input_over() && !below_->output_over() && bytes_in_flight() != 0;
    return lingers_;
  }

  void note_use() noexcept {
    const clock::time_point now = loop().now();
    if (now - std::exchange(last_use_, now) > longest_busy_pause) uses_in_a_row_ = 0;
    if (uses_in_a_row_ == uses_until_busy) return loop().arm(pause_, longest_busy_pause);
    ++uses_in_a_row_;
    engine_->release_buffers();
  }

  void on_pause() noexcept {
    if (releasing()) return continue_closing();
    engine_->release_buffers();
  }

  xf::detail::counted<stream_core> below_;
  std::unique_ptr<engine> engine_;  // until the stream is released
  const session session_;
  pause_timer pause_;
  clock::time_point last_use_;
  std::uint8_t uses_in_a_row_ = 0;
  bool expects_tickets_;
  bool got_input_ = false;  // since the handshake
  bool lingers_ = false;
  bool finishing_ = false;
  bool saw_output_end_ = false;
  mutable bool watches_below_ = false;
};

}  // namespace

net::stream open_secure_stream(net::stream below, std::unique_ptr<engine> running) {
  const auto negotiated =
      xf::detail::access::make<session>(xf::detail::counted<session_record>::adopt(new session_record(running->ssl())));
  return net::detail::adopt_stream(new secure_stream(net::detail::core_of(below), std::move(running), negotiated));
}

}  // namespace detail

std::optional<session> session_of(const net::stream& stream) {
  const auto* const secure = dynamic_cast<const detail::secure_stream*>(&net::detail::core_of(stream));
  if (secure == nullptr) return std::nullopt;
  return secure->negotiated();
}

}  // namespace xf::tls
