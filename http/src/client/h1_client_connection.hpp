#pragma once

#include "http/src/client/client_connection.hpp"
#include "http/src/h1/body_decoder.hpp"
#include "http/src/h1/response_parser.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

/// Carries one HTTP/1 exchange at a time, and so is its own wire.
class h1_client_connection final : public client_connection,
                                   private request_wire,
                                   private net::detail::stream_observer,
                                   private xf::detail::work,
                                   public xf::detail::pooled {
 public:
  h1_client_connection(net::stream connected, std::size_t head_limit);

 private:
  request_wire& open(const outgoing_head& head, wire_observer& observer) override;
  bool usable() const noexcept override { return io_->accepts_output() && !io_->input_over() && io_->input().empty(); }
  void close() noexcept override;
  bool multiplexes() const noexcept override { return false; }

  bool has_room() noexcept override;
  void write_data(bytes data) override;
  void write_end(const headers& trailers) override;
  bool flushed() noexcept override;
  std::optional<incoming_head> read_head(bool with_reason) override;
  incoming_piece read_body() override;
  headers take_trailers() override { return decoder_.take_trailers(); }
  net::stream take_tunnel() override;
  request_fate fate() const noexcept override;
  bool break_off() noexcept override;
  void release() noexcept override;

  void on_stream_event() noexcept override;

  bytes take_data(h1::body_step& step);
  bool is_whole() noexcept;
  [[noreturn]] void raise_early_end(error_kind kind, std::string_view what) const;

  net::stream stream_;
  net::detail::stream_core* io_;  // null once the stream has been given away
  xf::detail::loop_core& loop_;
  const std::size_t head_limit_;
  bool has_served_ = false;

  // Of the present exchange.
  wire_observer* observer_ = nullptr;
  std::string_view method_;
  h1::response_parser parser_;
  h1::body_decoder decoder_;
  bool chunked_ = false;
  bool request_ended_ = false;
  bool answer_began_ = false;
  bool head_ended_ = false;
  bool keep_alive_ = false;
};

}  // namespace xf::http::detail
