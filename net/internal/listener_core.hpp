#pragma once

#include <xfuture/net/listener.hpp>

#include "core/internal/wait_queue.hpp"
#include "net/internal/loop_object.hpp"

namespace xf::net::detail {

/// A pending operation on a listener.
class listener_waiter : public xf::detail::waiter {
 public:
  /// `next` is a connection that it may take, or empty if the listener has closed. It must report.
  virtual void serve(stream& next) noexcept = 0;
  virtual void give_up(const error& why) noexcept = 0;

 protected:
  listener_waiter() = default;
  ~listener_waiter() = default;
};

/// What all kinds of listener share. Everything here is for its loop, except `local()`.
class listener_core : public loop_object {
 public:
  const address& local() const noexcept { return local_; }

  /// Any thread. Whether its streams are TLS streams.
  virtual bool is_secure() const noexcept { return false; }

  /// An empty stream if there is none now, or if others are waiting for one.
  stream try_accept();
  void add(listener_waiter& waiter) noexcept;
  /// After a waiter has unlinked itself.
  void waiter_left() noexcept {
    if (waiters_.empty()) on_no_waiters();
  }
  void close() noexcept;
  /// Closes, and serves `waiter` with an empty stream once that is complete.
  void close(listener_waiter& waiter) noexcept;
  bool closed() const noexcept { return closed_; }

 protected:
  listener_core(loop_core& owner, address local) noexcept : loop_object(owner), local_(std::move(local)) {}

  /// The next connection, or else an empty stream and a later call of `serve_waiters` when there may be one.
  virtual stream take_next() = 0;
  virtual void on_no_waiters() noexcept {}
  /// Frees the address, drops the connections that were not taken, and calls `stopped_listening`, now or later.
  virtual void stop_listening() noexcept = 0;

  void serve_waiters() noexcept;
  void stopped_listening() noexcept;

 private:
  void serve_closers() noexcept;
  void on_last_handle() noexcept override { close(); }
  void on_loop_stop() noexcept override { close(); }
  bool reaches_outside() const noexcept override { return false; }  // its `acceptor` says so for itself

  const address local_;
  xf::detail::wait_queue<listener_waiter> waiters_;
  xf::detail::wait_queue<listener_waiter> closers_;
  stream next_;
  bool closed_ = false;
  bool stopped_ = false;
};

/// Gives a new listener its first handle.
inline listener adopt_listener(listener_core* born) noexcept {
  return xf::detail::access::make<listener>(counted<listener_core>::adopt(born));
}

}  // namespace xf::net::detail
