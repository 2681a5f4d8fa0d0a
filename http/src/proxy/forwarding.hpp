#pragma once

#include <xfuture/http/proxy.hpp>

// What becomes of a message's head on its way through the proxy.
namespace xf::http::detail {

/// The protocol that the upstream is to be asked to switch to. Empty if there is none.
std::string_view upgrade_to_forward(const request& incoming);

/// The proxy's own answer, for a request that must not go on.
std::optional<response> answer_without_upstream(const request& incoming, bool upstream_has_path);

/// The request for an upstream, with `content` as its body.
request forwarded_request(const request& incoming, body content, const proxy_options& options);

/// The fields of an upstream's answer, for the client.
headers forwarded_fields(const response& answer);

}  // namespace xf::http::detail
