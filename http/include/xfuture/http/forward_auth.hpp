#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/http/middleware.hpp>
#include <xfuture/tls/context.hpp>

namespace xf::http {

struct forward_auth_options {
  std::string url = {};
  /// The fields of a 2xx that go on with the request. A client's own never do, as with `request_headers`.
  std::vector<std::string> copy_headers = {};
  /// The field of a 2xx that names the `principal`. By default it is the first copied one whose name ends in "-User" or
  /// "-Username", if there is any.
  std::string user_header = {};
  clock::duration timeout = std::chrono::seconds(10);  ///< until the head of the answer
  std::optional<xf::tls::client_context> tls = {};     ///< without one, the system's authorities
};

/// Asks a service about each request, with a GET that has the request's fields and no body. `X-Forwarded-Method`,
/// `-Proto`, `-Host`, `-Uri` and `-For` tell it the rest. A 2xx lets the request in. Any other answer, a redirect too,
/// goes to the client, and if there is none that is a 502. It asks on the request's loop, and cancelling reaches the
/// service. Throws an `argument` error that names a bad option.
///
/// The service gets none of the client's own `X-Forwarded-*` or `X-Original-*`, and no `Range` or `If-*`. The target is
/// as the client wrote it, so a service that decides by the path must resolve it as the upstream does. If a 2xx sets
/// cookies, as it does to renew a session, the route's answer gets them, and `Cache-Control: no-store`. The body of a
/// 2xx is dropped, and past 64 KiB or 250 ms so is its connection.
middleware forward_auth(const forward_auth_options& options);

}  // namespace xf::http
