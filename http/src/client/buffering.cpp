#include <string>

#include "core/internal/ending.hpp"
#include "http/internal/access.hpp"
#include "http/internal/piece_queue.hpp"
#include "http/src/client/call.hpp"
#include "http/src/exchange/future_watch.hpp"
#include "http/src/exchange/method_hook.hpp"

namespace xf::http::detail {
namespace {

// Unlike `body::read_all`, it keeps a request's promises: its errors name the phase, and it lets go before it fails.
class buffering final : public xf::detail::loop_operation<response>, private xf::detail::loop_resource {
 public:
  buffering(const call_handle& request, response answer)
      : loop_operation(request->loop), call_(request), url_(request->message.where), answer_(std::move(answer)) {}

  std::string describe() const override { return "HTTP request to " + std::string(url_.origin()); }

 private:
  void start() noexcept override {
    loop().add(static_cast<loop_resource&>(*this));
    advance();
  }

  void advance() noexcept {
    try {
      if (!ending_ && read_on()) return resolve(std::move(answer_));
    } catch (...) {
      // Only a loop that stops ends a read in any other way.
      const bool has_stopped = reading_.valid() && reading_.state() != future_state::failed;
      note_ending(has_stopped ? future_state::closed : future_state::failed, xf::detail::current_error());
    }
    if (!ending_) return;
    reading_.cancel();
    if (watch_.wait_for(reading_, loop())) return;
    if (reading_.state() == future_state::failed) static_cast<void>(xf::detail::error_of(reading_));
    reading_ = {};
    answer_.body() = {};
    if (!watch_.wait_for(call_->released, loop())) ending_->report_to(*this);
  }

  // Returns whether the body is in memory. It reserves nothing by the announced size, which costs nothing to claim.
  bool read_on() {
    body& content = answer_.body();
    for (;;) {
      if (!reading_.valid()) {
        const std::size_t limit = call_->settings.max_buffered_body;
        if (pieces_.size() + content.size().value_or(0) > limit) {
          throw exception(error_kind::range, "", "the body is larger than " + std::to_string(limit) + " bytes");
        }
        reading_ = content.read();
      }
      if (watch_.wait_for(reading_, loop())) return false;
      if (!xf::detail::has_value(reading_)) xf::detail::error_of(reading_).raise();
      piece next = std::exchange(reading_, {}).get();
      if (!next) break;
      pieces_.append(std::move(*next));
    }
    body whole = pieces_.take_all();
    whole.set_trailers(content.trailers());
    content = std::move(whole);
    return true;
  }

  void note_ending(future_state state, const xf::error& cause) noexcept {
    if (!ending_) ending_ = {state, phase_of(cause) ? cause : call_->failure(cause)};
  }
  void end_as(future_state state, const xf::error& cause) noexcept {
    note_ending(state, cause);
    advance();
  }

  void on_cancel() noexcept override { end_as(future_state::cancelled, xf::error::cancelled()); }
  void on_loop_stop() noexcept override { end_as(future_state::closed, xf::error::closed()); }
  void withdraw() noexcept override { loop_resource::unlink(); }

  const call_handle call_;
  const url url_;
  response answer_;
  xfuture<piece> reading_;
  piece_queue pieces_;
  std::optional<early_ending> ending_;
  method_hook<future_watch, &buffering::advance> watch_{*this};
};

}  // namespace

xfuture<response> read_whole_body(const call_handle& request, response answer) {
  return (new buffering(request, std::move(answer)))->launch(xf::detail::budget_rule::ignore);
}

}  // namespace xf::http::detail
