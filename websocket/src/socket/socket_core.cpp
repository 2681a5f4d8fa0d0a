// The open socket: its input, its waiters and its pings.
#include "websocket/src/socket/socket_core.hpp"

#include "websocket/src/frame/publication.hpp"

namespace xf::websocket::detail {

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

void socket_core::free_empty_backlog() noexcept {
  if (backlog_ != nullptr && backlog_->empty()) backlog_.reset();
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
    free_empty_backlog();
  });
}

void socket_core::take_input() {
  net::detail::stream_core& stream = io();
  paused_ = false;
  while (ending_ == ending::none && !stream.input().empty()) {
    if (phase_ == phase::open) {
      paused_ = backlog_ != nullptr && backlog_->messages.full() && !reader_.control_is_next(stream.input());
      if (paused_) break;
    }
    frame_event event = reader_.read(stream.input());
    stream.consume(event.consumed);
    if (event.consumed != 0 && phase_ == phase::open) expect_silence();
    if (event.what == frame_event::kind::none) {
      stream.want_input(stream.input().size() + 1);
      break;
    }
    handle(event);
  }
  if (ending_ != ending::none) return stream.consume(stream.input().size());
  if (stream.closed_locally() || (paused_ ? stream.failure().has_value() : stream.input_over())) {
    end_input(ending::cut, close_code::abnormal,
              stream.failure() ? stream.failure()->message() : "the connection ended without a close frame");
  }
}

void socket_core::handle(frame_event& event) {
  switch (event.what) {
    case frame_event::kind::message: return deliver(reader_.take_message());
    case frame_event::kind::ping: return answer_ping(std::move(event.payload));
    case frame_event::kind::close: return end_input(ending::close_frame, event.code, event.payload.view());
    case frame_event::kind::violation: return end_input(ending::violation, event.code, event.payload.view());
    default: return;
  }
}

void socket_core::deliver(message&& arrived) {
  if (phase_ != phase::open) return;
  handler_is_busy_ = true;
  message_waiter* const receiver = receives_.next();
  receiver != nullptr ? receiver->deliver(std::move(arrived)) : waiting().messages.push(std::move(arrived));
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

message socket_core::pop_message() noexcept {
  message first = backlog_->messages.pop();
  handler_is_busy_ = true;
  if (paused_ && !backlog_->messages.full()) advance_soon();
  return first;
}

message socket_core::take_message() noexcept {
  message first = pop_message();
  free_empty_backlog();
  return first;
}

void socket_core::add_receiver(message_waiter& receiver) noexcept {
  receives_.push_back(receiver);
  serve_receives();
  free_empty_backlog();
}

void socket_core::serve_receives() noexcept {
  receives_.serve([this](message_waiter& first) {
    if (has_message() || has_closed()) {
      first.deliver(has_message() ? received(pop_message()) : std::nullopt);
      return true;
    }
    handler_is_busy_ = false;
    if (phase_ == phase::answering) advance_soon();
    return false;
  });
}

template <class Append>
bool socket_core::queue(std::size_t size, Append append) noexcept {
  net::detail::send_queue& out = io().output();
  largest_unsent_ = std::max(out.empty() ? 0 : largest_unsent_, static_cast<std::uint32_t>(size));
  try {
    append(out);
  } catch (...) {
    io().fail(xf::detail::current_error());
    return false;
  }
  io().flush_soon();
  return true;
}

bool socket_core::write(message&& outgoing) noexcept {
  return queue(outgoing.data().size(), [&](net::detail::send_queue& out) { writer_.write(out, std::move(outgoing)); });
}

void socket_core::write(publication& published) noexcept {
  const std::optional<int> form = writer_.shared_form();
  if (!form) return static_cast<void>(write(message(published.content())));
  queue(published.content().data().size(), [&](net::detail::send_queue& out) { out.push(published.frame(*form)); });
}

class socket_core::waiting_publication final : public socket_waiter, public xf::detail::pooled {
 public:
  waiting_publication(socket_core& owner, std::shared_ptr<publication> published) noexcept
      : owner_(owner), published_(std::move(published)) {}

  std::size_t size() const noexcept { return published_->content().data().size() + queued_overhead; }

 private:
  bool advance() noexcept override {
    const std::unique_ptr<waiting_publication> done(this);
    unlink();
    backlog& all = *owner_.backlog_;
    all.waiting_publication_size -= size();
    if (all.waiting_publication_size == 0) all.largest_waiting_publication = 0;
    if (owner_.writes_messages()) owner_.write(*published_);
    return true;
  }

  socket_core& owner_;
  const std::shared_ptr<publication> published_;
};

void socket_core::publish(const std::shared_ptr<publication>& published) noexcept {
  if (!has_waiting_sends()) return write(*published);
  try {
    auto* const waiter = new waiting_publication(*this, published);
    backlog_->sends.push_back(*waiter);
    backlog_->waiting_publication_size += waiter->size();
    backlog_->largest_waiting_publication = std::max(backlog_->largest_waiting_publication, waiter->size());
  } catch (...) {
    io().fail(xf::detail::current_error());
  }
}

std::size_t socket_core::lag() const noexcept {
  std::size_t unsent = io().output().size();
  std::size_t largest = largest_unsent_;
  if (backlog_ != nullptr) {
    unsent += backlog_->waiting_publication_size;
    largest = std::max(largest, backlog_->largest_waiting_publication);
  }
  return std::max(unsent, largest) - largest;
}

void socket_core::serve_sends() noexcept {
  backlog& all = *backlog_;
  if (all.owed_pong) {
    try {
      answer_ping(*std::exchange(all.owed_pong, std::nullopt));
    } catch (...) {
      io().fail(xf::detail::current_error());
    }
  }
  all.sends.serve([](socket_waiter& first) { return first.advance(); });
  if (phase_ == phase::flushing) steer_closing();
  if (!all.sends.empty() || all.owed_pong) io().notify_when_sent();
}

void socket_core::expect_silence() noexcept {
  awaits_pong_ = false;
  if (ping_interval_.count() != 0) loop().arm(*this, ping_interval_);
}

// While output is queued the stream's write timeout finds a dead peer, and while input is paused no pong can be seen.
void socket_core::keep_alive() {
  if (!io().drained() || !io().accepts_output()) return expect_silence();
  if (awaits_pong_ && !paused_) return close(close_code::abnormal, "the peer did not answer a ping");
  writer_.write_control(io().output(), opcode::ping, {});
  io().flush_soon();
  awaits_pong_ = true;
  loop().arm(*this, ping_timeout_);
}

}  // namespace xf::websocket::detail
