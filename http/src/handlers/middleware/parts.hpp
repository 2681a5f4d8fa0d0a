#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/error.hpp>
#include <xfuture/http/request.hpp>

#include "core/internal/loop_core.hpp"
#include "http/src/message/pairs.hpp"

// What several kinds of middleware need.
namespace xf::http::detail {

inline void require_option(bool condition, std::string_view middleware_name, std::string_view fault) {
  if (!condition) throw exception(error_kind::argument, middleware_name, fault);
}

/// Says that the response depends on that field of the request.
inline void vary_by(headers& fields, std::string_view name) {
  if (!lists_token(fields, "vary", name) && !lists_token(fields, "vary", "*")) fields.add("Vary", name);
}

/// The parts of `origin_of`, without a copy. The address is valid until the request is changed or passed on.
const net::address& client_of(const request& incoming);
bool is_secure(const request& incoming);

/// When the loop last looked for input, and so about when a request that is being handled came. It reads no clock.
inline clock::time_point turn_began() noexcept {
  const xf::detail::loop_core* const loop = xf::detail::this_thread.loop;
  return loop != nullptr ? loop->now() : clock::now();
}

/// What metrics and spans tell apart. A client may send any word as a method, and each would be a series of its own.
inline constexpr std::array<std::string_view, 10> known_methods = {"GET",     "HEAD",    "POST",  "PUT",   "DELETE",
                                                                   "CONNECT", "OPTIONS", "TRACE", "PATCH", "other"};

inline std::size_t index_of_method(std::string_view method) noexcept {
  return static_cast<std::size_t>(std::find(known_methods.begin(), known_methods.end() - 1, method) -
                                  known_methods.begin());
}

}  // namespace xf::http::detail
