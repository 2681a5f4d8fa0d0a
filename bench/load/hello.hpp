#pragma once

#include <string>
#include <string_view>

namespace load {

inline constexpr std::string_view hello_body = "Hello, World!";

/// `fields` are whole lines.
inline std::string hello_request(const std::string& path = "/plaintext", const std::string& fields = {}) {
  return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n" + fields + "\r\n";
}

}  // namespace load
