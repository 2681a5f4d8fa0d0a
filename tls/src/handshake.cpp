#include "tls/src/handshake.hpp"

#include "net/internal/native_address.hpp"
#include "tls/src/secure_stream.hpp"

namespace xf::tls::detail {
namespace {

constexpr std::size_t longest_sniffed = 2048;

bool starts_a_record(std::string_view input) noexcept {
  return input.front() == SSL3_RT_HANDSHAKE || input.front() == SSL3_RT_ALERT;
}

bool is_http(std::string_view input) noexcept {
  return input.starts_with("GET /") || input.substr(0, longest_sniffed).find("HTTP/") != std::string_view::npos;
}

}  // namespace

clock::duration checked_timeout(clock::duration timeout) {
  if (timeout <= clock::duration::zero()) {
    throw exception(error_kind::argument, "TLS options", "the timeout is not positive");
  }
  return timeout;
}

handshake::handshake(net::stream plain, std::string operation)
    : plain_(std::move(plain)),
      below_(net::detail::core_of(plain_)),
      operation_(std::move(operation)),
      deadline_([](xf::detail::coarse_timer& timer) noexcept {
        static_cast<deadline_timer&>(timer).owner->give_up(error_kind::timeout, "the handshake took too long");
      }) {
  deadline_.owner = this;
}

handshake::~handshake() {
  if (observes_) below_.set_observer(nullptr);
  try {
    if (plain_.valid()) plain_.abort();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): dropping the handle closes it instead
  }
}

void handshake::begin(std::unique_ptr<endpoint> side, clock::duration timeout) noexcept {
  observes_ = true;
  below_.set_observer(this);
  below_.notify_soon();
  // A client's hello may well be here already. Like all that follows, it goes to OpenSSL and never to the program.
  const std::string_view unread = below_.input();
  const bool is_server = SSL_is_server(side->ssl()) == 1;
  if (!unread.empty() && !(is_server && (starts_a_record(unread) || is_http(unread)))) {
    return fail(error_kind::state, "the stream still has unread plaintext");
  }
  try {
    engine_ = std::make_unique<engine>(std::move(side), below_);
  } catch (...) {
    const error cause = xf::detail::current_error();
    return fail(cause.kind(), cause.message());
  }
  below_.loop().arm(deadline_, timeout);
}

void handshake::give_up(error_kind kind, std::string_view reason) noexcept {
  observes_ = true;
  below_.set_observer(this);
  if (!failure_) fail(kind, reason);
  below_.abort();
}

void handshake::on_stream_event() noexcept {
  if (!failure_ && advance()) {
    try {
      net::stream secure = open_secure_stream(plain_, std::move(engine_));
      deadline_.disarm();
      observes_ = false;
      plain_ = net::stream();
      return on_secured(std::move(secure));
    } catch (...) {
      const error cause = xf::detail::current_error();
      fail(cause.kind(), cause.message());
    }
  }
  if (!failure_ || !below_.released()) return;
  below_.set_observer(nullptr);
  observes_ = false;
  plain_ = net::stream();
  on_failed(error(*failure_));
}

bool handshake::advance() noexcept {
  if (below_.closed_locally()) {
    was_closed_ = true;
    fail(error_kind::closed, "the stream was closed");
    return false;
  }
  if (const std::string_view first = below_.input();
      !first.empty() && !std::exchange(got_input_, true) && !starts_a_record(first)) {
    fail(error_kind::protocol, is_http(first) ? "the peer speaks plain HTTP, not TLS" : "the peer does not speak TLS");
    return false;
  }
  const engine::outcome result = engine_->do_handshake();
  if (result == engine::outcome::failed) {
    fail(engine_->failure()->kind(), engine_->failure()->message());
  } else if (result == engine::outcome::finished || (result == engine::outcome::want_read && below_.input_over())) {
    fail_with_end_of_stream();
  } else if (result == engine::outcome::want_read && !below_.accepts_output() && !below_.failure()) {
    fail(error_kind::state, "the stream is closed for sending");
  } else if (result == engine::outcome::done && endpoint::of(engine_->ssl()).is_acme_challenge()) {
    fail(error_kind::closed, "the client only checked an ACME challenge");
    return false;
  }
  return result == engine::outcome::done;
}

void handshake::fail_with_end_of_stream() noexcept {
  const error* const cause = below_.failure();
  if (!cause) return fail(error_kind::closed, "the peer closed the connection during the handshake");
  fail(cause->kind(), net::detail::reason_of(*cause), cause->code());
}

error handshake::named(error_kind kind, std::string_view reason, std::error_code code) const noexcept {
  try {
    return {kind, operation_.empty() ? "TLS handshake with " + below_.peer().text() : operation_, reason, code};
  } catch (const std::bad_alloc&) {
    return error::out_of_memory();
  }
}

void handshake::fail(error_kind kind, std::string_view reason, std::error_code code) noexcept {
  failure_ = named(kind, reason, code);
  deadline_.disarm();
  engine_.reset();
  below_.close(time_for_an_alert);
}

}  // namespace xf::tls::detail
