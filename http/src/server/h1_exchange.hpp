#pragma once

#include <optional>

#include "http/internal/body_inlet.hpp"
#include "http/src/h1/body_decoder.hpp"
#include "http/src/server/h1_response.hpp"
#include "http/src/server/responder.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

class h1_connection;

/// One HTTP/1 request whose body is still coming, or whose response takes time. The two go on side by side, and the
/// exchange is over when both are.
class h1_exchange final : private response_wire, private body_feed, public xf::detail::pooled {
 public:
  enum class sequel : std::uint8_t { next_request, close, linger, tunnel };

  h1_exchange(h1_connection& connection, request_terms terms, bytes request_line) noexcept;

  /// Takes in what has already arrived, so that a fault in it is known before any handler runs.
  body open_body(h1::framing framing, bool expects_continue);
  const std::optional<xf::error>& body_fault() const noexcept { return body_fault_; }

  void start(reply given) noexcept { responder_.start(std::move(given)); }
  void advance() noexcept;
  void on_time() noexcept;

  bool done() const noexcept { return responder_.done() && !body_is_open(); }
  sequel what_follows() const noexcept;
  agreed_tunnel take_tunnel() noexcept { return responder_.take_tunnel(); }

 private:
  enum class reading : std::uint8_t { held, discarding, finished, given_up };

  void wake() noexcept override;
  void wake_soon() noexcept override { io_.notify_soon(); }
  void wake_when_sent() noexcept override { io_.notify_when_sent(); }
  std::optional<xf::error> objection(int /*status*/) const noexcept override { return body_.excess(); }
  token drain_notice() const noexcept override;
  bool carries_body(int status) const noexcept override { return terms_.carries_body(status); }
  void write_head(const response& message, std::optional<std::uint64_t> size) override;
  void write_data(bytes data) override;
  bool carries_files() const noexcept override { return io_.carries_files(); }
  void write_file(const net::detail::file_range& range) override { output().push_file(range); }
  void write_end(const headers& trailers) override;
  bool opens_tunnel(int status) const override;
  void write_tunnel_head(const response& message) override;
  void break_off() noexcept override;
  bool has_room() const noexcept override { return io_.room() != 0; }
  std::size_t unsent() const noexcept override;

  void on_body_wanted() noexcept override;
  void on_body_dropped() noexcept override;

  bool body_is_open() const noexcept { return reading_ == reading::held || reading_ == reading::discarding; }
  net::detail::send_queue& output();
  void send_continue();
  void feed() noexcept;
  bool decode();
  void give_up_body(const xf::error& why) noexcept;
  void steer_timer(bool made_progress) noexcept;

  h1_connection& connection_;
  net::detail::stream_core& io_;
  responder responder_;
  request_terms terms_;
  const bool client_keeps_alive_;
  h1::framing_kind response_framing_ = h1::framing_kind::none;
  bool head_written_ = false;

  h1::body_decoder decoder_;
  body_inlet body_;
  std::optional<xf::error> body_fault_;
  std::uint64_t discarded_ = 0;
  reading reading_ = reading::finished;
  bool owes_continue_ = false;
  bool timing_ = false;
};

}  // namespace xf::http::detail
