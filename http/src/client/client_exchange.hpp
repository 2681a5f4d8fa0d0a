#pragma once

#include <optional>

#include "http/src/client/call_state.hpp"
#include "http/src/exchange/body_sender.hpp"

namespace xf::http::detail {

/// A client's side of an exchange: it sends one request, and makes a response of what comes back. It reports to its
/// attempt at the answer's head if the body is still coming, and otherwise only after it has let go of all it holds.
class client_exchange final : public exchange, private xf::detail::timer {
 public:
  /// `proxy` is null if the connection leads straight to the server.
  client_exchange(client_connection& connection, driver& owner, stream_handle opened, call_state& request,
                  const proxy_server* proxy) noexcept;

  /// Gives the request up, unless its answer is whole. It only takes a note.
  void end_as(future_state state, const xf::error& cause) noexcept;
  /// The call is about to end with a streamed answer, for which its deadline still holds.
  void keep_deadline();

 private:
  enum class stage : std::uint8_t { awaiting_head, receiving, leaving, tunnelling };
  enum class sending : std::uint8_t { head, awaits_continue, body, flushing, over };

  bool advance() noexcept override;
  void on_head(incoming_head& head) noexcept override;
  void on_body_dropped() noexcept override;
  void on_time() noexcept override { end_as(future_state::failed, deadline_passed()); }
  void on_silence() noexcept;

  void send();
  void send_head();
  void report_upload();
  void take_head(incoming_head& head);
  void take_answer();
  void take_tunnel();
  void follow_body();
  xf::error why_broken() const noexcept;
  request_fate fate();
  bool stop_sending() noexcept;
  bool let_go() noexcept;
  void report() noexcept;

  client_connection& connection_;
  xf::detail::counted<call_state> call_;  // until it has reported its end
  const proxy_server* const proxy_;
  body_sender sender_{*this};
  std::optional<response> answer_;
  std::optional<std::uint64_t> answer_length_;
  std::optional<transfer_progress> uploaded_;  // while `on_upload` watches a body
  std::optional<early_ending> ending_;
  xf::detail::method_hook<xf::detail::coarse_timer, &client_exchange::on_silence> silence_{*this};
  unsigned interim_heads_ = 0;
  stage stage_ = stage::awaiting_head;
  sending sending_ = sending::head;
  const bool follows_an_answer_;
  const bool was_sent_before_;
  bool starts_tunnel_ = false;
  bool has_streamed_ = false;
  bool is_long_ = false;
};

}  // namespace xf::http::detail
