#include "http/src/handlers/proxy/answer.hpp"

#include <xfuture/core/log.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/handlers/proxy/forwarding.hpp"
#include "http/src/handlers/proxy/relaying_tunnel.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/pairs.hpp"
#include "http/src/message/reason.hpp"

namespace xf::http::detail {
namespace {

int gateway_status(const xf::error& failure) noexcept {
  if (is_own_shortage(failure)) return 503;
  // An upstream that does not even take the connection is out of reach, and not slow.
  return failure.kind() == error_kind::timeout && phase_of(failure) >= request_phase::sending ? 504 : 502;
}

class upstream_body final : public forwarded_body {
 public:
  upstream_body(body streamed, const headers& head, load_share share, bool hides_size)
      : forwarded_body(std::move(streamed), head, false), share_(std::move(share)), hides_size_(hides_size) {}

  std::optional<std::uint64_t> size() const noexcept override {
    return hides_size_ ? std::nullopt : forwarded_body::size();
  }

  // A body that fails before the head has gone out is still answered for, and the fault is not this server's.
  xfuture<piece> read() override {
    xfuture<piece> next = forwarded_body::read();
    if (next.state() != future_state::failed) return next;
    const xf::error why = next.result().error();
    if (chosen_status(why)) return next;
    return failed<piece>({why.kind(), why.message(), "", status_error(gateway_status(why), why.kind(), "")});
  }

 private:
  load_share share_;
  const bool hides_size_;
};

// In HTTP/2 trailers may follow a length unannounced, and in HTTP/1.1 only chunks. A client that has not asked for
// trailers may drop them anyway, and is better served by the length.
bool needs_room_for_trailers(const request& incoming, const response& answer) {
  return answer.version() == "HTTP/2" && incoming.version() == "HTTP/1.1" && incoming.method() != "HEAD" &&
         !forbids_body(answer.status()) && lists_token(incoming.headers(), "te", "trailers");
}

response tunnel_to_upstream(response answer, std::string_view protocol, load_share share, clock::duration timeout) {
  net::stream far = take_connection(answer);
  if (!equals_ignoring_case(answer.header("upgrade").value_or(""), protocol)) {
    far.abort();
    return gateway_failure({error_kind::protocol, "", "the upstream switched to a protocol that was not asked for"});
  }
  headers fields = forwarded_fields(answer);
  fields.add("Upgrade", *answer.header("upgrade"));
  response switched(101, std::move(fields), {});
  access::tunnel_of(switched) =
      relaying_tunnel(std::move(far), equals_ignoring_case(protocol, "websocket"), timeout, std::move(share));
  return switched;
}

}  // namespace

response relayed_answer(const request& incoming, response answer, load_share share, clock::duration tunnel_timeout) {
  if (answer.status() == 101) {
    response switched =
        tunnel_to_upstream(std::move(answer), upgrade_to_forward(incoming), std::move(share), tunnel_timeout);
    // It answers a key that only the proxy knows.
    if (!incoming.header("sec-websocket-key")) switched.headers().erase("sec-websocket-accept");
    return switched;
  }
  body content = std::move(answer.body());
  if (incoming.method() == "HEAD" && !answer.header("content-length")) {
    // An empty body would have the server announce a length of zero.
    content = body::from_reader([] { return resolved(piece()); });
  } else if (access::source_of(content) != nullptr) {
    const bool hides_size = needs_room_for_trailers(incoming, answer);
    if (hides_size) answer.headers().erase("content-length");
    content = access::adopt(new upstream_body(std::move(content), answer.headers(), std::move(share), hides_size));
  }
  return {answer.status(), forwarded_fields(answer), std::move(content)};
}

response gateway_failure(const xf::error& failure) {
  xf::detail::log_without_waiting(log_level::warning, "proxy", failure.message());
  return plain_answer(gateway_status(failure));
}

}  // namespace xf::http::detail
