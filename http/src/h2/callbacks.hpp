#pragma once

#include "http/src/h2/session.hpp"

namespace xf::http::h2 {

/// What nghttp2 calls. Each only takes notes for a session or a stream.
struct callbacks {
  /// The caller owns the result.
  static nghttp2_session* open_library(session& owner, const session_terms& terms);
  /// Takes the data for any stream from its queue.
  static const nghttp2_data_provider data_source;

 private:
  static const nghttp2_session_callbacks* table();

  static int on_frame_begun(session& self, const nghttp2_frame_hd* header);
  static int on_block_begun(session& self, const nghttp2_frame* frame);
  static int on_field(session& self, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
                      const std::uint8_t* value, std::size_t value_size, std::uint8_t flags);
  static int on_frame(session& self, const nghttp2_frame* frame);
  static int on_data(session& self, std::uint8_t flags, std::int32_t id, const std::uint8_t* data, std::size_t size);
  static int on_closed(session& self, std::int32_t id, std::uint32_t code);
  static int on_sent(session& self, const nghttp2_frame* frame);
  static int on_not_sent(session& self, const nghttp2_frame* frame, int why);
  static ssize_t measure_data(session& self, std::int32_t id, std::uint8_t* unused, std::size_t most,
                              std::uint32_t* flags, nghttp2_data_source* source);
  static int write_data(session& self, nghttp2_frame* frame, const std::uint8_t* header, std::size_t size,
                        nghttp2_data_source* source);

  static int object(session& self, std::uint32_t code, std::string_view reason) noexcept;
  static stream* find(session& self, std::int32_t id) noexcept;
  static void note_ping_answered(session& self, const nghttp2_ping& frame) noexcept;
  static void note_goaway(session& self, const nghttp2_goaway& frame, std::string_view who);
};

}  // namespace xf::http::h2
