#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>

#include <xfuture/core/from_callback.hpp>

#include "net/src/testing/memory_socket.hpp"

namespace xf::net::detail {

/// An address that is listened on, and the connections that wait there to be accepted. Destroying it frees the address.
class memory_port final : public xf::detail::list_node<memory_port> {
 public:
  memory_port(std::shared_ptr<memory_network> network, address local, const listen_options& options)
      : network_(std::move(network)), local_(std::move(local)), options_(options) {
    network_->ports.push_back(*this);
  }
  ~memory_port() {
    unlink();
    for (const auto& each : backlog_) each->abort();
  }

  const address& local() const noexcept { return local_; }
  bool is_shared() const noexcept { return options_.reuse_port; }
  bool is_full() const noexcept { return backlog_.size() == static_cast<std::size_t>(std::max(options_.backlog, 1)); }

  void admit(std::unique_ptr<memory_socket> socket) {
    backlog_.push_back(std::move(socket));
    if (accepting_) deliver();
  }

  /// For `make_listener`, which has one call pending at most, and cancels it on the loop.
  xfuture<stream> accept() {
    xfuture<stream> next = from_callback<stream>([this](completion<stream> done) {
      accepting_ = std::move(done);
      return [this] { std::exchange(accepting_, std::nullopt)->cancel(); };
    });
    if (!backlog_.empty()) deliver();
    return next;
  }

 private:
  void deliver() noexcept {
    const completion<stream> done = *std::exchange(accepting_, std::nullopt);
    std::unique_ptr<memory_socket> first = std::move(backlog_.front());
    backlog_.pop_front();
    try {
      done.resolve(open_memory_stream(std::move(first), options_.stream));
    } catch (...) {
      done.fail(xf::detail::current_error());
    }
  }

  const std::shared_ptr<memory_network> network_;
  const address local_;
  const listen_options options_;
  std::deque<std::unique_ptr<memory_socket>> backlog_;
  std::optional<completion<stream>> accepting_;
};

}  // namespace xf::net::detail
