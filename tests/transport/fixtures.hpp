#pragma once

#include <memory>
#include <thread>
#include <utility>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>

#include "tests/net/helpers.hpp"

namespace xf::net::test {

/// An `io_context` that a thread of its own runs.
struct running_context {
  running_context() { const asio::ip::tcp::socket makes_the_reactor(context); }
  ~running_context() { keeps_running.reset(); }

  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> keeps_running{context.get_executor()};
  std::jthread runner{[this] { context.run(); }};
};

inline asio::ip::tcp::endpoint loopback(std::uint16_t port) { return {asio::ip::address_v4::loopback(), port}; }

inline std::pair<asio::ip::tcp::socket, asio::ip::tcp::socket> connected_sockets(asio::io_context& context) {
  asio::ip::tcp::acceptor acceptor(context, loopback(0));
  asio::ip::tcp::socket near(context);
  near.connect(acceptor.local_endpoint());
  return {std::move(near), acceptor.accept()};
}

/// Only what a transport must have, and a peer of its own choosing.
struct least_transport final : transport {
  explicit least_transport(stream below, address from = {}) : inner(std::move(below)), claimed(std::move(from)) {}

  xfuture<std::optional<bytes>> receive() override { return inner.receive(); }
  xfuture<void> send(bytes data) override { return inner.send(std::move(data)); }
  xfuture<void> shutdown_write() override { return inner.shutdown_write(); }
  void abort() noexcept override { inner.abort(); }
  address peer() const override { return claimed; }

  stream inner;
  address claimed;
};

inline stream wrapped(stream below, const stream_options& options = {}, address from = {}) {
  return make_stream(std::make_unique<least_transport>(std::move(below), std::move(from)), options);
}

}  // namespace xf::net::test
