#pragma once

#include <span>

#include <xfuture/net/listener.hpp>

#include "net/internal/socket.hpp"

namespace xf::net::detail {

/// A socket that listens, and the file of a Unix socket that it made. It needs no loop.
class listening_socket {
 public:
  /// The sockets in `outgoing` are about to close, so their ports count as free.
  listening_socket(const address& where, const listen_options& options, std::span<const descriptor> outgoing = {});
  /// Throws an `argument` error if the socket is not listening.
  explicit listening_socket(descriptor adopted);
  listening_socket(listening_socket&& other) noexcept = default;
  listening_socket& operator=(listening_socket&&) = delete;
  ~listening_socket();

  int get() const noexcept { return socket_.get(); }
  const address& local() const noexcept { return local_; }
  /// Leaves its file in place when it closes.
  void keep_file() noexcept { own_file_ = {}; }
  /// For an adopted one: 0.0.0.0 and [::] may share its port, as if this process had bound it.
  void count_as_own() const;

 private:
  descriptor socket_;
  address local_;
  bytes own_file_;
};

}  // namespace xf::net::detail
