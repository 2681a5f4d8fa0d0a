#include "tls/src/engine.hpp"

#include <openssl/err.h>

#include <algorithm>

namespace xf::tls::detail {
namespace {

// Past the high-water mark. Only a peer that provokes replies and reads none of them gets this far.
constexpr std::size_t most_excess_output = std::size_t{1024} * 1024;

long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) noexcept {
  return command == BIO_CTRL_FLUSH ? 1 : 0;
}

}  // namespace

const BIO_METHOD* engine::bio_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = checked(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "xfuture stream"));
    BIO_meth_set_read_ex(made, bio_read);
    BIO_meth_set_write_ex(made, bio_write);
    BIO_meth_set_ctrl(made, control);
    return made;
  }();
  return method;
}

engine::engine(std::unique_ptr<endpoint> side, stream_core& below)
    : endpoint_(std::move(side)), ssl_(endpoint_->ssl()), below_(below) {
  BIO* const bio = checked(BIO_new(bio_method()));
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_, bio, bio);
}

// It never reports an end, so no setting of OpenSSL can turn a truncation into a clean one.
int engine::bio_read(BIO* bio, char* into, std::size_t room, std::size_t* count) noexcept {
  engine& self = *static_cast<engine*>(BIO_get_data(bio));
  BIO_clear_retry_flags(bio);
  *count = self.below_.input().copy(into, room);
  self.wants_read_ = *count == 0;
  if (self.wants_read_) {
    BIO_set_retry_read(bio);
    return 0;
  }
  self.below_.consume(*count);
  self.read_ahead_ += *count;
  return 1;
}

int engine::bio_write(BIO* bio, const char* data, std::size_t size, std::size_t* count) noexcept {
  engine& self = *static_cast<engine*>(BIO_get_data(bio));
  stream_core& below = self.below_;
  BIO_clear_retry_flags(bio);
  *count = size;
  // A peer that can no longer be reached may still have sent something to read.
  if (!below.accepts_output()) return 1;
  if (below.output().size() > below.limits().high_water + most_excess_output) {
    self.failure_ = error(error_kind::protocol, "", "the peer keeps asking for TLS messages that it does not read");
    return 0;
  }
  if (below.drained()) self.queued_data_ = false;
  try {
    below.output().tail().append({data, size});
  } catch (...) {
    self.failure_ = xf::detail::current_error();
    return 0;
  }
  below.flush_soon();
  return 1;
}

// SSL_get_error() is misled by errors that the program has left in the queue, and clearing it for each call is slow.
engine::outcome engine::outcome_of(int result) noexcept {
  const bool ran_dry = std::exchange(wants_read_, false);
  if (!failure_ && result > 0) return outcome::done;
  if (!failure_ && ran_dry && SSL_want_read(ssl_)) return outcome::want_read;
  const error reason = take_error(error_kind::protocol, "");
  if (!failure_) failure_ = endpoint_->refusal().value_or(reason);
  return outcome::failed;
}

engine::outcome engine::do_handshake() noexcept {
  const int result = SSL_do_handshake(ssl_);
  holds_input_ = SSL_has_pending(ssl_) != 0;
  if (!endpoint_->got_close_notify()) return outcome_of(result);
  ERR_clear_error();
  return outcome::finished;
}

engine::outcome engine::read(std::span<char> into, std::size_t& count) noexcept {
  const int result = SSL_read(ssl_, into.data(), static_cast<int>(std::min(into.size(), largest_record)));
  count = static_cast<std::size_t>(std::max(result, 0));
  const bool pending = SSL_has_pending(ssl_) != 0;
  holds_input_ = pending && result > 0;
  // What is pending fits in OpenSSL's buffer, which has one record.
  read_ahead_ = pending ? std::min<std::size_t>(read_ahead_, SSL3_RT_MAX_PACKET_SIZE) : 0;
  return endpoint_->got_close_notify() ? outcome::finished : outcome_of(result);
}

engine::outcome engine::write(std::string_view data) noexcept {
  const std::size_t pulled_before = read_ahead_;
  const outcome result = outcome_of(SSL_write(ssl_, data.data(), static_cast<int>(data.size())));
  // It reads as well while a message of TLS itself has only partly come.
  if (read_ahead_ != pulled_before) holds_input_ = true;
  if (result == outcome::done) queued_data_ = true;
  return result;
}

void engine::send_close_notify() noexcept {
  if (failure_ || (SSL_get_shutdown(ssl_) & SSL_SENT_SHUTDOWN) != 0) return;
  if (SSL_shutdown(ssl_) < 0) ERR_clear_error();
}

// Before 3.0.14, SSL_free_buffers() also freed a buffer that held a record's header, or plaintext that was not yet
// read.
void engine::release_buffers() noexcept {
  if (SSL_has_pending(ssl_) == 0 && std::string_view(SSL_rstate_string(ssl_)) == "RH") SSL_free_buffers(ssl_);
}

}  // namespace xf::tls::detail
