#pragma once

#include "http/src/h2/stream.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::h2 {

/// The data of one HTTP/2 stream, its carrier, as a `net::stream`. Either may end before the other.
class tunnel_end final : public net::detail::stream_core {
 public:
  tunnel_end(stream& carrier, stream_core& connection) noexcept;

  net::address local() const override { return connection_->local(); }
  /// Takes what the carrier has received, and notes how its sending has gone on.
  void follow_carrier() noexcept;

 private:
  void update_reading() noexcept override;
  void write_some() noexcept override;
  void finish_writing() noexcept override;
  void release_transport(parting how) noexcept override;
  bool holds_output() const noexcept override { return carrier_ != nullptr && !carrier_->queue_.empty(); }

  stream* leave_carrier() noexcept;

  stream* carrier_;
  xf::detail::counted<stream_core> connection_;
  bool awaits_carrier_ = false;
};

}  // namespace xf::http::h2
