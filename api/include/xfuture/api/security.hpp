#pragma once

#include <cstdint>
#include <string>

#include <xfuture/http/middleware.hpp>

namespace xf::api {

class router;

/// Where a client puts its credentials.
enum class security_kind : std::uint8_t {
  bearer,  ///< `Authorization: Bearer`
  basic,   ///< `Authorization: Basic`
  cookie,
  header,
};

/// How clients authenticate, for the OpenAPI document.
struct security_scheme {
  std::string name = {};  ///< its key in the document: letters, digits, `.`, `_` and `-`; by default, the kind's name
  security_kind kind = security_kind::bearer;
  std::string parameter = {};  ///< the name of the cookie or the header
  std::string format = {};     ///< of a bearer token, such as "JWT"
  std::string description = {};
  bool optional = false;  ///< whether a request without credentials gets through too
};

/// Middleware that says how it authenticates. Any router takes it, and an `api::router` also documents it.
class secured : public http::middleware {
 public:
  /// Throws an `argument` error for a malformed name, and for a cookie or a header that has no `parameter`.
  secured(http::middleware check, security_scheme scheme);

 private:
  friend class router;

  security_scheme scheme_;
};

}  // namespace xf::api
