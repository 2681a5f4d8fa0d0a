#pragma once

#include <nghttp2/nghttp2.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tests/http/wire.hpp"

namespace xf::http::test {

/// The parts of HTTP/2's frames. Nothing is checked, so that a test can break any rule.
std::string word(std::uint32_t value);
std::string frame(std::uint8_t type, std::uint8_t flags, std::int32_t id, std::string_view payload = {});
std::string setting(std::uint16_t name, std::uint32_t value);
/// `first_byte` is 0x40 to have the field kept in the peer's table.
std::string packed_field(std::string_view name, std::string_view value, char first_byte = 0);
std::string packed_fields(const field_list& fields);
/// A HEADERS frame, and the CONTINUATION frames that `block` needs.
std::string head_frames(std::int32_t id, std::string_view block, bool ends_stream);
/// The fields of a request to the host "a", and then `more`.
field_list request_fields(const std::string& method, const std::string& path, const field_list& more = {});

/// A blocking HTTP/2 client. Of nghttp2 it uses only the decoder of fields.
class h2_wire {
 public:
  /// What has come on a stream, and what waits to go.
  struct stream {
    std::deque<answer> heads;
    std::deque<std::string> pieces;
    field_list trailers;
    bool has_final_head = false;
    bool ended_with_head = false;
    bool ended = false;
    std::optional<std::uint32_t> reset;

    std::int64_t window = NGHTTP2_INITIAL_WINDOW_SIZE;
    std::string unsent;
    bool ends_after_unsent = false;
  };

  struct goaway_frame {
    std::int32_t last_stream;
    std::uint32_t code;
  };

  /// Sends the preface. `window` is for each stream, and opens again only as `read_piece` takes data.
  explicit h2_wire(wire connection, std::uint32_t window = 1 << 20);

  wire& connection() { return connection_; }
  stream& operator[](std::int32_t id) { return streams_[id]; }
  std::int32_t next_id() { return std::exchange(next_id_, next_id_ + 2); }

  /// Sends a request's head, and returns its stream.
  std::int32_t open(const field_list& fields, bool ends_stream);
  std::int32_t get(const std::string& path) { return open(request_fields("GET", path), true); }
  /// Waits for the windows as needed. It gives up when the stream or the connection has ended.
  void write(std::int32_t id, std::string_view data, bool ends_stream = false);
  /// As `wire::offer`.
  bool offer(std::int32_t id, std::string_view data, bool ends_stream = false);
  void finish(std::int32_t id, const field_list& trailers = {});
  void reset(std::int32_t id, std::uint32_t code = NGHTTP2_CANCEL);

  /// As those of `wire`.
  bool has_news(std::int32_t id);
  answer read_head(std::int32_t id);
  std::optional<std::string> read_piece(std::int32_t id, answer& head);
  answer read_answer(std::int32_t id);

  /// Each of these waits, and gives a name such as "CANCEL", or "(closed)" if the connection ends first.
  std::string await_reset(std::int32_t id);
  std::string await_goaway();
  /// Returns once the server has acted on all that was sent, and says whether it still answers.
  bool ping();

  bool answers_pings = true;
  std::optional<goaway_frame> goaway;
  std::map<std::uint16_t, std::uint32_t> settings;

 private:
  template <class Condition>
  bool read_until(Condition holds) {
    while (!holds() && !ended_) read_frames();
    return holds();
  }

  void read_frames();
  void read_what_has_come();
  void take_frame(std::uint8_t type, std::uint8_t flags, std::int32_t id, std::string_view payload);
  void take_block(stream& subject);
  void send_what_fits();

  wire connection_;
  std::shared_ptr<nghttp2_hd_inflater> decoder_;
  std::map<std::int32_t, stream> streams_;
  std::string input_;
  std::string block_;
  std::int64_t window_ = NGHTTP2_INITIAL_WINDOW_SIZE;
  std::int32_t next_id_ = 1;
  int pings_answered_ = 0;
  bool block_ends_stream_ = false;
  bool ended_ = false;
};

}  // namespace xf::http::test
