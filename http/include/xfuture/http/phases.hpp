#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/core/clock.hpp>
#include <xfuture/http/headers.hpp>
#include <xfuture/net/address.hpp>
#include <xfuture/tls/session.hpp>

namespace xf::http {

/// How far a request has come. It skips the phases that it does not need, so on a connection from the pool it goes from
/// `queued` to `sending`. It also skips `waiting` if the answer's head comes while it still sends. After a redirect's
/// head it goes through `receiving` and `redirecting` to `queued` again.
enum class request_phase : std::uint8_t {
  preparing,  ///< its URL and its fields are being checked
  queued,     ///< it waits for a place in the pool
  resolving,  ///< the name is being looked up
  connecting,
  tunnelling,  ///< a proxy is being asked for a tunnel
  securing,    ///< the TLS handshake
  sending,
  waiting,  ///< for the head of the answer
  redirecting,
  receiving,  ///< the body of the answer
};

/// The connection that a request goes out on. A plain value for any thread, which does not keep that open.
struct connection_info {
  net::address peer;  ///< that of the proxy, if there is one
  net::address local;
  std::optional<xf::tls::session> tls;
  bool http2 = false;
};

/// A phase that begins, and the request as it then stands after any redirects. It owns nothing, and is valid only
/// during the call of `on_phase`.
struct phase_report {
  request_phase phase;
  clock::duration elapsed;  ///< since the client was called
  std::string_view method;
  std::string_view url;  ///< without a user or a password
  /// With the client's own fields and the jar's cookies, but without those that frame the message, such as `Host`.
  const http::headers& headers;
  const connection_info* connection;  ///< null unless the phase is `sending`
};

}  // namespace xf::http
