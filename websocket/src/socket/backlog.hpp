#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/websocket/message.hpp>

#include "core/internal/wait_queue.hpp"
#include "http/internal/memory_account.hpp"
#include "websocket/src/frame/deflate.hpp"
#include "websocket/src/socket/handler_watch.hpp"
#include "websocket/src/socket/lag.hpp"

namespace xf::websocket::detail {

/// The messages that have arrived and wait to be received.
class inbox {
 public:
  inbox() noexcept = default;
  ~inbox() {
    while (!empty()) pop();
  }

  bool empty() const noexcept { return entries_.empty(); }
  std::size_t size() const noexcept { return size_; }
  bool full() const noexcept { return size_ >= std::size_t{64} * 1024; }

  void push(message&& arrived) {
    const std::size_t size = arrived.data().size();
    entries_.push_back(*new entry(std::move(arrived)));
    size_ += size + queued_overhead;
  }
  message pop() noexcept {
    const std::unique_ptr<entry> first(entries_.pop_front());
    size_ -= first->content.data().size() + queued_overhead;
    return std::move(first->content);
  }

 private:
  struct entry : xf::detail::list_node<entry>, xf::detail::pooled {
    explicit entry(message&& arrived) noexcept : content(std::move(arrived)) {}
    message content;
  };

  xf::detail::list<entry> entries_;
  std::size_t size_ = 0;
};

using received = std::optional<message>;

/// A pending receive.
class message_waiter : public xf::detail::waiter {
 public:
  /// Reports a message, or that none will come any more.
  virtual void deliver(received&& value) noexcept = 0;

 protected:
  message_waiter() = default;
  ~message_waiter() = default;
};

/// Any other pending operation on a socket.
class socket_waiter : public xf::detail::waiter {
 public:
  /// Does what it can. Returns whether it has reported, and so is gone.
  virtual bool advance() noexcept = 0;

 protected:
  socket_waiter() = default;
  ~socket_waiter() = default;
};

/// Everything that waits on a socket, but for its receives, and what that costs. An idle one, or one that keeps up, has
/// none.
struct backlog : xf::detail::pooled {
  using queue = xf::detail::wait_queue<socket_waiter>;

  /// Whether something here has to change when output goes out.
  bool follows_output() const noexcept { return charge.size() != 0 || lagging; }
  bool empty() const noexcept {
    return messages.empty() && sends.empty() && watchers.empty() && !owed_pong && !follows_output() &&
           handler == nullptr;
  }

  inbox messages;
  queue sends;  // and the publications among them
  queue watchers;
  std::size_t waiting_send_size = 0;
  std::size_t waiting_publication_size = 0;
  std::size_t largest_waiting_publication = 0;
  std::optional<bytes> owed_pong;                    // only the latest ping is answered while the peer takes nothing
  std::unique_ptr<partial_compression> compression;  // of the first in `sends`
  std::optional<catching_up> lagging;
  std::unique_ptr<handler_watch> handler;

  http::detail::memory_charge charge;
  std::size_t publication_share = 0;  // for their places in `sends`; a publication has its own charge
  std::size_t handed_over = 0;        // the last message, until the next is asked for
};

}  // namespace xf::websocket::detail
