#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>

#include <xfuture/websocket/socket.hpp>

#include "net/internal/stream_core.hpp"
#include "websocket/src/frame/reader.hpp"
#include "websocket/src/frame/writer.hpp"
#include "websocket/src/socket/backlog.hpp"
#include "websocket/src/socket/settings.hpp"

namespace xf::websocket::detail {

class publication;

/// A socket is charged in whole steps, so one that holds less never touches the account.
inline constexpr std::size_t charge_step = std::size_t{32} * 1024;

enum class write_outcome : std::uint8_t { written, later, out_of_memory };

/// What a `socket` points to: it drives a stream with the frame machine. For the stream's loop, except where it says
/// otherwise.
class socket_core final : public net::detail::loop_object,
                          private net::detail::stream_observer,
                          private xf::detail::coarse_timer {
 public:
  /// Takes over a stream whose handshake is done.
  static socket open(net::stream connection, socket_settings settings);

  // Any thread.
  net::detail::stream_core& io() const noexcept { return *xf::detail::access::core_of(stream_); }
  std::string_view subprotocol() const noexcept { return subprotocol_ != nullptr ? *subprotocol_ : std::string_view(); }
  bool compresses() const noexcept { return compresses_; }
  bool has_closed() const noexcept { return has_closed_.load(std::memory_order_acquire); }
  /// Once it has closed.
  close_status status() const { return {code_, reason_ != nullptr ? *reason_ : std::string()}; }
  /// Begins the closing handshake unless the socket has closed. `close_code::abnormal` aborts it in any case.
  void close_from_any_thread(std::uint16_t code, std::string_view reason);

  void advance() noexcept;
  void advance_soon() const noexcept { io().notify_soon(); }
  backlog& waiting();
  backlog* waiting_if_any() const noexcept { return backlog_.get(); }

  /// The size of the messages that have been read and wait for a receive.
  std::size_t unreceived() const noexcept { return backlog_ != nullptr ? backlog_->messages.size() : 0; }
  /// Whether `take_message` is worth trying for a new receive.
  bool may_have_message() const noexcept { return receives_.empty() && (has_message() || !io().input().empty()); }
  /// Returns whether there was one.
  bool take_message(received& into) noexcept;
  /// The receive may be gone when this returns.
  void add_receiver(message_waiter& receiver) noexcept;

  bool accepts_messages() const noexcept { return phase_ <= phase::answering && io().accepts_output(); }
  /// Whether messages that it has accepted can still go out.
  bool writes_messages() const noexcept { return phase_ <= phase::flushing && io().accepts_output(); }
  bool has_waiting_sends() const noexcept { return backlog_ != nullptr && !backlog_->sends.empty(); }
  /// Whether a new message of that size may be written now, in one go. If not, it may have closed for lack of memory.
  bool writes_at_once(std::size_t size) noexcept {
    if (!accepts_messages() || io().room() == 0) return false;
    return holds_little_with(size) || (!has_waiting_sends() && !takes_steps(size) && admits(size));
  }
  /// Whether the budget has room for that much more output. If not, it closes.
  bool admits(std::size_t size) noexcept;
  /// Only for a message that it `writes_at_once`, or for the first of the waiting sends. That one is asked again if the
  /// answer is `later`. Running out of memory fails the connection.
  write_outcome write(message& outgoing) noexcept;
  /// Queues `published` behind the sends that wait, for one of so many subscribers. Only while it `accepts_messages()`.
  void publish(const std::shared_ptr<publication>& published, std::size_t subscribers) noexcept;
  /// Whether it has more than `max_backlog` unsent, and does not catch up. Ask before each publication.
  bool is_too_far_behind(std::size_t max_backlog) noexcept;

  /// Has the future of a server's handler cancelled if the closed socket leaves it waiting. Null ends that.
  void watch_handler(xf::detail::state_base* handler) noexcept;
  /// Any thread. Whether a call has told its user that the socket has closed.
  bool close_is_known() const noexcept { return close_is_known_.load(std::memory_order_relaxed); }
  void make_close_known() noexcept { close_is_known_.store(true, std::memory_order_relaxed); }

  /// The same as `close_from_any_thread`.
  void close(std::uint16_t code, std::string_view reason) noexcept;
  bool released() const noexcept { return phase_ == phase::released; }
  /// Whether the peer has answered a close, or begun one.
  bool peer_has_closed() const noexcept { return ending_ == ending::close_frame; }

 private:
  enum class phase : std::uint8_t {
    open,
    answering,  // the input has ended, but the handler may still answer the messages from before
    flushing,   // a close frame is to follow the sends that wait
    closing,    // it has been queued, and the peer's is awaited
    lingering,  // what still comes is dropped until the peer ends the connection
    releasing,
    released,
  };
  enum class ending : std::uint8_t { none, close_frame, violation, cut };

  class waiting_publication;

  socket_core(net::stream connection, socket_settings settings) noexcept;

  void on_stream_event() noexcept override { advance(); }
  void on_last_handle() noexcept override;
  void on_loop_stop() noexcept override;
  bool reaches_outside() const noexcept override { return false; }

  bool has_message() const noexcept { return backlog_ != nullptr && !backlog_->messages.empty(); }
  void take_input();
  bool read_frames();
  bool handle(frame_event& event);
  bool deliver(message&& arrived);
  void answer_ping(bytes payload);
  bool next_message(received& into) noexcept;
  void serve_receives() noexcept;
  void tidy_backlog() noexcept {
    if (backlog_ == nullptr) return;
    update_charge();
    if (backlog_->empty()) backlog_.reset();
  }
  void expect_silence() noexcept;
  void keep_alive();
  void on_time() noexcept;

  template <class Append>
  write_outcome queue(std::size_t size, Append append) noexcept;
  bool takes_steps(std::size_t size) const noexcept;
  bool spares_compression() const noexcept;
  bool write_compressed(net::detail::send_queue& out, message& outgoing);
  /// Uses the publication's own frame if this socket can share that.
  write_outcome write(publication& published) noexcept;
  void serve_sends() noexcept;
  /// How much is unsent beside the largest message, which alone says nothing about the peer's speed.
  std::size_t lag() const noexcept;

  /// Whether that much more output needs neither a charge nor a second thought.
  bool holds_little_with(std::size_t size) const noexcept {
    return backlog_ == nullptr && io().output().size() + size < charge_step && !writer_.compresses(size);
  }
  std::size_t held() const noexcept;
  http::detail::memory_charge* charge_for(std::size_t size);
  /// Returns why the budget has no room for what it holds and `more`, or null.
  const char* try_charge(std::size_t more) noexcept;
  /// Refuses nothing.
  void update_charge() noexcept;

  void set_status(std::uint16_t code, std::string_view reason) noexcept;
  void enter(phase next, clock::duration limit) noexcept;
  void end_input(ending how, std::uint16_t code, std::string_view reason) noexcept;
  void steer_closing() noexcept;
  void send_close() noexcept;
  void conclude() noexcept;
  void release_stream(clock::duration limit) noexcept;

  // Small members follow those with `no_unique_address`, whose padding they fill.
  const net::stream stream_;
  const std::unique_ptr<const std::string> subprotocol_;
  const http::detail::account_handle account_;
  xf::detail::state_base* handler_ = nullptr;
  const socket_settings::milliseconds ping_interval_;
  const socket_settings::milliseconds ping_timeout_;
  const socket_settings::milliseconds close_timeout_;
  const role role_;
  const bool compresses_;
  bool paused_ : 1 = false;           // input is left unread, because nobody receives
  bool yields_ : 1 = false;           // or because inflating it is for a later turn
  bool handler_is_busy_ : 1 = false;  // it has had a message, and not yet asked for the next
  bool awaits_pong_ : 1 = false;
  frame_reader reader_;
  [[no_unique_address]] frame_writer writer_;
  std::uint32_t largest_unsent_ = 0;  // since the output was last empty
  std::unique_ptr<backlog> backlog_;
  std::unique_ptr<const std::string> reason_;
  [[no_unique_address]] xf::detail::wait_queue<message_waiter> receives_;
  std::uint16_t code_ = 0;
  std::atomic<bool> has_closed_{false};
  std::atomic<bool> close_is_known_{false};
  phase phase_ = phase::open;
  ending ending_ = ending::none;
};

/// Throws a `state` error if the handle is empty.
socket_core& core_of(const socket& handle);

}  // namespace xf::websocket::detail
