#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <xfuture/core/promise.hpp>

#include "http/src/listening/site.hpp"
#include "http/src/process/inheritance.hpp"
#include "net/internal/acceptor.hpp"

namespace xf::http::detail {

/// One place where a server listens. A `net::listener` gives streams, which stay on its loop. A bare socket's
/// connections can go to any loop. Any thread.
class open_listener {
 public:
  enum class origin : std::uint8_t {
    bound,      // by this process
    inherited,  // bound by a predecessor
    given,      // by the program or by systemd, who give it to a successor too
  };

  /// `key` is what the endpoint asked for, and finds this listener again in a later list of endpoints.
  open_listener(net::detail::listening_socket socket, std::string key, origin source);
  open_listener(const net::listener& given, std::string key);
  ~open_listener() { remove_file(); }

  const net::address& local() const noexcept { return local_; }
  const std::string& key() const noexcept { return key_; }
  bool is_given() const noexcept { return origin_ == origin::given; }

  std::shared_ptr<const site> where() const noexcept;
  /// What `where()` would be for `wanted`. The name is the present one's, unless open connections cannot stay.
  std::shared_ptr<const site> site_for(const endpoint& wanted) const;
  void set_site(std::shared_ptr<const site> next) noexcept;

  /// Empty if it is a bare socket, or has closed.
  net::listener listener() const noexcept;
  /// The socket to accept on, once.
  std::optional<net::detail::listening_socket> take_socket() noexcept;
  /// Empty if it is no bare socket, or has closed.
  descriptor copy_of_socket() const;

  /// Leaves a Unix socket's file to a successor.
  void keep_file() noexcept;
  /// Removes the file, and resolves `stopped()`. Whoever accepts then takes the backlog, and ends.
  void stop() noexcept;
  const xfuture<void>& stopped() const noexcept { return stop_.future; }
  /// For the server's first loop. Each call gives the same future.
  xfuture<void> close();
  /// The same without a future, and so without memory.
  void let_go() noexcept;

  // These belong to the server, under its lock.
  xfuture<void> accepting;
  xfuture<void> retiring;

 private:
  void remove_file() noexcept;

  const net::address local_;
  const std::string key_;
  const origin origin_;
  const bool does_tls_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<const site> site_;
  net::listener listener_;
  descriptor spare_;  // the acceptor's own may close at any time
  std::string file_;
  std::optional<net::detail::listening_socket> socket_;
  promise_and_future<void> stop_ = make_promise<void>();
  xfuture<void> closing_ = resolved();
};

}  // namespace xf::http::detail
