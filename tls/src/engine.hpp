#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "net/internal/stream_core.hpp"
#include "tls/src/endpoint.hpp"

namespace xf::tls::detail {

using net::detail::stream_core;

/// Runs OpenSSL straight on the buffers of the stream below, on that stream's loop. It never waits, and it leaves
/// OpenSSL's queue of errors empty after a failure. The stream must be there for every call but the destructor.
class engine : public xf::detail::pooled {
 public:
  static constexpr std::size_t largest_record = SSL3_RT_MAX_PLAIN_LENGTH;

  enum class outcome : std::uint8_t {
    done,
    want_read,  ///< it has used all the input, and needs more
    finished,   ///< the peer has sent close_notify
    failed,
  };

  engine(std::unique_ptr<endpoint> side, stream_core& below);
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine() = default;

  SSL* ssl() const noexcept { return ssl_; }

  outcome do_handshake() noexcept;
  /// Decrypts from one record, and sets `count` if that is done.
  outcome read(std::span<char> into, std::size_t& count) noexcept;
  /// Encrypts all of `data`, or nothing.
  outcome write(std::string_view data) noexcept;
  /// Queues close_notify, unless that has been done.
  void send_close_notify() noexcept;

  /// A bound on what `read` can give before more comes in. Zero if a call would find nothing.
  std::size_t most_plaintext() const noexcept { return below_.input().size() + (holds_input_ ? read_ahead_ : 0); }
  /// Whether the output below may hold more than TLS's own messages, or did when it was lost.
  bool queued_data() const noexcept { return queued_data_; }
  /// The cause, once an outcome was `failed`. It names no operation.
  const std::optional<error>& failure() const noexcept { return failure_; }

  /// Gives back OpenSSL's two buffers of 16 KB, unless a record is partly read. It makes new ones when it needs them.
  void release_buffers() noexcept;

 private:
  static const BIO_METHOD* bio_method();
  static int bio_read(BIO* bio, char* into, std::size_t room, std::size_t* count) noexcept;
  static int bio_write(BIO* bio, const char* data, std::size_t size, std::size_t* count) noexcept;

  outcome outcome_of(int result) noexcept;

  std::unique_ptr<endpoint> endpoint_;
  SSL* const ssl_;
  stream_core& below_;
  std::optional<error> failure_;
  std::size_t read_ahead_ = 0;  // at least what OpenSSL has pulled and not yet given
  bool holds_input_ = false;    // whether OpenSSL may give more without pulling
  bool wants_read_ = false;
  bool queued_data_ = false;
};

}  // namespace xf::tls::detail
