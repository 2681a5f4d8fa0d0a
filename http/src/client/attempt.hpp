#pragma once

#include "core/internal/future_watch.hpp"
#include "http/src/client/step.hpp"

namespace xf::http::detail {

/// The innermost step, which sends one request: it waits in the pool's queue, dials if it is told to, and starts an
/// exchange on the connection that it gets. It is used again for each redirect and replay.
class attempt final : public step, private pool_waiter {
 public:
  using step::step;

  // For its exchange. Each may delete it.
  void take_answer(response&& answer) noexcept {
    resume([&] { on_answer(std::move(answer)); });
  }
  void note_released() noexcept {
    resume([this] { on_released(); });
  }
  void take_failure(const early_ending& ending) noexcept;

 private:
  void send() override;
  bool let_go() noexcept override;
  bool leave_if_cancelled() noexcept override;
  void on_turn_to_dial() noexcept override;
  void on_connection(client_connection& granted) noexcept override;
  void send_after_poll() noexcept {
    resume([this] { send(); });
  }
  void finish_dial() noexcept;
  void fail_with_current_error() noexcept;

  origin* origin_ = nullptr;  // valid while it is queued or dials
  xfuture<net::stream> dial_;
  xf::detail::method_hook<xf::detail::future_watch, &attempt::finish_dial> dial_watch_{*this};
  xf::detail::method_hook<xf::detail::work, &attempt::send_after_poll> after_poll_{*this};
  memory_charge while_queued_;
};

}  // namespace xf::http::detail
