#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/http/response.hpp>

namespace xf::http {

/// With which requests from other sites a browser sends a cookie.
enum class same_site : std::uint8_t { strict, lax, none };

struct cookie_options {
  std::string_view path = "/";
  std::string_view domain = {};                      ///< if empty, only the host that set it
  std::optional<std::chrono::seconds> max_age = {};  ///< if nothing, until the browser closes
  bool secure = false;                               ///< whether only HTTPS carries it
  bool http_only = true;                             ///< whether it is kept from scripts
  http::same_site same_site = http::same_site::lax;
  bool partitioned = false;
};

/// Adds a Set-Cookie field. Nothing is encoded: it throws an `argument` error for a value with white space, a control
/// character, a byte past ASCII or one of `",;\`, and for any cookie that a browser would drop: one of more than
/// 4096 bytes, one with `same_site::none` or `partitioned` that is not `secure`, and one that breaks the rules of the
/// prefix `__Secure-` or `__Host-`.
void set_cookie(response& answer, std::string_view name, std::string_view value, const cookie_options& options = {});
/// Has the client forget the cookie that was set with this name, path and domain.
void clear_cookie(response& answer, std::string_view name, cookie_options options = {});

}  // namespace xf::http
