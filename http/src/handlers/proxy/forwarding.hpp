#pragma once

#include <xfuture/http/proxy.hpp>

#include "http/src/content/wrapping_source.hpp"

// What becomes of a message's fields on its way through the proxy.
namespace xf::http::detail {

/// A streamed body that goes on, less the trailers that would have been dropped from `head`.
class forwarded_body : public wrapping_source {
 public:
  forwarded_body(body streamed, const headers& head, bool from_untrusted_client);

  headers trailers() const override;

 private:
  headers connection_fields_;
  bool from_untrusted_client_;
};

/// The protocol that the upstream is to be asked to switch to. Empty if there is none.
std::string_view upgrade_to_forward(const request& incoming);

/// The proxy's own answer, for a request that must not go on.
std::optional<response> answer_without_upstream(const request& incoming, const proxy_options& options);

/// Takes the body from `incoming`.
body forwarded_content(request& incoming, const proxy_options& options);

/// The request for an upstream, with that as its body. What it makes the proxy hold is charged to `incoming`.
request forwarded_request(const request& incoming, body content, const proxy_options& options);

/// The fields of an upstream's answer, for the client.
headers forwarded_fields(const response& answer);

/// Takes each head of an upstream's, and sends the interim ones to the client.
void pass_interim_on(const request& incoming, std::string_view status_line, const headers& fields);

}  // namespace xf::http::detail
