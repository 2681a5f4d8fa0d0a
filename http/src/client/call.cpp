#include "core/internal/loop_operation.hpp"
#include "http/src/client/attempt.hpp"
#include "http/src/client/client_exchange.hpp"
#include "http/src/client/wrappers.hpp"

namespace xf::http::detail {
namespace {

// Most calls end long before their deadline, so until it is this near it has a coarse timer, which costs less.
constexpr clock::duration near_deadline = std::chrono::seconds(1);

// The outermost step, which owns the others, keeps the deadline, and ends the future.
class call final : public xf::detail::loop_operation<response>,
                   private step,
                   private xf::detail::loop_resource,
                   private xf::detail::timer {
 public:
  explicit call(xf::detail::counted<call_state> shared)
      : loop_operation(shared->loop), step(*shared), url_(shared->message.where), shared_(std::move(shared)) {}

  std::string describe() const override { return "HTTP request to " + std::string(url_.origin()); }

 private:
  void start() noexcept override {
    loop().add(static_cast<loop_resource&>(*this));
    call_.innermost = &attempt_;
    resume([this] {
      if (const clock::time_point deadline = call_.settings.deadline; deadline != clock::never) {
        const clock::duration until_near = deadline - near_deadline - loop().now();
        until_near > near_deadline ? loop().arm(far_timer_, until_near) : arm(deadline);
      }
      call_.message.add_defaults(call_.options());
      send();
    });
  }

  void on_answer(response&& answer) override {
    if (call_.under_way != nullptr) call_.under_way->keep_deadline();
    resolve(std::move(answer));
  }
  void on_released() override {}
  void on_failure(const early_ending& ending) noexcept override {
    if (!ending_) ending_ = ending;
    continue_ending();
  }

  bool is_ending() const noexcept override { return ending_ || cancel_requested(); }
  void continue_ending() noexcept override {
    if (!ending_) ending_ = call_.ending_for(future_state::cancelled, xf::error::cancelled());
    const early_ending told = *ending_;
    if (!let_go()) return;
    if (told.state == future_state::closed) return close();
    told.state == future_state::cancelled ? cancel(told.why) : fail(told.why);
  }

  void on_cancel() noexcept override { continue_ending(); }
  void on_deadline_near() noexcept {
    resume([this] { arm(call_.settings.deadline); });
  }
  void on_time() noexcept override { on_failure(call_.ending_for(future_state::failed, deadline_passed())); }
  void on_loop_stop() noexcept override { on_failure(call_.ending_for(future_state::closed, xf::error::closed())); }
  void withdraw() noexcept override {
    disarm();
    far_timer_.disarm();
    loop_resource::unlink();
    call_.innermost = nullptr;
  }

  const url url_;
  const xf::detail::counted<call_state> shared_;
  std::optional<early_ending> ending_;
  xf::detail::method_hook<xf::detail::coarse_timer, &call::on_deadline_near> far_timer_{*this};

  buffering buffering_{this};
  decoding decoding_{&buffering_};
  redirects redirects_{&decoding_};
  cookies cookies_{&redirects_};
  replay replay_{&cookies_};
  attempt attempt_{&replay_};
};

}  // namespace

xfuture<response> start_call(client_core& client, outgoing& message, call_settings&& settings) {
  auto shared = xf::detail::counted<call_state>::adopt(new call_state(client, std::move(message), std::move(settings)));
  return (new call(std::move(shared)))->launch(xf::detail::budget_rule::ignore);
}

}  // namespace xf::http::detail
