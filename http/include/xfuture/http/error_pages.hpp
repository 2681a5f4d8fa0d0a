#pragma once

#include <string>
#include <vector>

#include <xfuture/core/bytes.hpp>
#include <xfuture/http/middleware.hpp>

namespace xf::http {

struct error_page {
  int status = 0;
  bytes content = {};
  std::string content_type = "text/html; charset=utf-8";
};

/// Puts a page in place of the plain text of this server's own errors, such as a router's 404, a proxy's 502 or a
/// thrown `http::error`. The status and fields such as `WWW-Authenticate` stay. It leaves alone an upstream's answer, a
/// response that a handler has built, and what an error hook or a typed router has written.
/// Throws an `argument` error for a status that is repeated or outside 400 to 599.
middleware error_pages(std::vector<error_page> pages);

}  // namespace xf::http
