#pragma once

#include <string>

#include <xfuture/http/client.hpp>

#include "http/internal/url.hpp"
#include "http/src/client/proxy_server.hpp"
#include "http/src/machine/events.hpp"

namespace xf::http::detail {

/// What a request says, as it changes from one redirect to the next.
struct outgoing {
  /// Adds the fields that the client gives every request. Once, before the first attempt.
  void add_defaults(const client_options& options);
  /// The head for a connection through `proxy`, which may be null. It points into this object, or into `spare_fields`.
  outgoing_head head_for(const proxy_server* proxy, headers& spare_fields) const;

  std::string method;
  url where;
  headers fields;
  body content;
  bool content_is_spent = false;  // a streamed body that has been read from
};

}  // namespace xf::http::detail
