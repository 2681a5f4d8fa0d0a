#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/redis/client.hpp>

namespace xf::redis::detail {

/// All that it takes to connect. The address holds no secret.
struct settings : client_options {
  std::string address;
  std::uint32_t database = 0;
};

/// Throws an `argument` error, which shows nothing of the URL.
settings read_settings(std::string_view url, const client_options& options);

/// Whether it is "HOST:PORT", "[IPV6]:PORT" or "unix:PATH", and so has no password in any of the ways that other
/// clients of Redis take one.
bool is_plain_address(std::string_view text);

}  // namespace xf::redis::detail
