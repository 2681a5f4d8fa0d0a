#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include <xfuture/net/stream.hpp>

#include "net/internal/loop_object.hpp"
#include "net/internal/send_queue.hpp"

namespace xf::net::detail {

class stream_waiters;

/// A protocol that drives a stream without futures.
class stream_observer {
 public:
  /// Bytes have come, a direction has ended or failed, or sending has made the progress that was asked about.
  /// The loop makes this call, never one of the stream's own methods.
  virtual void on_stream_event() noexcept = 0;

 protected:
  stream_observer() = default;
  ~stream_observer() = default;
};

/// `stream_options`, checked and made small, since every connection has a copy.
struct stream_limits {
  explicit stream_limits(const stream_options& options);

  using milliseconds = std::chrono::duration<std::uint32_t, std::milli>;

  std::uint32_t read_buffer;
  std::uint32_t high_water;
  std::uint32_t max_unsent;
  milliseconds write_timeout;
  milliseconds close_timeout;
};

/// What all kinds of stream share: the buffers, the limits and the order of closing. A derived transport moves the
/// bytes. Everything here is for the stream's loop, except `peer()`.
class stream_core : public loop_object, private xf::detail::work, private xf::detail::coarse_timer {
 public:
  ~stream_core() override;

  const address& peer() const noexcept { return peer_; }
  /// Only while no other thread has a handle.
  void set_peer(address behind_a_proxy) noexcept { peer_ = std::move(behind_a_proxy); }
  virtual address local() const = 0;
  const stream_limits& limits() const noexcept { return limits_; }

  /// The observer needs a handle of its own. Null removes it.
  void set_observer(stream_observer* observer) noexcept { observer_ = observer; }
  stream_observer* observer() const noexcept { return observer_; }
  /// Whether it has an observer, or a send or a receive that is pending.
  bool in_use() const noexcept;
  /// Has the observer called at the end of this turn.
  void notify_soon() noexcept {
    must_notify_ = true;
    service_soon();
  }
  /// Has the observer called after the next bytes have gone out.
  void notify_when_sent() noexcept { reports_sending_ = true; }
  /// For the stream under a layer such as TLS, which has more to send and closes this one itself.
  void leave_stop_to_observer() noexcept { closes_at_stop_ = false; }
  /// For a connection that a pool only keeps for later: it is still served, but no longer keeps its loop running.
  virtual void set_idle(bool idle) noexcept { set_background(idle); }

  std::string_view input() const noexcept { return input_.view(); }
  void consume(std::size_t count) noexcept {
    input_.consume(count);
    after_taking();
  }
  bytes take(std::size_t count) {
    bytes taken = input_.take(count);
    after_taking();
    return taken;
  }
  /// Keeps reading until `count` bytes are unread, even past the buffer's size. Taking any ends that.
  void want_input(std::size_t count) noexcept;
  /// While the reader is behind, or memory is short: it reads `little_read` at a time, and no further ahead than that.
  virtual void read_little(bool little) noexcept;
  std::size_t wanted_input() const noexcept { return wanted_; }
  /// Whether no more bytes will come: the peer has finished, or reading has failed, or the stream is closing.
  bool input_over() const noexcept { return input_state_ != input_state::open; }
  /// Whether the peer has finished sending, in the orderly way.
  bool input_finished() const noexcept { return input_state_ == input_state::finished; }

  /// Whether bytes may still be queued.
  bool accepts_output() const noexcept { return output_state_ == output_state::open; }
  /// Queue bytes here, and then call `flush_soon()`. Only while `accepts_output()`.
  send_queue& output() noexcept { return output_; }
  /// Whether `output()` takes parts of files.
  virtual bool carries_files() const noexcept { return false; }
  void flush_soon() noexcept { service_soon(); }
  /// How much may be queued before the high-water mark.
  std::size_t room() const noexcept {
    return limits_.high_water - std::min<std::size_t>(limits_.high_water, output_.size());
  }
  /// Whether everything that was sent has been handed to the system, or dropped after a fault.
  bool drained() const noexcept;
  /// At most so many bytes have left `output()`, and are still in this process, in a layer below.
  virtual std::size_t output_below() const noexcept { return holds_output() ? limits_.high_water : 0; }
  /// The same, and the bytes that such a layer has read ahead.
  virtual std::size_t memory_below() const noexcept { return output_below(); }
  /// Whether the peer has been told that no more will come.
  bool output_finished() const noexcept { return output_state_ == output_state::finished; }
  /// Whether nothing more will go out, because the output has finished, failed or been aborted.
  bool output_over() const noexcept { return output_state_ >= output_state::finished; }
  /// Whether queued bytes were dropped.
  bool lost_output() const noexcept { return lost_output_; }

  /// Sends what is queued, and then tells the peer that no more will come.
  void end_output() noexcept;
  /// Drops the input, sends what is queued within `limit`, and releases the connection.
  void close(clock::duration limit) noexcept;
  void close() noexcept { close(limits_.close_timeout); }
  /// Drops the input and the output, and resets the connection.
  void abort() noexcept;
  /// Like `abort`, but keeps the input, and operations fail with `why`.
  void fail(const error& why) noexcept;

  /// The first fault, or null. Sending is over after one, and reading may go on for a while.
  const error* failure() const noexcept { return has_failed_ ? &failure_ : nullptr; }
  /// Whether `close` or `abort` has been called.
  bool closed_locally() const noexcept { return closed_locally_; }
  /// Whether the connection is gone.
  bool released() const noexcept { return lifecycle_ == lifecycle::released; }

  /// The pending futures, made on first use.
  stream_waiters& waiters();
  const stream_waiters* waiters_if_any() const noexcept { return waiters_.get(); }

  /// A number that changes when the peer takes bytes that have already left `output()`.
  virtual std::uint32_t bytes_in_flight() const noexcept { return 0; }

 protected:
  enum class close_mode : bool { graceful, reset };

  static constexpr std::uint32_t little_read = 8 * 1024;

  /// Reading starts at the end of this turn.
  stream_core(loop_core& owner, address peer, const stream_limits& limits) noexcept;

  /// For `local()`, once the connection is gone. Throws a `closed` error.
  [[noreturn]] void refuse_local() const;

  // The transport's duties. All but `release_transport` are called only at the end of a turn.

  /// `reading()` has changed.
  virtual void update_reading() noexcept = 0;
  /// `output()` is not empty. Send some of it, now or later, and call `sent`. It is asked again after each `sent`.
  virtual void write_some() noexcept = 0;
  /// `output()` is empty for good. Tell the peer, and call `writing_finished`, now or later.
  virtual void finish_writing() noexcept = 0;
  /// Let go of the connection, and call `transport_released`, now or later. A reset may follow a graceful close.
  /// `output()` stays in place until then.
  virtual void release_transport(close_mode how) noexcept = 0;
  /// Whether bytes that have left `output()` are still in this process, in a layer below.
  /// Call `sent(0)` when that stops being so.
  virtual bool holds_output() const noexcept { return false; }

  // What the transport reports. Only `received` calls out at once, so it alone must not be called from
  // `release_transport`.

  /// Whether the transport should read. Bytes that still come while it is false are kept.
  bool reading() const noexcept { return reading_; }
  bool has_input_room() const noexcept {
    return input_.size() <
           std::max(reads_little_ ? std::min(little_read, limits_.read_buffer) : limits_.read_buffer, wanted_);
  }
  bool reads_little() const noexcept { return reads_little_; }
  /// The transport has stopped by itself for want of room, and is to be told when to go on.
  void note_reading_paused() noexcept {
    reading_ = false;
    service_soon();
  }
  /// Put new bytes here, and then call `received`.
  xf::detail::byte_buffer& input_buffer() noexcept { return input_; }
  void received() noexcept;
  /// Both steps in one, which fails the stream if there is no memory.
  void receive(std::string_view data) noexcept;
  void peer_finished() noexcept;
  /// The same for an end that the peer has marked in the bytes, which is clean whatever fault came after it.
  void peer_finished_cleanly() noexcept;
  void sent(std::size_t count) noexcept;
  void writing_finished() noexcept;
  /// Sending is over, but what the peer sent before may still be read. No write may be under way.
  void writing_failed(const error& why) noexcept;
  void note_lost_output() noexcept { lost_output_ = true; }
  void transport_released() noexcept;
  bool releasing() const noexcept { return lifecycle_ >= lifecycle::releasing; }
  /// Whether it has been called idle, and has nothing left to send or to close.
  bool is_idle() const noexcept { return in_background() && lifecycle_ == lifecycle::open && output_.empty(); }

 private:
  enum class input_state : std::uint8_t { open, finished, cut };
  enum class output_state : std::uint8_t { open, draining, finishing, finished, cut };
  enum class lifecycle : std::uint8_t { open, closing, releasing, resetting, released };

  void after_taking() noexcept {
    wanted_ = 0;
    if (!reading_ && !input_over()) service_soon();
  }
  void service_soon() noexcept { loop().defer(*this); }
  void service() noexcept;
  void notify() noexcept;
  void service_reading() noexcept;
  void service_writing() noexcept;
  void note_failure(const error& why) noexcept;
  void mark_closed() noexcept;
  void reset() noexcept;
  void on_time() noexcept;
  void on_last_handle() noexcept override;
  void on_loop_stop() noexcept override;
  /// A transport with a descriptor says otherwise, also for the layers above it.
  bool reaches_outside() const noexcept override { return false; }

  stream_observer* observer_ = nullptr;
  std::unique_ptr<stream_waiters> waiters_;
  xf::detail::byte_buffer input_;
  send_queue output_;
  error failure_ = error::closed();  // means nothing unless it `has_failed_`
  address peer_;
  const stream_limits limits_;
  std::uint32_t wanted_ = 0;
  std::uint32_t in_flight_at_last_check_ = 0;
  // Every connection has these, so they share three bytes.
  std::uint8_t checks_without_progress_ : 3 = 0;
  input_state input_state_ : 2 = input_state::open;
  output_state output_state_ : 3 = output_state::open;
  lifecycle lifecycle_ : 3 = lifecycle::open;
  bool has_failed_ : 1 = false;
  bool reading_ : 1 = false;
  bool reads_little_ : 1 = false;
  bool lost_output_ : 1 = false;
  bool closed_locally_ : 1 = false;
  bool closes_at_stop_ : 1 = true;
  bool must_notify_ : 1 = false;
  bool reports_sending_ : 1 = false;
};

/// Gives a new stream its first handle.
inline stream adopt_stream(stream_core* born) noexcept {
  return xf::detail::access::make<stream>(counted<stream_core>::adopt(born));
}

/// Throws a `state` error if the handle is empty.
stream_core& core_of(const stream& handle);
/// Also throws one if this is not the thread of its loop.
stream_core& core_on_its_loop(const stream& handle, std::string_view operation);

}  // namespace xf::net::detail
