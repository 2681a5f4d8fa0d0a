#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "http/src/exchange/exchange.hpp"
#include "http/src/server/responder.hpp"
#include "http/src/server/running_tunnel.hpp"

namespace xf::http::detail {

class server_connection;

/// A server's side of an exchange: it makes the request, calls the handler, and knows which answers suit that request.
/// A reply that is whole is sent at once, and any other gets a `responder`. The request's body comes in beside it.
class server_exchange final : public exchange {
 public:
  /// `event` is the request's head, or its fault.
  server_exchange(server_connection& connection, driver& owner, stream_handle opened, message_event& event,
                  std::uint32_t number) noexcept;

  // For its connection.
  std::uint32_t number() const noexcept { return number_; }
  bool awaits_admission() const noexcept { return phase_ == phase::waiting; }
  void send_interim(int status, const headers& fields);

  // For its responder.
  /// The method and the start of the path, for the log. The query is left out, since it may hold secrets.
  std::string_view request_line() const noexcept { return {line_.data(), line_size_}; }
  token drain_notice() const noexcept;
  /// Why the request must be refused though its handler has answered with `message`, if it must.
  std::optional<xf::error> objection(const response& message) const noexcept;
  bool carries_body(int status) const noexcept;
  /// Returns whether a body is to follow. `size` is that of the response's body, if it is known.
  bool send_head(const response& message, std::optional<std::uint64_t> size);
  /// Throws why, unless a response with that status can make a tunnel of the exchange.
  void check_tunnel(int status) const;
  /// Also takes the tunnel, which starts when the responder is done.
  void send_tunnel_head(response& message);
  /// They run when the response has gone out, or has failed.
  void take_hooks(response& message) noexcept { hooks_ = std::move(access::hooks_of(message)); }
  void note_failure(const xf::error& why) noexcept {
    if (!report_.failure) report_.failure = why;
  }

 private:
  enum class phase : std::uint8_t {
    waiting,    // for the connection to admit its handler
    handling,   // the handler counts against the connection's limit, and so does its body or its tunnel
    reporting,  // the same, until its hooks have heard how the sending has ended
    finishing,  // the stream or the request's body has yet to end
  };

  bool advance() noexcept override;
  void on_flushed(bool is_lost) noexcept override;
  void on_body_wanted() noexcept override;
  void on_body_dropped() noexcept override;

  void take_request(incoming_head& head);
  void serve();
  void send_whole(response& message);
  void send_continue();
  void follow_body() noexcept;
  void give_up_body(const xf::error& why) noexcept;
  void continue_responding() noexcept;
  void start_tunnel() noexcept;
  void note_progress() noexcept;
  void report(bool is_lost) noexcept;
  void begin_handler(phase first) noexcept;
  void end_handler() noexcept;

  server_connection& connection_;
  std::optional<request> request_;  // until its handler is called
  finish_hooks hooks_;
  std::unique_ptr<responder> responder_;
  std::unique_ptr<tunnel_task> tunnel_task_;
  send_report report_;
  std::uint64_t body_given_ = 0;  // to the stream
  std::optional<std::uint64_t> announced_;
  const std::uint32_t number_;
  phase phase_ = phase::waiting;
  bool is_head_;
  bool is_connect_ = false;
  bool wants_upgrade_ = false;
  bool input_is_for_tunnel_ = false;
  bool owes_continue_ = false;
  bool sent_head_ = false;
  std::uint8_t line_size_ = 0;
  std::array<char, 200> line_;
};

}  // namespace xf::http::detail
