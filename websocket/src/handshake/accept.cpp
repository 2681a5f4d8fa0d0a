#include <xfuture/websocket/accept.hpp>

#include <algorithm>

#include <xfuture/http/error.hpp>

#include "http/internal/access.hpp"
#include "http/internal/syntax.hpp"
#include "websocket/src/handshake/negotiation.hpp"
#include "websocket/src/handshake/session.hpp"

namespace xf::websocket {
namespace {

using http::detail::equals_ignoring_case;

void check_origins(const std::vector<std::string>& origins) {
  for (const std::string& origin : origins) {
    const std::size_t scheme_end = origin.find("://");
    const bool is_origin = scheme_end != std::string::npos && origin.find_first_of("/*", scheme_end + 3) == origin.npos;
    if (!is_origin && origin != "*" && origin != "null") {
      throw exception(error_kind::argument, "WebSocket options",
                      "the origin \"" + origin + R"(" is not "*" or like "https://example.com", with no path)");
    }
  }
}

// The schemes are not compared, since a proxy in front may have ended TLS.
bool is_own_origin(std::string_view origin, std::string_view host) noexcept {
  const bool is_secure = origin.starts_with("https://");
  if (!is_secure && !origin.starts_with("http://")) return false;
  origin.remove_prefix(origin.find("://") + 3);
  const std::string_view default_port = is_secure ? ":443" : ":80";
  if (host.ends_with(default_port)) host.remove_suffix(default_port.size());
  if (origin.ends_with(default_port)) origin.remove_suffix(default_port.size());
  return equals_ignoring_case(origin, host);
}

// Only browsers send an origin, and only they lend a user's cookies to somebody else's page.
bool may_connect(const http::request& incoming, const std::vector<std::string>& allowed) {
  return std::ranges::all_of(incoming.headers().get_all("Origin"), [&](std::string_view origin) {
    return is_own_origin(origin, incoming.host()) || std::ranges::any_of(allowed, [&](const std::string& each) {
             return each == "*" || equals_ignoring_case(each, origin);
           });
  });
}

http::response upgrade_required(std::string_view why) {
  return http::response(http::error(426, why))
      .with_header("Connection", "Upgrade")
      .with_header("Upgrade", "websocket")
      .with_header(detail::version_field, "13");
}

// Nothing if the handshake is good.
std::optional<http::response> refusal_of(const http::request& incoming, const accept_options& options) {
  if (!equals_ignoring_case(incoming.upgrade_protocol(), "websocket")) {
    return upgrade_required("this is a WebSocket endpoint");
  }
  if (incoming.header(detail::version_field) != "13") return upgrade_required("the WebSocket version is not 13");
  if (incoming.method() != "CONNECT") {
    if (incoming.method() != "GET") return http::error(400, "a WebSocket handshake must be a GET");
    const std::vector<std::string_view> keys = incoming.headers().get_all(http::detail::websocket_key_field);
    if (keys.size() != 1 || !detail::is_key(keys.front())) {
      return http::error(400, "Sec-WebSocket-Key is missing, repeated or not 16 bytes in base64");
    }
  }
  if (!may_connect(incoming, options.origins)) return http::error(403, "pages of this origin may not connect");
  return std::nullopt;
}

}  // namespace

http::response accept(const http::request& incoming, handler serve, const accept_options& options) {
  if (!serve) throw exception(error_kind::argument, "accept a WebSocket", "the callable is empty");
  detail::socket_settings settings(detail::role::server, options);
  detail::check_subprotocols(options.subprotocols);
  check_origins(options.origins);
  if (std::optional<http::response> refusal = refusal_of(incoming, options)) return std::move(*refusal);

  http::response agreement;
  if (incoming.method() != "CONNECT") {
    agreement.set_status(101);
    agreement.headers().add("Upgrade", "websocket");
    agreement.headers().add(http::detail::websocket_accept_field,
                            http::detail::websocket_proof(*incoming.header(http::detail::websocket_key_field)));
  }
  const std::vector<std::string_view> offered = detail::items_of(incoming.headers(), detail::protocol_field);
  const auto chosen = std::ranges::find_first_of(options.subprotocols, offered);
  if (chosen != options.subprotocols.end()) {
    agreement.headers().add(detail::protocol_field, *chosen);
    settings.subprotocol = std::make_unique<const std::string>(*chosen);
  }
  settings.account = http::detail::access::data_of(incoming).account;
  settings.deflate = detail::accept_deflate(incoming.headers(), options.compression, agreement.headers());
  http::detail::access::tunnel_of(agreement) = detail::make_session(std::move(serve), std::move(settings));
  return agreement;
}

}  // namespace xf::websocket
