#include "http/src/exchange/exchange.hpp"

#include <algorithm>
#include <utility>

#include "http/src/exchange/driver.hpp"
#include "http/src/exchange/tunnel_end.hpp"

namespace xf::http::detail {
namespace {

constexpr clock::duration time_for_peer_to_stop = std::chrono::seconds(2);
// A guess at an exchange itself, its request and its handler.
constexpr std::size_t memory_of_an_exchange = 2048;
constexpr std::size_t most_output_counted = std::size_t{8} * 1024 * 1024;

}  // namespace

exchange::exchange(driver& owner, stream_handle opened) noexcept
    : driver_(owner), io_(owner.io()), stream_(std::move(opened)) {
  stream_->user = this;
  owner.exchanges_.push_back(*this);
  owner.due_.push_back(*this);
  owner.turn_soon();
}

exchange::~exchange() {
  if (tunnel_ != nullptr) tunnel_->leave_carrier();
  if (counted_.all != 0) driver_.recount(counted_, {});
  list_node<exchange>::unlink();
  due_node::unlink();
}

void exchange::wake() noexcept {
  if (yields_ || outlasts_stream_) return;
  due_node::unlink();
  driver_.due_.push_back(*this);
  driver_.turn_soon();
}

void exchange::wake_next_turn() noexcept {
  yields_ = true;
  due_node::unlink();
  driver_.due_next_turn_.push_back(*this);
}

void exchange::wake_when_sent() noexcept {
  if (!due_node::linked()) driver_.due_when_sent_.push_back(*this);
}

void exchange::note(message_event& event) noexcept {
  wake();
  switch (event.kind) {
    case event_kind::head: on_head(event.head); break;
    case event_kind::data: receiver_.note_data(event.data); break;
    case event_kind::end: receiver_.note_trailers(std::move(event.head.fields)); return receiver_.note_end();
    case event_kind::malformed: return receiver_.note_malformed(event.fault);
    default: return;
  }
  if (event.last) receiver_.note_end();
}

void exchange::note_data(bytes data, bool last) noexcept {
  wake();
  receiver_.note_data(std::move(data));
  if (last) receiver_.note_end();
}

bool exchange::take_turn() noexcept {
  yields_ = false;
  if (stream_->input() == input_state::cut) receiver_.note_cut();
  if (tunnel_ != nullptr) tunnel_->follow_carrier();
  if (advance()) return !outlasts_stream_;
  const std::size_t before = counted_.all;
  count_memory();
  if (counted_.all > before && receiver_.unread() != 0 && receiver_.state() == body_receiver::progress::arriving &&
      !driver_.may_hold(0)) {
    receiver_.refuse_unread();
  }
  steer_timer();
  return false;
}

void exchange::count_memory() noexcept {
  const std::size_t output = stream_->queued() != 0 ? stream_->queued_memory() : 0;
  const std::size_t input = receiver_.unread() + (tunnel_ != nullptr ? tunnel_->input().size() : 0);
  driver_.recount(counted_,
                  {memory_of_an_exchange + head_size_ + input + output, std::min(output, most_output_counted)});
}

void exchange::outlast_stream() noexcept {
  outlasts_stream_ = true;
  last_byte_at_ = stream_->last_byte_at();
  timer_.disarm();
  driver_.recount(counted_, {memory_of_an_exchange + head_size_});
  release_stream();
  list_node<exchange>::unlink();
  due_node::unlink();
  driver_.flushing_.push_back(*this);
}

std::uint64_t exchange::unsent() const noexcept {
  const std::uint64_t end = stream_ != nullptr ? stream_->last_byte_at() : last_byte_at_;
  return (stream_ != nullptr ? stream_->queued() : 0) + end - std::min(end, driver_.flushed_);
}

// A peer can read a whole message and leave before the news that it was sent gets here.
bool exchange::lost_tail() const noexcept { return driver_.has_lost_output() && unsent() != 0; }

std::optional<xf::error> exchange::cause_of_end() const noexcept {
  if (stalled_) return xf::error(error_kind::timeout, "", "the peer took nothing within the write timeout");
  if (driver_.machine().failure()) return driver_.machine().failure();
  const reset_cause cause = stream_ != nullptr ? stream_->cause() : reset_cause::none;
  if (cause != reset_cause::none && cause != reset_cause::connection_ended) return stream_->why_reset();
  return io().failure() ? std::optional(*io().failure()) : std::nullopt;
}

xf::error exchange::why_ended() const noexcept {
  return cause_of_end().value_or(xf::error(error_kind::closed, "", "the connection was closed"));
}

void exchange::drop_input(std::uint64_t most, clock::duration patience) noexcept {
  drop_patience_ = patience;
  if (stream_ != nullptr) stream_->drop_input(most);
  wake();
}

void exchange::cancel_stream() noexcept {
  stream_->cancel();
  wake();
}

net::stream exchange::open_tunnel() {
  if (!driver_.machine().multiplexes()) {
    driver_.give_up_transport();
    return driver_.transport();
  }
  tunnel_ = new tunnel_end(*this);
  wake();
  return net::detail::adopt_stream(tunnel_);
}

// The transport times what it holds itself. This is for data that waits for a window, and for a peer that sends on.
void exchange::steer_timer() noexcept {
  timing wanted = stream_->queued() != 0 ? timing::output : timing::nothing;
  if (stream_->sent_end() && !stream_->closed()) {
    if (stream_->input() == input_state::dropping) wanted = timing::dropping;
    if (stream_->input() == input_state::stopped) wanted = timing::stopping;
  }
  const bool has_moved = std::exchange(last_byte_at_, stream_->last_byte_at()) != stream_->last_byte_at();
  if (std::exchange(timing_, wanted) == wanted && !has_moved) return;
  switch (wanted) {
    case timing::nothing: return timer_.disarm();
    case timing::output: return loop().arm(timer_, io().limits().write_timeout);
    case timing::dropping: return loop().arm(timer_, drop_patience_);
    case timing::stopping: return loop().arm(timer_, time_for_peer_to_stop);
  }
}

void exchange::on_time() noexcept {
  if (std::exchange(timing_, timing::nothing) == timing::output) {
    stalled_ = stream_->is_stalled();
    if (!stalled_) return steer_timer();
  } else {
    stream_->drop_input(0);
  }
  cancel_stream();
}

}  // namespace xf::http::detail
