#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <xfuture/net.hpp>

namespace own_transport {

struct traffic {
  std::uint64_t received = 0;
  std::uint64_t sent = 0;
};

/// Counts the bytes that pass through another stream. tests/transport runs the conformance suite on it.
class metered final : public xf::net::transport {
 public:
  metered(xf::net::stream below, std::shared_ptr<traffic> totals)
      : below_(std::move(below)), totals_(std::move(totals)) {}

  // A coroutine is safe here: the stream destroys its transport only after every future of it has ended.
  xf::xfuture<std::optional<xf::bytes>> receive() override {
    std::optional<xf::bytes> data = co_await below_.receive();
    if (data) totals_->received += data->size();
    co_return data;
  }
  xf::xfuture<void> send(xf::bytes data) override {
    totals_->sent += data.size();
    return below_.send(std::move(data));
  }
  xf::xfuture<void> shutdown_write() override { return below_.shutdown_write(); }
  void abort() noexcept override { below_.abort(); }

  // The rest is optional.
  xf::xfuture<void> close() override { return below_.close(); }
  xf::net::address peer() const override { return below_.peer(); }
  xf::net::address local() const override { return below_.local(); }

 private:
  xf::net::stream below_;
  std::shared_ptr<traffic> totals_;
};

/// A listener that gives the connections of `plain`, metered.
inline xf::net::listener meter(const xf::net::listener& plain, std::shared_ptr<traffic> totals) {
  const auto accept = [plain, totals = std::move(totals)]() -> xf::xfuture<xf::net::stream> {
    xf::net::stream accepted = co_await plain.accept();
    co_return xf::net::make_stream(std::make_unique<metered>(std::move(accepted), totals));
  };
  return xf::net::make_listener(accept, plain.local());
}

}  // namespace own_transport
