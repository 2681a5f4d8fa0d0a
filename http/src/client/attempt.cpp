#include "http/src/client/attempt.hpp"

#include "http/src/client/client_exchange.hpp"
#include "http/src/client/connector.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::detail {
namespace {

// A server is unlikely to have closed a connection within this time after the loop last looked.
constexpr clock::duration longest_unwatched_pause = std::chrono::milliseconds(10);
constexpr std::size_t rough_size_of_a_call = 2048;

}  // namespace

void attempt::send() {
  if (call_.phase != request_phase::queued) call_.enter(request_phase::queued);
  origin_ =
      &call_.client->local_pool().origin_for(*call_.client, call_.message.where, offers_upgrade(call_.message.fields));
  // A loop that has not run for a while first has to hear which connections have been closed meanwhile.
  if (origin_->has_connections() && call_.loop.time_since_poll() > longest_unwatched_pause) {
    return call_.loop.when_idle(after_poll_);
  }
  // It is the server's slowness that makes requests pile up. Their bodies are the caller's own.
  if (!origin_->serves_at_once()) {
    while_queued_ = memory_charge(call_.make_account());
    while_queued_.require(rough_size_of_a_call + call_.message.where.text().size() +
                          headers_access::wire(call_.message.fields).size());
  }
  origin_->enqueue(*this);
}

// The caller may hold a lock that this call's listener needs, since its own call has nothing to do with it.
bool attempt::leave_if_cancelled() noexcept {
  if (!is_ending()) return false;
  call_.loop.operations().postpone_listeners([this] { continue_ending(); });
  return true;
}

void attempt::on_turn_to_dial() noexcept {
  try {
    const local_scope fresh = task_locals().enter();  // whichever call gave it its turn, the connection is the pool's
    dial_ = connect_to(call_, origin_->proxy(), origin_->mode());
  } catch (...) {
    origin_->dial_ended();
    return fail_with_current_error();
  }
  if (!dial_watch_.wait_for(dial_, call_.loop)) finish_dial();
}

// A connection that was made though the call is ending is the pool's.
void attempt::finish_dial() noexcept {
  // Only a loop that stops cancels it from outside.
  const future_state ending = dial_.state() == future_state::cancelled ? future_state::closed : future_state::failed;
  client_connection* made = nullptr;
  try {
    net::stream connected = std::exchange(dial_, {}).get();
    // A relay's connections are all for the server whose requests it passes on.
    const account_handle& budget = call_.options().raw ? call_.account_above() : call_.client->budget();
    made = new client_connection(std::move(connected), origin_->mode(), call_.options(),
                                 memory_account::shared_of(budget));
  } catch (...) {
    origin_->dial_ended();
    return take_failure(call_.ending_for(ending, xf::detail::current_error()));
  }
  if (!is_ending()) return origin_->adopt(*made, this);
  origin_->adopt(*made, nullptr);
  note_released();
}

void attempt::on_connection(client_connection& granted) noexcept {
  needs_new_connection = false;
  while_queued_.set(0);
  try {
    granted.open(call_, origin_->proxy());
  } catch (...) {
    fail_with_current_error();
  }
}

void attempt::fail_with_current_error() noexcept {
  take_failure(call_.ending_for(future_state::failed, xf::detail::current_error()));
}

void attempt::take_failure(const early_ending& ending) noexcept {
  needs_new_connection = ending.fate == request_fate::met_dead_connection;
  resume([&] { on_failure(ending); });
}

bool attempt::let_go() noexcept {
  after_poll_.unlink();
  if (pool_waiter::linked()) origin_->withdraw(*this);
  dial_.cancel();
  if (call_.under_way != nullptr) call_.under_way->end_as(future_state::cancelled, xf::error::cancelled());
  return !dial_.valid() && call_.under_way == nullptr;
}

}  // namespace xf::http::detail
