#include <xfuture/api/security.hpp>

#include <algorithm>

#include <xfuture/core/reflect.hpp>

#include "api/src/ascii.hpp"

namespace xf::api {

secured::secured(http::middleware check, security_scheme scheme)
    : http::middleware(std::move(check)), scheme_(std::move(scheme)) {
  if (scheme_.name.empty()) scheme_.name = reflect::name_of(scheme_.kind);
  const bool is_key = std::ranges::all_of(
      scheme_.name, [](char c) { return detail::is_alphanumeric(c) || c == '.' || c == '_' || c == '-'; });
  if (!is_key) {
    throw exception(error_kind::argument, "api::secured", "a scheme's name has only letters, digits, '.', '_' and '-'");
  }
  const bool is_named = scheme_.kind == security_kind::cookie || scheme_.kind == security_kind::header;
  if (is_named && scheme_.parameter.empty()) {
    throw exception(error_kind::argument, "api::secured", "the scheme does not name its cookie or header");
  }
}

}  // namespace xf::api
