#pragma once

#include <string>
#include <utility>
#include <vector>

#include <xfuture/http/middleware.hpp>

// A value may have the placeholders of `redirect_to`, and one that comes out empty leaves its field out. A name that is
// set twice gives two fields. Both functions throw an `argument` error for a field that cannot be sent, an unknown
// placeholder, and a field that frames the message or names its host: `Host`, `Connection`, `Upgrade`,
// `Content-Length` and `Transfer-Encoding`. A response's `Date` cannot be removed.
namespace xf::http {

struct request_headers_options {
  std::vector<std::pair<std::string, std::string>> set = {};
  std::vector<std::string> remove = {};
  /// Makes the changes only when a router hands the request to its route's handler, after the middleware of mounted
  /// routers too. So a guard further down still sees what the client sent.
  bool after_all_middleware = false;
};

/// Sets and removes fields of the request. A client's own copy of one goes too, also if it has underscores for hyphens
/// or comes as a trailer, and no `Connection` field can have it dropped. A proxy leaves these fields as they are, even
/// `X-Real-IP` and `X-Forwarded-For`.
middleware request_headers(const request_headers_options& options);

struct response_headers_options {
  std::vector<std::pair<std::string, std::string>> set = {};
  std::vector<std::string> remove = {};
};

/// Sets and removes fields of each response to what follows it, refusals and failures too. If a request passes several
/// that name the same field, the last one decides.
middleware response_headers(const response_headers_options& options);

}  // namespace xf::http
