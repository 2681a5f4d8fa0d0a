#pragma once

#include "http/src/exchange/exchange.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

/// The data of one exchange on a multiplexed connection, its carrier, as a `net::stream`. Either may end first.
class tunnel_end final : public net::detail::stream_core {
 public:
  explicit tunnel_end(exchange& carrier) noexcept;

  net::address local() const override { return connection_->local(); }
  /// Takes what the carrier has received, and notes how its sending has gone on.
  void follow_carrier() noexcept;
  /// Returns the carrier, or null if it has left before.
  exchange* leave_carrier() noexcept;

 private:
  void update_reading() noexcept override;
  void write_some() noexcept override;
  void finish_writing() noexcept override;
  void release_transport(close_mode how) noexcept override;
  bool holds_output() const noexcept override { return carrier_ != nullptr && carrier_->stream().queued() != 0; }

  exchange* carrier_;
  xf::detail::counted<stream_core> connection_;
  std::size_t window_owed_ = 0;
  bool awaits_carrier_ = false;
};

}  // namespace xf::http::detail
