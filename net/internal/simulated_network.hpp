#pragma once

#include <memory>
#include <string_view>

#include <xfuture/net/dial.hpp>
#include <xfuture/net/listener.hpp>

#include "net/internal/stream_core.hpp"

// What the rest of the module knows of `test_network`, so that a program which makes none links none of it.
// All of it is for the network's loop.
namespace xf::net::detail {

class accept_observer;

/// Stands in for a connected socket that no stream has yet. Destroying it closes the connection.
class simulated_socket {
 public:
  virtual ~simulated_socket() = default;

  virtual const address& peer() const noexcept = 0;
  virtual void send_last_words(std::string_view words) noexcept = 0;
  /// `self` owns this object.
  virtual stream open(std::unique_ptr<simulated_socket> self, const stream_limits& limits) = 0;
};

/// Stands in for a listening socket. Destroying it frees the address.
class simulated_port {
 public:
  virtual ~simulated_port() = default;

  virtual const address& local() const noexcept = 0;
  /// Null if no connection is waiting.
  virtual std::unique_ptr<simulated_socket> try_accept() noexcept = 0;
  /// Asks for one call of `observer`, when a connection is waiting.
  virtual void await(accept_observer& observer) noexcept = 0;
};

}  // namespace xf::net::detail

namespace xf::detail {

class simulated_network {
 public:
  /// That of this thread's loop, or null.
  static simulated_network* current() noexcept {
    return this_thread.loop != nullptr ? this_thread.loop->network : nullptr;
  }

  /// One attempt at one address, which takes the place of a socket's `connect`.
  virtual xfuture<net::stream> dial(const net::address& target, const net::dial_options& options) = 0;
  virtual std::unique_ptr<net::detail::simulated_port> listen(const net::address& where,
                                                              const net::listen_options& options) = 0;

 protected:
  simulated_network() = default;
  ~simulated_network() = default;
};

}  // namespace xf::detail
