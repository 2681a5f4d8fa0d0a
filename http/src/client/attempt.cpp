#include "http/src/client/client_exchange.hpp"
#include "http/src/client/connector.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::detail {
namespace {

// A server is unlikely to have closed a connection within this time after the loop last looked.
constexpr clock::duration longest_unwatched_pause = std::chrono::milliseconds(10);

// Waits in the pool's queue, and dials if it is told to. Once it has an exchange, that reports for it.
class attempt final : public xf::detail::loop_operation<response>,
                      private pool_waiter,
                      private xf::detail::loop_resource,
                      private xf::detail::timer {
 public:
  explicit attempt(const call_handle& request)
      : loop_operation(request->loop), call_(request), url_(request->message.where) {
    needs_new_connection = std::exchange(request->fate, request_fate::unknown) == request_fate::met_dead_connection;
  }

  std::string describe() const override { return "HTTP request to " + std::string(url_.origin()); }

 private:
  void start() noexcept override {
    loop().add(static_cast<loop_resource&>(*this));
    join_queue();
  }

  void join_queue() noexcept {
    try {
      if (call_->settings.deadline != clock::never) arm(call_->settings.deadline);
      origin_ = &call_->client->origin_of(url_, offers_upgrade(call_->message.fields));
      call_->phase = request_phase::queued;
      // A loop that has not run for a while first has to hear which connections have been closed meanwhile.
      if (origin_->has_connections() && loop().time_since_poll() > longest_unwatched_pause) {
        return loop().when_idle(after_poll_);
      }
      origin_->enqueue(*this);
    } catch (...) {
      end_as(future_state::failed, xf::detail::current_error());
    }
  }

  void on_turn_to_dial() noexcept override {
    try {
      dial_ = connect_to(url_, origin_->proxy(), origin_->mode(), call_->options(), call_->phase);
    } catch (...) {
      origin_->dial_ended();
      return end_as(future_state::failed, xf::detail::current_error());
    }
    if (!dial_watch_.wait_for(dial_, loop())) finish_dial();
  }

  // A connection that was made in spite of an ending is the pool's.
  void finish_dial() noexcept {
    // Only a loop that stops cancels it from outside.
    if (dial_.state() == future_state::cancelled) note_ending(future_state::closed, xf::error::closed());
    client_connection* made = nullptr;
    try {
      made = new client_connection(std::exchange(dial_, {}).get(), origin_->mode(), call_->options());
    } catch (...) {
      note_ending(future_state::failed, xf::detail::current_error());
    }
    if (made != nullptr && !ending_) return origin_->adopt(*made, this);
    made != nullptr ? origin_->adopt(*made, nullptr) : origin_->dial_ended();
    if (ending_) ending_->report_to(*this);
  }

  void on_connection(client_connection& granted) noexcept override {
    try {
      exchange_ = &granted.open(call_, *this, origin_->proxy());
    } catch (...) {
      end_as(future_state::failed, xf::detail::current_error());
    }
  }

  void note_ending(future_state state, const xf::error& cause) noexcept {
    if (!ending_) ending_ = {state, call_->failure(cause)};
  }

  void end_as(future_state state, const xf::error& cause) noexcept {
    if (exchange_ != nullptr) return exchange_->end_as(state, cause);
    note_ending(state, cause);
    if (pool_waiter::linked()) origin_->withdraw(*this);
    if (dial_.valid()) {
      dial_.cancel();
    } else if (ending_) {
      ending_->report_to(*this);
    }
  }

  void on_cancel() noexcept override { end_as(future_state::cancelled, xf::error::cancelled()); }
  void on_time() noexcept override { end_as(future_state::failed, deadline_passed()); }
  void on_loop_stop() noexcept override { end_as(future_state::closed, xf::error::closed()); }
  void withdraw() noexcept override {
    disarm();
    after_poll_.unlink();
    loop_resource::unlink();
  }

  const call_handle call_;
  const url url_;
  origin* origin_ = nullptr;  // valid while it is queued or dials
  xfuture<net::stream> dial_;
  client_exchange* exchange_ = nullptr;
  std::optional<early_ending> ending_;
  method_hook<future_watch, &attempt::finish_dial> dial_watch_{*this};
  method_hook<xf::detail::work, &attempt::join_queue> after_poll_{*this};
};

}  // namespace

xfuture<response> send_once(const call_handle& request) {
  return (new attempt(request))->launch(xf::detail::budget_rule::ignore);
}

}  // namespace xf::http::detail
