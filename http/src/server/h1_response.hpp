#pragma once

#include <optional>

#include <xfuture/http/response.hpp>

#include "http/src/h1/request_parser.hpp"
#include "http/src/h1/writer.hpp"
#include "http/src/message/date.hpp"
#include "http/src/message/reason.hpp"

namespace xf::http::detail {

/// What a request's head decides about its response.
struct request_terms {
  request_terms() noexcept = default;
  explicit request_terms(const h1::request_head& head) noexcept
      : is_head(head.method == "HEAD"),
        is_http_1_0(head.minor_version == 0),
        is_connect(head.method == "CONNECT"),
        wants_upgrade(head.wants_upgrade),
        // After CONNECT the client's next bytes are meant for a tunnel.
        keep_alive(head.keep_alive && !is_connect) {}

  bool carries_body(int status) const noexcept { return !is_head && !forbids_body(status); }

  bool is_head = false;
  bool is_http_1_0 = false;
  bool is_connect = false;
  bool wants_upgrade = false;
  bool keep_alive = false;
};

/// The length that the head of `message` announces, if any. Its body has `size` bytes.
inline h1::framing announced_framing(const request_terms& terms, const response& message,
                                     std::optional<std::uint64_t> size) noexcept {
  if (terms.carries_body(message.status())) return size ? h1::framing::of_length(*size) : h1::framing::none();
  const h1::framing declared = h1::declared_framing(message.headers());
  const bool size_tells = size && !forbids_body(message.status()) && (*size != 0 || declared == h1::framing::none());
  return size_tells ? h1::framing::of_length(*size) : declared;
}

/// How HTTP/1 frames `message`. Clears `terms.keep_alive` if the connection must then close.
inline h1::response_plan plan_response(request_terms& terms, const response& message,
                                       std::optional<std::uint64_t> size) noexcept {
  h1::response_plan plan{
      .status = message.status(), .body = announced_framing(terms, message, size), .date = current_date()};
  if (!size && terms.carries_body(plan.status)) {
    plan.body = terms.is_http_1_0 ? h1::framing::until_close() : h1::framing::chunked();
  }
  if (plan.body.kind == h1::framing_kind::until_close || h1::asks_to_close(message.headers())) terms.keep_alive = false;
  if (!terms.keep_alive) {
    plan.connection = h1::connection_option::close;
  } else if (terms.is_http_1_0) {
    plan.connection = h1::connection_option::keep_alive;
  }
  return plan;
}

}  // namespace xf::http::detail
