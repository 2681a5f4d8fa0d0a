#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tests/http/hpack_sides.hpp"

namespace xf::http::testing {

/// An nghttp2 session in either role, with no socket. It reads bodies as they come.
class nghttp2_peer {
 public:
  struct message {
    field_list fields;  ///< of the final head, with its pseudo-fields
    std::string body;
    field_list trailers;
    bool whole = false;
  };

  struct stream {
    message received;
    std::optional<message> sent;
    std::size_t sent_size = 0;
    field_list block;  // while it arrives
  };

  explicit nghttp2_peer(bool serves);
  nghttp2_peer(const nghttp2_peer&) = delete;
  nghttp2_peer& operator=(const nghttp2_peer&) = delete;
  ~nghttp2_peer() { nghttp2_session_del(session_); }

  nghttp2_session* session() const noexcept { return session_; }
  void receive(std::string_view input);
  std::string send();

  /// Each sends a whole message, as the windows allow.
  void ask(message request);
  void answer(std::int32_t id, message response);
  void set(std::int32_t setting, std::uint32_t value);

  std::map<std::int32_t, stream> streams;
  /// The first thing that it found wrong with its input.
  std::string complaint;
  bool has_failed = false;  ///< it has ended the connection for that

 private:
  static nghttp2_peer& of(void* self) noexcept { return *static_cast<nghttp2_peer*>(self); }
  static nghttp2_data_provider provider() noexcept;
  void take_frame(const nghttp2_frame& frame);
  void complain(const char* text);

  nghttp2_session* session_ = nullptr;
};

}  // namespace xf::http::testing
