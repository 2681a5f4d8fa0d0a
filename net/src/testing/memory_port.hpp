#pragma once

#include <algorithm>
#include <deque>
#include <memory>

#include "net/internal/acceptor.hpp"
#include "net/src/testing/memory_socket.hpp"

namespace xf::net::detail {

/// An address that is listened on, and the connections that wait there to be accepted.
class memory_port final : public simulated_port, public xf::detail::list_node<memory_port>, private xf::detail::work {
 public:
  memory_port(std::shared_ptr<memory_network> network, address local, const listen_options& options)
      : work(
            [](work& self) noexcept { std::exchange(static_cast<memory_port&>(self).observer_, {})->on_acceptable(); }),
        network_(std::move(network)),
        local_(std::move(local)),
        backlog_(static_cast<std::size_t>(std::max(options.backlog, 1))),
        is_shared_(options.reuse_port) {
    network_->ports.push_back(*this);
  }
  ~memory_port() override {
    list_node<memory_port>::unlink();
    work::unlink();
    for (const auto& each : waiting_) each->abort();
  }

  const address& local() const noexcept override { return local_; }
  bool is_shared() const noexcept { return is_shared_; }
  bool is_full() const noexcept { return waiting_.size() == backlog_; }

  void admit(std::unique_ptr<memory_socket> socket) {
    waiting_.push_back(std::move(socket));
    if (observer_ != nullptr) network_->loop().schedule(*this);
  }

  std::unique_ptr<simulated_socket> try_accept() noexcept override {
    if (waiting_.empty()) return nullptr;
    std::unique_ptr<memory_socket> first = std::move(waiting_.front());
    waiting_.pop_front();
    return first;
  }

  void await(accept_observer& observer) noexcept override {
    observer_ = &observer;
    if (!waiting_.empty()) network_->loop().schedule(*this);
  }

 private:
  const std::shared_ptr<memory_network> network_;
  const address local_;
  const std::size_t backlog_;
  const bool is_shared_;
  std::deque<std::unique_ptr<memory_socket>> waiting_;
  accept_observer* observer_ = nullptr;
};

}  // namespace xf::net::detail
