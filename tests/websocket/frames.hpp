#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <xfuture/websocket.hpp>

#include "tests/core/helpers.hpp"
#include "websocket/src/socket/socket_core.hpp"

// Frames as a peer makes and reads them, with no code of the product's.
namespace xf::websocket::test {

using namespace xf::test;
using detail::role;

// First bytes.
constexpr int text_frame = 0x81;
constexpr int binary_frame = 0x82;
constexpr int close_frame = 0x88;
constexpr int ping_frame = 0x89;
constexpr int pong_frame = 0x8A;
constexpr int first_text = 0x01;
constexpr int middle = 0x00;
constexpr int last = 0x80;
constexpr int deflated = 0x40;

/// A client's handshake, as Firefox words it.
std::string opening_request(const std::string& path, const std::string& more_fields = {});
/// The header alone, for a peer in that role.
std::string header(role sender, int first_byte, std::uint64_t length);
std::string frame(role sender, int first_byte, std::string_view payload);
std::string close_payload(int code, std::string_view reason = {});
/// Without the four bytes that end it.
std::string deflate_text(std::string_view text);
std::string inflate_text(std::string_view payload, int window_bits = 15);
/// Bytes that do not compress.
std::string noise(std::size_t size);

struct raw_frame {
  /// Such as "text hello" or "close 1000 bye".
  std::string summary() const;

  int first_byte = 0;
  std::string key;
  std::string payload;
};

/// A socket on this thread's loop, and the far end of its connection.
class pairing {
 public:
  explicit pairing(role own = role::server, const accept_options& options = {}, detail::deflate_settings deflate = {},
                   http::detail::account_handle account = {});

  void write(std::string_view raw) const { far.send(raw).get(); }
  void write(int first_byte, std::string_view payload) const { write(frame(far_role, first_byte, payload)); }
  /// Nothing at the end of the connection.
  std::optional<raw_frame> read() const;
  /// The summary of that, or "end".
  std::string next() const;
  /// The next message of the socket, or "closed" and the code.
  std::string received() const;

  role far_role;
  socket near;
  net::stream far;
};

/// Runs the test once for each.
role each_role();

}  // namespace xf::websocket::test
