#pragma once

#include <string>
#include <string_view>

// The part of a WebSocket handshake that only HTTP/1 has, and so what translates between the versions must supply.
namespace xf::http::detail {

inline constexpr std::string_view websocket_key_field = "Sec-WebSocket-Key";
inline constexpr std::string_view websocket_accept_field = "Sec-WebSocket-Accept";

std::string make_websocket_key();
/// What a server answers to a key.
std::string websocket_proof(std::string_view key);

}  // namespace xf::http::detail
