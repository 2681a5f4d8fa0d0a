#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/http/headers.hpp>
#include <xfuture/websocket/socket.hpp>

#include "http/internal/websocket_key.hpp"
#include "websocket/src/frame/frame.hpp"

// The fields of the opening handshake, for both roles.
namespace xf::websocket::detail {

inline constexpr std::string_view version_field = "Sec-WebSocket-Version";
inline constexpr std::string_view protocol_field = "Sec-WebSocket-Protocol";
inline constexpr std::string_view extensions_field = "Sec-WebSocket-Extensions";

/// Whether it is 16 bytes in base64.
bool is_key(std::string_view text);

/// The items of every field of that name, which are views of `fields`.
std::vector<std::string_view> items_of(const http::headers& fields, std::string_view name);
/// Throws an `argument` error unless each is a token.
void check_subprotocols(const std::vector<std::string>& names);

/// Takes the first of the client's offers that is valid, if any, and adds the answer to `response`.
deflate_settings accept_deflate(const http::headers& request, compression wanted, http::headers& response);
void offer_deflate(compression wanted, http::headers& request);
/// Nothing if the server's answer is not one to that offer.
std::optional<deflate_settings> confirm_deflate(const http::headers& response, compression wanted);

}  // namespace xf::websocket::detail
