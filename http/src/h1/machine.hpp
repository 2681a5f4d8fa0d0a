#pragma once

#include "http/src/h1/body_decoder.hpp"
#include "http/src/h1/head_parser.hpp"
#include "http/src/h1/head_repair.hpp"
#include "http/src/machine/machine.hpp"

namespace xf::http::h1 {

/// HTTP/1.0 and 1.1. It carries one exchange at a time, and so is its own stream. It has no windows on the wire, so it
/// leaves a body in the input until the data that it gave before has been used.
class machine final : public detail::machine, private detail::message_stream {
 public:
  /// `options` must outlive it.
  explicit machine(const detail::machine_options& options) noexcept : detail::machine(false), options_(options) {}

  std::size_t next(std::string_view input, detail::input_end end, detail::message_event& event) override;
  std::size_t stream_limit() const noexcept override { return keep_alive_ && !over() ? 1 : 0; }
  detail::stream_handle open_stream() override;
  void expire_head() noexcept override { head_expired_ = true; }
  bool at_rest() const noexcept override { return !in_use_ && !in_head_ && !over(); }
  void announce_shutdown() noexcept override { shuts_down_ = true; }
  void go_away() noexcept override;

 private:
  // machine.cpp: receiving, and the stream's life.
  std::size_t read_request(std::string_view input, detail::input_end end, detail::message_event& event);
  std::size_t read_response(std::string_view input, detail::input_end end, detail::message_event& event);
  template <class Head, class Parse>
  verdict read_head(std::string_view input, Head& head, Parse parse);
  void begin_body(framing body, detail::message_event& event) noexcept;
  std::size_t read_body(std::string_view input, detail::input_end end, detail::message_event& event);
  std::size_t drop_body(std::string_view input, detail::input_end end);
  void begin_exchange() noexcept;
  void report(detail::event_kind kind, detail::message_event& event) noexcept;
  void end_input(detail::input_state how) noexcept;
  void close_if_done() noexcept;
  void end_connection(detail::connection_ending how) noexcept;
  void open_window(std::size_t size) noexcept override { unused_data_ -= size; }
  void drop_input(std::uint64_t most) noexcept override;
  void cancel() noexcept override;
  void release() noexcept override;

  // sending.cpp
  void send_head(const detail::outgoing_head& head) override;
  void send_request_head(const detail::outgoing_head& head);
  void send_response_head(const detail::outgoing_head& head);
  framing choose_framing(const detail::outgoing_head& head) const noexcept;
  bool takes_data() const noexcept override { return has_room(); }
  void send_data(bytes data) override;
  bool takes_files() const noexcept override { return sent_framing_ == framing_kind::length; }
  void send_file(const net::detail::file_range& range) override;
  void send_end(bytes last_data, const headers& trailers) override;
  void break_off() noexcept override;

  bool serves() const noexcept { return options_.role == detail::role::server; }

  const detail::machine_options& options_;
  head_parser parser_;
  head_repair repair_;
  body_decoder decoder_;
  std::size_t unused_data_ = 0;
  std::uint64_t may_drop_ = 0;
  std::string_view framing_method_;  // of a client's request: "HEAD", "CONNECT", or empty for those that frame nothing
  framing_kind sent_framing_ = framing_kind::none;

  bool in_use_ = false;
  bool awaits_response_ = false;
  bool window_is_shut_ = false;
  bool has_news_ = false;
  bool head_expired_ = false;
  bool peer_is_http_1_0_ = false;
  bool peer_keeps_alive_ = true;
  bool keep_alive_ = true;
  bool shuts_down_ = false;
};

}  // namespace xf::http::h1
