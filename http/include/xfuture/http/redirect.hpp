#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/http/middleware.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {

/// Sends the client to a URL or a path, in which spaces, backslashes and bytes past ASCII are percent-encoded.
/// Throws an `argument` error if that is empty or holds a control character, or the status is not 301, 302, 303, 307
/// or 308.
response redirect(std::string_view location, int status = 302);

/// A handler, for any thread, that redirects each request to `location` with its placeholders filled in:
///
/// - `{scheme}`, `{host}` without a port, `{client}` and `{request_id}`;
/// - `{target}`, and its parts `{path}` and `{query}`, still encoded and with the prefixes of any mounts;
/// - `{rest}`, which is the path after those prefixes and the slash that follows them.
///
/// `{{` is a brace. In the location's query, a placeholder is encoded as one value, but for a `{query}` that follows
/// `?` or `&`. Only `{host}` lets a client choose the site, and a request whose host is not fit for it gets a 400.
/// Throws as `redirect` does, for an unknown placeholder, and for one that could change which site the location is on.
/// A final "?{query}" is left out for a request that has no query.
handler redirect_to(std::string_view location, int status = 302);

struct redirect_to_https_options {
  std::uint16_t port = 443;
  std::vector<std::string> listeners = {};  ///< the names of those that redirect; with none, all do
};

/// Answers a request whose client did not use HTTPS with a 308 to the same host and target. It lets through the GET of
/// an ACME challenge. Add it after `trust_proxies` and before authentication. Throws an `argument` error for port 0.
middleware redirect_to_https(redirect_to_https_options options = {});

}  // namespace xf::http
