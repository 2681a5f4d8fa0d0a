#pragma once

#include "http/src/client/client_connection.hpp"
#include "http/src/client/h2_liveness.hpp"
#include "http/src/h2/session.hpp"

namespace xf::http::detail {

/// Carries as many requests at once as its server allows, each on an `h2_request`.
class h2_client_connection final : public client_connection,
                                   public h2::session,
                                   private h2_liveness::subject,
                                   private xf::detail::loop_resource {
 public:
  h2_client_connection(net::stream connected, std::size_t head_limit);

  // For its requests.
  std::size_t head_limit() const noexcept { return head_limit_; }
  using session::has_peer_settings;
  /// Gives `asking` a turn once they have come.
  void await_settings(h2::turn& asking) noexcept;
  bool allows_extended_connect() const noexcept;
  /// Whether any answer has come on it.
  bool has_served() const noexcept { return has_served_; }
  void note_answer() noexcept {
    has_served_ = true;
    liveness_.note_answer();
  }
  /// A request's stream is free for another, which may start in this call. `gave_up` means that it was cancelled.
  void request_ended(bool gave_up) noexcept;

 private:
  request_wire& open(const outgoing_head& head, wire_observer& observer) override;
  bool usable() const noexcept override;
  void close() noexcept override;
  bool multiplexes() const noexcept override { return true; }

  void on_input() noexcept override { liveness_.note_input(); }
  void send_ping() noexcept override { ping(); }
  void on_lost() noexcept override { turn_soon(); }
  void settle() noexcept override;
  // The transport closes itself. Being a resource only keeps the loop going until this has heard of that.
  void on_loop_stop() noexcept override {}
  bool reaches_outside() const noexcept override { return false; }

  void report_load() noexcept;

  const std::size_t head_limit_;
  xf::detail::list<h2::turn> awaiting_settings_;
  h2_liveness liveness_;
  std::size_t requests_ = 0;
  bool has_served_ = false;
  bool retired_ = false;
};

}  // namespace xf::http::detail
