#pragma once

#include <cstddef>
#include <string_view>

#include "http/src/message/ascii.hpp"

// What browsers demand of a cookie. A server refuses to set one that breaks these rules, and a jar to keep it.
namespace xf::http::detail {

inline constexpr std::size_t largest_cookie = 4096;  // its name and its value
inline constexpr std::size_t largest_cookie_attribute = 1024;

/// What the prefix of a cookie's name needs and the cookie lacks. Empty if there is nothing.
constexpr std::string_view unmet_prefix(std::string_view name, bool secure, std::string_view path,
                                        std::string_view domain) noexcept {
  const auto has = [&](std::string_view prefix) { return equals_ignoring_case(name.substr(0, prefix.size()), prefix); };
  if (has("__Secure-") && !secure) return "its prefix needs secure";
  const bool is_of_host = secure && path == "/" && domain.empty();
  return has("__Host-") && !is_of_host ? "its prefix needs secure, the path / and no domain" : "";
}

}  // namespace xf::http::detail
