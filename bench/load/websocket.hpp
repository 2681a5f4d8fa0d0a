#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/load/connection.hpp"

namespace load {

inline void open_websocket(connection& peer, const std::string& path) {
  const std::string answer =
      peer.exchange("GET " + path + " HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
                        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n",
                    "\r\n\r\n");
  if (!answer.starts_with("HTTP/1.1 101")) throw std::runtime_error("the server refused a WebSocket at " + path);
}

/// One text message of up to 65,535 bytes, as a client frames it and as a server does.
struct text_message {
  explicit text_message(std::size_t size) {
    constexpr std::string_view key = "\x37\xFA\x21\x3D";
    from_server = {'\x81', static_cast<char>(size < 126 ? size : 126)};
    if (size >= 126) from_server += {static_cast<char>(size >> 8U), static_cast<char>(size)};
    from_client = from_server + std::string(key);
    from_client[1] |= '\x80';
    for (std::size_t at = 0; at < size; ++at) {
      from_server += static_cast<char>('a' + (at % 26));
      from_client += static_cast<char>(from_server.back() ^ key[at % key.size()]);
    }
  }

  std::string from_client;
  std::string from_server;
};

}  // namespace load
