#pragma once

#include <optional>

#include "http/src/h2/stream.hpp"
#include "http/src/server/h1_response.hpp"
#include "http/src/server/h2_intake.hpp"
#include "http/src/server/responder.hpp"

namespace xf::http::detail {

class h2_connection;

/// One HTTP/2 request and its response. It deletes itself when its stream has closed and its handler has ended.
class h2_exchange final : public h2::stream, private response_wire, public xf::detail::pooled {
 public:
  h2_exchange(h2_connection& connection, std::int32_t id) noexcept;

 private:
  void advance() noexcept override;
  bool on_head(const h2::field_block& block) override;

  void wake() noexcept override { stream::wake(); }
  void wake_soon() noexcept override { stream::wake(); }
  void wake_when_sent() noexcept override { stream::wake_when_sent(); }
  std::optional<xf::error> objection(int status) const noexcept override;
  token drain_notice() const noexcept override;
  bool carries_body(int status) const noexcept override { return terms_.carries_body(status); }
  void write_head(const response& message, std::optional<std::uint64_t> size) override;
  void write_data(bytes data) override { write(std::move(data)); }
  void write_end(const headers& trailers) override { finish(trailers); }
  bool opens_tunnel(int status) const override;
  void write_tunnel_head(const response& message) override;
  void break_off() noexcept override { stream::break_off(); }
  bool has_room() const noexcept override { return stream::has_room(); }
  std::size_t unsent() const noexcept override { return stream::unsent(); }

  void begin() noexcept;
  void serve();
  h1::verdict judge(h1::request_head& head) const noexcept;
  void refuse(const h1::verdict& why);
  void write_whole(response& message);
  void list_fields(int status, const headers& fields);
  void continue_responding() noexcept;
  void start_tunnel(agreed_tunnel agreed) noexcept;
  void end_handler() noexcept;

  h2_connection& connection_;
  xf::detail::byte_buffer head_;  // as HTTP/1 would have it, until it is served
  xf::detail::byte_buffer protocol_;
  h2_intake intake_;
  std::unique_ptr<responder> responder_;
  request_terms terms_;
  bool head_too_large_ = false;
  bool path_is_absolute_ = false;
  bool handling_ = false;
};

}  // namespace xf::http::detail
