#pragma once

#include <string_view>
#include <utility>

#include <xfuture/http/detail/headers_access.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http::detail {

/// A 200. `content_type_line` is a constant, with its CRLF.
inline response typed_response(std::string_view content_type_line, body&& content) {
  response made(200, std::move(content));
  headers_access::append(made.headers(), {content_type_line, known::content_type});
  return made;
}

}  // namespace xf::http::detail
