#pragma once

#include <optional>

#include "net/internal/listening_socket.hpp"

namespace xf::net::detail {

class accept_observer {
 public:
  /// May be spurious.
  virtual void on_acceptable() noexcept = 0;

 protected:
  accept_observer() = default;
  ~accept_observer() = default;
};

/// Takes connections from a listening socket, on one loop, which it must not outlive.
class acceptor final : private xf::detail::descriptor_observer,
                       private xf::detail::coarse_timer,
                       private xf::detail::loop_resource {
 public:
  acceptor(loop_core& owner, listening_socket socket, accept_observer& observer);
  ~acceptor() { list_node<loop_resource>::unlink(); }

  const address& local() const noexcept { return socket_.local(); }

  /// Nothing if no connection is waiting, or if the system has no descriptor or memory for one.
  std::optional<connected_socket> try_accept() noexcept;
  /// Asks for one call of the observer, when another try may work. The observer may destroy this object.
  void await() noexcept;

 private:
  void on_ready(xf::detail::readiness condition) noexcept override;
  void on_loop_stop() noexcept override { list_node<loop_resource>::unlink(); }
  void back_off(int errno_value) noexcept;

  loop_core& loop_;
  accept_observer& observer_;
  listening_socket socket_;
  xf::detail::descriptor_watch::pointer watch_;
  clock::time_point quiet_until_;
  bool has_just_accepted_ = false;
};

}  // namespace xf::net::detail
