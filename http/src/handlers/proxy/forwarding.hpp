#pragma once

#include <xfuture/http/proxy.hpp>

#include "http/internal/access.hpp"

// What becomes of a message's fields on its way through the proxy.
namespace xf::http::detail {

/// A streamed body that goes on, less the trailers that would have been dropped from `head`.
class forwarded_body : public counted_source {
 public:
  forwarded_body(body streamed, const headers& head, bool from_untrusted_client);

  xfuture<piece> read() override { return source_.read(); }
  std::optional<std::uint64_t> size() const noexcept override { return source_.size(); }
  headers trailers() const override;
  std::optional<loop_handle> home() const noexcept override { return inner().home(); }
  account_handle account() const noexcept override { return inner().account(); }
  void note_use(body_use use) noexcept override { inner().note_use(use); }
  any_future stop() noexcept override { return inner().stop(); }

 private:
  body_source& inner() const noexcept { return *access::source_of(source_); }

  body source_;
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
