#pragma once

#include <xfuture/net.hpp>

#include "tests/client/rig.hpp"
#include "tests/http/h2_wire.hpp"

namespace xf::http::client_test {

using test::field_list;
using test::frame;
using test::word;

inline const client_options knowing{.http2 = http2_mode::prior_knowledge};

/// The server's end of a connection, a frame at a time.
class frame_peer {
 public:
  explicit frame_peer(scripted& rig, std::string_view settings = {}) : link(rig.accept()) {
    CHECK(take(NGHTTP2_CLIENT_MAGIC_LEN) == NGHTTP2_CLIENT_MAGIC);
    send(frame(NGHTTP2_SETTINGS, 0, 0, settings));
  }

  void send(const std::string& frames) const { link.send(frames).get(); }

  /// Skips other frames, and returns its stream.
  std::int32_t await(std::uint8_t type) {
    for (;;) {
      const std::string header = take(9);
      const auto number = [&](std::size_t at) {
        return static_cast<unsigned char>(header[at]) << 8 | static_cast<unsigned char>(header[at + 1]);
      };
      payload = take(number(1));
      if (header[3] == NGHTTP2_PING) ++pings;
      if (header[3] == static_cast<char>(type)) return number(7);
    }
  }

  void head(std::int32_t id, const field_list& fields, bool ends = false) const {
    send(test::head_frames(id, test::packed_fields(fields), ends));
  }
  void answer(std::int32_t id, std::string_view content) const {
    head(id, {{":status", "200"}});
    send(frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, id, content));
  }
  void reset(std::int32_t id, std::uint32_t code) const { send(frame(NGHTTP2_RST_STREAM, 0, id, word(code))); }

  void answer_ping() {
    await(NGHTTP2_PING);
    send(frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, payload));
  }

  net::stream link;
  std::string payload;
  int pings = 0;

 private:
  std::string take(std::size_t size) const {
    return size == 0 ? "" : xf::timeout(link.receive_exactly(size), 1h).get().value().text();
  }
};

}  // namespace xf::http::client_test
