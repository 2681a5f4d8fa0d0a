#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/src/message/pairs.hpp"

// What a method and some fields mean, in every version of HTTP.
namespace xf::http::detail {

/// Whether sending a request twice does what sending it once does.
bool is_idempotent(std::string_view method) noexcept;

/// Whether the fields say "Connection: close".
inline bool asks_to_close(const headers& fields) noexcept {
  return headers_access::has_any(fields, known::connection) && lists_token(fields, "connection", "close");
}

/// Whether they have an Upgrade, and a Connection that names it.
inline bool offers_upgrade(const headers& fields) noexcept {
  return headers_access::has_any(fields, known::upgrade) && lists_token(fields, "connection", "upgrade");
}

/// The Content-Length among the fields, if it is there, valid and unambiguous.
std::optional<std::uint64_t> declared_length(const headers& fields) noexcept;

}  // namespace xf::http::detail
