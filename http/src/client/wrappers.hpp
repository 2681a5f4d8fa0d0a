#pragma once

#include <optional>

#include "core/internal/future_watch.hpp"
#include "core/internal/method_hook.hpp"
#include "http/internal/body_source.hpp"
#include "http/internal/piece_queue.hpp"
#include "http/src/client/step.hpp"

// The steps between a call and its attempts, the outermost first.
namespace xf::http::detail {

/// Reads the answer's body into memory, if the settings say so.
class buffering final : public step {
  using step::step;

  void on_answer(response&& answer) override;
  bool let_go() noexcept override;
  void read_on();
  void on_piece() noexcept {
    resume([this] { read_on(); });
  }

  std::optional<response> answer_;
  xfuture<piece> reading_;
  piece_queue pieces_;
  memory_charge charge_;
  xf::detail::method_hook<xf::detail::future_watch, &buffering::on_piece> watch_{*this};
};

/// Undoes the answer's content codings, after `on_download` has counted the bytes that came.
class decoding final : public step {
  using step::step;

  void on_answer(response&& answer) override;
};

/// Follows redirects, by the rules of browsers.
class redirects final : public step {
  using step::step;

  void on_answer(response&& answer) override;
  void on_released() override;
  void change_request();

  bytes location_;
  std::size_t followed_ = 0;
  int status_ = 0;  // of the redirect that is to be followed once its exchange is over
};

/// Adds the jar's cookies to each request, and stores those of each answer.
class cookies final : public step {
  using step::step;

  void send() override;
  void on_answer(response&& answer) override;

  bytes own_;  // what the Cookie field held before
  bool is_secure_ = false;
};

/// Sends a request again if no server can have acted on it twice.
class replay final : public step {
  using step::step;

  void send() override;
  void on_failure(const early_ending& ending) override;
  bool let_go() noexcept override;
  bool may_send_again(request_fate fate) noexcept;
  void on_producer_ended() noexcept { continue_ending(); }

  any_future producer_;
  xf::detail::method_hook<xf::detail::future_watch, &replay::on_producer_ended> watch_{*this};
  unsigned refusals_in_a_row_ = 0;
  bool met_dead_connection_ = false;
};

}  // namespace xf::http::detail
