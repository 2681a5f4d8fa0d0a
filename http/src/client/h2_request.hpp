#pragma once

#include <memory>
#include <string>

#include "http/src/client/request_wire.hpp"
#include "http/src/h2/stream.hpp"

namespace xf::http::detail {

class h2_client_connection;

/// One request of a client on a stream of its own. A request to upgrade goes out as an extended CONNECT, and the
/// answer that accepts it comes back as a 101. It deletes itself when it has been released and its stream has closed.
class h2_request final : public h2::stream, public request_wire, public xf::detail::pooled {
 public:
  /// If it throws, nothing has changed.
  static request_wire& open(h2_client_connection& connection, const outgoing_head& head, wire_observer& observer);

  h2_request(h2_client_connection& connection, std::string_view method, wire_observer& observer) noexcept;

 private:
  /// It is kept, since only the server's settings say whether it may be sent.
  struct upgrade {
    url where;
    headers fields;
    std::string protocol;
    std::optional<std::string> key;  // of a WebSocket handshake, which HTTP/2 does without
    bool was_sent = false;
  };

  void advance() noexcept override;
  bool on_head(const h2::field_block& block) override;

  bool has_room() noexcept override { return !closed() && stream::has_room(); }
  void write_data(bytes data) override { write(std::move(data)); }
  void write_end(const headers& trailers) override { finish(trailers); }
  bool flushed() noexcept override;
  std::optional<incoming_head> read_head(bool with_reason) override;
  incoming_piece read_body() override;
  headers take_trailers() override { return stream::take_trailers(); }
  net::stream take_tunnel() override { return open_tunnel(); }
  request_fate fate() const noexcept override;
  bool break_off() noexcept override;
  void release() noexcept override;

  void begin(const outgoing_head& head);
  void list_fields(std::string_view method, const url& where, const headers& given);
  void send_upgrade();
  void present_as_switch(incoming_head& head) const;
  bool met_other_protocol() const noexcept;
  void free_place() noexcept;

  h2_client_connection& connection_;
  wire_observer* observer_;  // null once it is released
  const std::string_view method_;
  std::unique_ptr<upgrade> upgrade_;
  xf::detail::byte_buffer heads_;  // those that are still to be read, as HTTP/1 would have them
  const bool follows_an_answer_;
  bool answer_began_ = false;
  bool heads_too_large_ = false;
  bool holds_place_ = true;
};

}  // namespace xf::http::detail
