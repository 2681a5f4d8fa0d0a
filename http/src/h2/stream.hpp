#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "http/src/h2/frame.hpp"
#include "http/src/h2/scheduler.hpp"
#include "http/src/machine/message_stream.hpp"

namespace xf::http::h2 {

class head_reader;
class machine;

/// A stream's place among those that have an event to report.
struct news_node : xf::detail::list_node<news_node> {};

/// One stream of a connection, in either role. Heads are written at once, and data waits for a window and for its turn.
/// A client's request to upgrade goes out as an extended CONNECT, and the answer that accepts it comes back as a 101.
class stream final : public detail::message_stream,
                     public scheduler::entry,
                     public news_node,
                     public xf::detail::pooled {
 public:
  /// A client's stream gets its number when its head is sent.
  explicit stream(machine& owner) noexcept;
  ~stream();

  // What the peer's frames mean for it, in stream.cpp. The first three fill `event`, unless they reset the stream.
  void receive_head(const head_reader& reader, detail::verdict judged, bool ends, detail::message_event& event);
  void receive_trailers(detail::verdict judged, bool ends, detail::message_event& event) noexcept;
  void receive_data(std::string_view data, bool ends, detail::message_event& event) noexcept;
  /// A DATA frame begins. Returns false after resetting the stream.
  bool admit_data(std::size_t frame_size, std::size_t data_size, bool ends) noexcept;
  void receive_reset(error_code code) noexcept;
  void receive_ping_answer() noexcept;
  /// Nothing more will come on the connection.
  void receive_end_of_input() noexcept;
  bool awaits_head() const noexcept { return !has_head_; }
  /// The same as for a fault of the peer's: it closes, tells the peer, and reports that.
  void reset(error_code code, const char* reason) noexcept;
  void close(detail::reset_cause cause) noexcept;

  // In stream_sending.cpp.
  /// Returns false if the window has grown past its largest size.
  bool change_send_window(std::int64_t change) noexcept;
  void set_priority(h2::priority stated) noexcept;
  /// In its turn. Returns whether it has run out of data in the middle of its message.
  bool write_frame();
  bool window_is_shut() const noexcept;

 private:
  enum class request_kind : std::uint8_t { plain, head, connect };
  enum class ending : std::uint8_t { unknown, whole, broken };

  struct upgrade {
    std::string protocol;
    std::string proof;  // for a WebSocket's key, which HTTP/2 does without
  };

  void shape_response(detail::incoming_head& head);
  bool end_input() noexcept;
  void close_if_done() noexcept;
  void open_window(std::size_t size) noexcept override;
  void drop_input(std::uint64_t most) noexcept override;
  void cancel() noexcept override;
  xf::error why_reset() const noexcept override;
  void release() noexcept override;

  bool takes_head(const detail::outgoing_head& head) const noexcept override;
  void send_head(const detail::outgoing_head& head) override;
  void send_request_head(const detail::outgoing_head& head);
  void send_response_head(const detail::outgoing_head& head);
  template <class Filler>
  void write_head(bool ends, Filler fill);
  bool takes_data() const noexcept override;
  std::size_t room() const noexcept override;
  void send_data(bytes data) override;
  void send_end(bytes last_data, const headers& trailers) override;
  void break_off() noexcept override;
  std::size_t queued_memory() const noexcept override { return queue_.memory(); }
  bool is_stalled() noexcept override;
  std::size_t sendable() const noexcept;
  char* write_data_header(std::size_t size, bool ends);
  void continue_sending();
  void note_written(bool ends) noexcept;

  machine& machine_;

  std::optional<std::uint64_t> length_left_;
  std::uint64_t used_in_all_ = 0;
  std::uint64_t may_drop_ = 0;
  std::uint32_t window_size_;
  std::uint32_t window_left_ = window_size_;  // what the peer may still send
  std::uint32_t window_owed_ = 0;             // used, and not yet given back

  net::detail::send_queue queue_;
  headers trailers_;
  std::int64_t send_window_;
  std::uint64_t data_frames_at_last_look_ = 0;  // of the whole connection

  std::unique_ptr<upgrade> upgrade_;
  const char* reset_reason_ = nullptr;
  error_code reset_code_ = error_code::no_error;
  request_kind request_ = request_kind::plain;
  ending ending_ = ending::unknown;
  bool has_head_ = false;
  bool sent_head_ = false;
  bool pinged_ = false;
};

}  // namespace xf::http::h2
