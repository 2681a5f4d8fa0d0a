#pragma once

#include <optional>
#include <string>

#include <xfuture/http/client.hpp>

#include "http/internal/url.hpp"
#include "http/src/client/proxy_server.hpp"
#include "http/src/client/request_wire.hpp"

namespace xf::http::detail {

/// Whether sending it twice does what sending it once does.
bool is_idempotent(std::string_view method) noexcept;

/// What a request says, as it changes from one redirect to the next.
struct outgoing {
  /// Adds the fields that the client gives every request. Once, before the first attempt.
  void add_defaults(const client_options& options);
  /// Sets the fields that depend on where this attempt goes. The result points into this object.
  outgoing_head head_for(const client_options& options, const proxy_server* proxy);
  /// Stores the cookies among the fields of this attempt's answer.
  void keep_cookies(const cookie_jar& jar, const headers& answered) const;
  /// Becomes the request that a redirect asks for. Throws if that is not allowed.
  void redirect(int status, std::string_view location, const client_options& options);

  std::string method;
  url where;
  headers fields;
  body content;
  bool content_is_spent = false;  // a streamed body that has been read from

 private:
  h1::framing framing() const noexcept;
  void set_cookies(const cookie_jar& jar);

  std::optional<bytes> own_cookies_;  // what the Cookie field held before the jar added to it
  bool has_proxy_credentials_ = false;
  bool through_proxy_ = false;
};

}  // namespace xf::http::detail
