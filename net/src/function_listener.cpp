#include <xfuture/net/transport.hpp>

#include "net/internal/listener_core.hpp"
#include "net/internal/native_address.hpp"
#include "net/internal/stream_core.hpp"
#include "net/src/future_slot.hpp"

namespace xf::net {
namespace {

/// Whether it is that of a closed future, also when it has left a coroutine as an exception. An error that only has
/// the same kind, as when one peer leaves early, must not close a listener.
bool is_closed_future(const error& why) noexcept { return why.message() == error::closed().message(); }

class function_listener final : public detail::listener_core {
 public:
  function_listener(detail::loop_core& owner, unique_function<xfuture<stream>()> accept, address local) noexcept
      : listener_core(owner, std::move(local)), accept_(std::move(accept)) {}

 private:
  stream take_next() override {
    for (;;) {
      if (!accepting_.busy()) start_accepting();
      if (!accepting_.ended()) return {};
      result<stream> outcome = accepting_.take();
      const bool was_cancelled = std::exchange(cancelled_, false);
      if (closed()) {
        finish();
        return {};
      }
      if (outcome) return checked(std::move(outcome).value());
      if (was_cancelled && outcome.error().is(error_kind::cancelled)) continue;
      const bool is_over = outcome.state() != future_state::failed || is_closed_future(outcome.error());
      if (!is_over) outcome.error().raise();
      close();
      return {};
    }
  }

  void start_accepting() noexcept {
    is_calling_ = true;
    accepting_.start([this] { return accept_(); });
    is_calling_ = false;
    if (closed()) accepting_.cancel();
  }

  stream checked(stream accepted) const {
    if (!accepted.valid() || &detail::core_of(accepted).loop() != &loop()) {
      detail::error_at("accept on", local(), error_kind::argument,
                       "the function gave an empty stream, or one that is on another loop")
          .raise();
    }
    return accepted;
  }

  void on_accepted() noexcept {
    if (!closed()) return serve_waiters();
    accepting_.take();
    finish();
  }

  void on_no_waiters() noexcept override {
    if (!accepting_.busy()) return;
    cancelled_ = true;
    accepting_.cancel();
  }

  // The function may itself close the listener, and must then outlive its call.
  void stop_listening() noexcept override {
    accepting_.cancel();
    if (accepting_.ended()) accepting_.take();
    if (!accepting_.busy() && !is_calling_) finish();
  }

  void finish() noexcept {
    accept_ = {};
    stopped_listening();
  }

  unique_function<xfuture<stream>()> accept_;
  detail::future_slot<stream> accepting_{loop(), [this] { on_accepted(); }};
  bool cancelled_ = false;
  bool is_calling_ = false;
};

}  // namespace

listener make_listener(unique_function<xfuture<stream>()> accept, address local) {
  if (!accept) throw exception(error_kind::argument, "make a listener", "the callable is empty");
  detail::loop_core& owner = detail::loop_core::current("make a listener");
  return detail::adopt_listener(new function_listener(owner, std::move(accept), std::move(local)));
}

}  // namespace xf::net
