// The open socket: its input, its receives and its pings.
#include "websocket/src/socket/socket_core.hpp"

#include "websocket/src/socket/zlib_allowance.hpp"

namespace xf::websocket::detail {
namespace {

// A handler is charged for the message that it works on, unless that is smaller than this.
constexpr std::size_t least_charged_message = std::size_t{64} * 1024;

}  // namespace

void retain(socket_core& core) noexcept { core.add_handle(); }
void release(socket_core& core) noexcept { core.drop_handle(); }

socket_core& core_of(const socket& handle) {
  if (!handle.valid()) throw exception(error_kind::state, "WebSocket", "it is a default one, or was moved from");
  return *xf::detail::access::core_of(handle);
}

socket socket_core::open(net::stream connection, socket_settings settings) {
  net::detail::core_on_its_loop(connection, "open a WebSocket");
  return xf::detail::access::make<socket>(
      xf::detail::counted<socket_core>::adopt(new socket_core(std::move(connection), std::move(settings))));
}

socket_core::socket_core(net::stream connection, socket_settings settings) noexcept
    : loop_object(xf::detail::access::core_of(connection)->loop()),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<socket_core&>(self).on_time(); }),
      stream_(std::move(connection)),
      subprotocol_(std::move(settings.subprotocol)),
      account_(std::move(settings.account)),
      ping_interval_(settings.ping_interval),
      ping_timeout_(settings.ping_timeout),
      close_timeout_(settings.close_timeout),
      role_(settings.own),
      compresses_(settings.deflate.agreed),
      reader_(settings.own, settings.max_message, settings.deflate),
      writer_(settings.own, settings.deflate) {
  io().set_observer(this);
  io().leave_stop_to_observer();
  advance_soon();
  expect_silence();
}

backlog& socket_core::waiting() {
  if (backlog_ == nullptr) backlog_ = std::make_unique<backlog>();
  return *backlog_;
}

// Listeners wait for the end, since one may call this socket while a frame is half handled.
void socket_core::advance() noexcept {
  xf::detail::with_listeners_after([this] {
    try {
      take_input();
    } catch (...) {
      io().fail(xf::detail::current_error());
      close(close_code::abnormal, "out of memory");
    }
    if (phase_ != phase::open) steer_closing();
    if (backlog_ != nullptr) serve_sends();
    serve_receives();
    if (backlog_ != nullptr && has_closed()) backlog_->watchers.serve_each([](socket_waiter& each) { each.advance(); });
    tidy_backlog();
  });
}

// Returns false if it has left input for the end of the turn.
bool socket_core::read_frames() {
  net::detail::stream_core& stream = io();
  std::size_t step = compresses_ ? zlib_allowance::of_this_loop().step() : 1;
  paused_ = yields_ = false;
  while (ending_ == ending::none && !stream.input().empty()) {
    if (phase_ == phase::open) {
      paused_ = backlog_ != nullptr && backlog_->messages.full() && !reader_.control_is_next(stream.input());
      if (paused_) break;
    }
    yields_ = step == 0;
    if (yields_) return false;
    frame_event event = reader_.read(stream.input(), step);
    stream.consume(event.consumed);
    if (event.consumed != 0 && phase_ == phase::open) expect_silence();
    if (event.inflated != 0) {
      step -= std::min(step, event.inflated);
      zlib_allowance::of_this_loop().spend(event.inflated);
    }
    // A handler that has just been woken takes the next messages straight from the input, which spares them a queue.
    if (handle(event) && receives_.empty() && !stream.input().empty()) return false;
    if (event.what == frame_event::kind::none && step != 0) {
      stream.want_input(stream.input().size() + 1);
      break;
    }
  }
  return true;
}

void socket_core::take_input() {
  net::detail::stream_core& stream = io();
  const bool has_read_all = read_frames();
  if (ending_ == ending::none && (backlog_ != nullptr || reader_.held() >= charge_step)) {
    if (const char* refusal = try_charge(0)) end_input(ending::violation, close_code::try_again_later, refusal);
  }
  if (ending_ == ending::none && !has_read_all) return advance_soon();
  if (ending_ != ending::none) return stream.consume(stream.input().size());
  if (stream.closed_locally() || (paused_ ? stream.failure() != nullptr : stream.input_over())) {
    end_input(ending::cut, close_code::abnormal,
              stream.failure() ? stream.failure()->message() : "the connection ended without a close frame");
  }
}

// Both return whether a receive has got a message.
bool socket_core::handle(frame_event& event) {
  switch (event.what) {
    case frame_event::kind::message: return deliver(std::move(*event.message));
    case frame_event::kind::ping: answer_ping(std::move(event.payload)); break;
    case frame_event::kind::close: end_input(ending::close_frame, event.code, event.payload.view()); break;
    case frame_event::kind::violation: end_input(ending::violation, event.code, event.payload.view()); break;
    default: break;
  }
  return false;
}

bool socket_core::deliver(message&& arrived) {
  if (phase_ != phase::open) return false;
  handler_is_busy_ = true;
  message_waiter* const receiver = receives_.next();
  if (receiver == nullptr) {
    waiting().messages.push(std::move(arrived));
    return false;
  }
  if (arrived.data().size() >= least_charged_message) waiting().handed_over = arrived.data().size();
  receiver->deliver(std::move(arrived));
  return true;
}

void socket_core::answer_ping(bytes payload) {
  if (!writes_messages()) return;
  if (io().room() == 0) {
    waiting().owed_pong = std::move(payload);
    return;
  }
  if (backlog_ != nullptr) backlog_->owed_pong.reset();
  writer_.write_control(io().output(), opcode::pong, payload.view());
  io().flush_soon();
}

bool socket_core::next_message(received& into) noexcept {
  if (has_message()) {
    into = backlog_->messages.pop();
    backlog_->handed_over = into->data().size() >= least_charged_message ? into->data().size() : 0;
    if (paused_ && !backlog_->messages.full()) advance_soon();
  } else {
    if (backlog_ != nullptr) backlog_->handed_over = 0;
    if (phase_ != phase::open || io().input().empty()) return false;
    try {
      const std::size_t consumed = reader_.read_whole(io().input(), into);
      if (consumed == 0) return false;
      io().consume(consumed);
    } catch (const std::bad_alloc&) {
      return false;  // the end of the turn tries again
    }
  }
  handler_is_busy_ = true;
  return true;
}

bool socket_core::take_message(received& into) noexcept {
  const bool found = next_message(into);
  tidy_backlog();
  return found;
}

void socket_core::add_receiver(message_waiter& receiver) noexcept {
  receives_.push_back(receiver);
  serve_receives();
  tidy_backlog();
}

void socket_core::serve_receives() noexcept {
  receives_.serve([this](message_waiter& first) {
    if (received next; next_message(next) || has_closed()) {
      if (!next) make_close_known();
      first.deliver(std::move(next));
      return true;
    }
    handler_is_busy_ = false;
    if (phase_ == phase::answering) advance_soon();
    return false;
  });
}

void socket_core::expect_silence() noexcept {
  awaits_pong_ = false;
  if (ping_interval_.count() != 0) loop().arm(*this, ping_interval_);
}

// While output is queued the stream's write timeout finds a dead peer, and while input is paused no pong can be seen.
void socket_core::keep_alive() {
  update_charge();  // those that it shared a frame with may have sent theirs
  if (!io().drained() || !io().accepts_output()) return expect_silence();
  if (awaits_pong_ && !paused_) return close(close_code::abnormal, "the peer did not answer a ping");
  writer_.write_control(io().output(), opcode::ping, {});
  io().flush_soon();
  awaits_pong_ = true;
  loop().arm(*this, ping_timeout_);
}

}  // namespace xf::websocket::detail
