#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <xfuture/core/clock.hpp>

#include "http/internal/url.hpp"

namespace xf::http::detail {

/// A cookie as a client keeps it, by RFC 6265.
struct stored_cookie {
  /// Nothing if `source` may not set it. This and `belongs_to` leave it to the caller whether the way there is secure.
  static std::optional<stored_cookie> parse(std::string_view set_cookie, const url& source);

  /// Completes the path and the domain from `source`. Returns false if that may not set such a cookie.
  bool settle(const url& source);
  /// Until that moment in Unix seconds, or as long as a cookie may live.
  void live_until(std::int64_t moment, std::int64_t now = unix_now()) noexcept;
  static std::int64_t unix_now() noexcept;

  bool belongs_to(const url& where) const noexcept;
  /// Whether it is sent to some of the places that `other` is sent to, under the same name.
  bool shadows(const stored_cookie& other) const noexcept;

  std::string name;
  std::string value;
  std::string domain;
  std::string path;
  clock::time_point expiry = clock::never;
  std::int64_t unix_expiry = 0;  // the same for a file; zero for a cookie of the session
  bool host_only = true;
  bool secure = false;
  bool http_only = false;
};

/// The part of the host that one owner has registered, or else all of it. As in browsers, a final dot makes another
/// site.
std::string site_of(const url& where);

}  // namespace xf::http::detail
