#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <xfuture/http/events.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/websocket/socket.hpp>

namespace xf::websocket {
namespace detail {
class hub_core;
void retain(hub_core& core) noexcept;
void release(hub_core& core) noexcept;

struct reading_member;
struct subscriber;
void destroy(subscriber* member) noexcept;

inline constexpr std::size_t default_max_backlog = std::size_t{4} * 1024 * 1024;
}  // namespace detail

/// Keeps a socket in a topic, and keeps both the socket and the hub alive. It has one owner, on any thread.
/// The socket gets what is published before this is destroyed or assigned to, and nothing later.
class [[nodiscard]] subscription {
 public:
  subscription() noexcept = default;
  subscription(subscription&& other) noexcept : member_(std::exchange(other.member_, nullptr)) {}
  subscription& operator=(subscription other) noexcept {
    std::swap(member_, other.member_);
    return *this;
  }
  ~subscription() {
    if (member_ != nullptr) detail::destroy(member_);
  }

 private:
  friend class hub;

  explicit subscription(detail::subscriber* adopted) noexcept : member_(adopted) {}

  detail::subscriber* member_ = nullptr;
};

/// Keeps a task in a topic, and the hub alive. A copyable handle for any thread, which needs no loop. Copies share one
/// queue, and the last of them leaves the topic.
class [[nodiscard]] topic_reader {
 public:
  // Never moved from, so that no handle is ever empty.
  topic_reader(const topic_reader&) noexcept = default;
  topic_reader& operator=(const topic_reader&) noexcept = default;
  ~topic_reader() = default;

  /// The oldest message that has not been received. If it ends `cancelled`, it has taken none. It ends `closed` when
  /// the last handle goes. A reader that passes `max_backlog` loses its queue, and from then on this fails with
  /// `range`, or with a 503 if its server had no memory for it. So it never misses a message in silence.
  xfuture<message> receive() const;

 private:
  friend class hub;

  explicit topic_reader(std::shared_ptr<detail::reading_member> member) noexcept : member_(std::move(member)) {}

  std::shared_ptr<detail::reading_member> member_;
};

struct hub_options {
  /// A subscriber that has more than this unsent is cut off, a socket with 1008, unless it gains from second to second
  /// and has at most 16 times as much. That is checked when a message comes for it. Its largest message is not counted.
  std::size_t max_backlog = detail::default_max_backlog;
};

/// Topics, which span every thread of the process. A copyable handle for any thread, which needs no loop.
///
/// A message is framed and compressed once for all sockets that negotiated alike. Only `with_context` sockets and those
/// of clients get a frame of their own. A publication that has to wait is charged to the memory budget once, with its
/// frames, until no subscriber waits for it. If a loop stalls, 64 MiB of messages wait for it, or `max_backlog` if that
/// is more, and then its sockets that miss one are closed with 1008.
class hub {
 public:
  /// Throws an `argument` error if `max_backlog` is zero.
  explicit hub(const hub_options& options);
  hub() : hub(hub_options()) {}
  // Never moved from, so that no handle is ever empty.
  hub(const hub&) noexcept = default;
  hub& operator=(const hub&) noexcept = default;
  ~hub() = default;

  /// Sends `peer` whatever is published to `topic` from now on.
  subscription subscribe(std::string_view topic, socket peer) const;
  /// Queues for the reader whatever is published to `topic` from now on.
  topic_reader subscribe(std::string_view topic) const;
  /// The same on a client's behalf, so the queue counts against the memory budget of the server that `asked` came to.
  topic_reader subscribe(std::string_view topic, const http::request& asked) const;
  /// An answer to `asked` that sends each text which is published to `topic` from now on as a server-sent event. Binary
  /// messages are left out. The stream of a subscriber that is cut off is broken off. Throws as `http::events` does.
  /// It subscribes before it returns, so a client that has the head misses nothing that is published later. To give
  /// events names or ids, read `subscribe(topic, asked)` inside `http::events`.
  http::response events(std::string_view topic, const http::request& asked,
                        const http::events_options& options = {}) const;
  /// Queues the message for every subscriber of `topic`, behind its earlier sends, and never waits. All those in this
  /// process get the hub's messages in one order. Throws a `range` error for a message of more than 1 GiB.
  /// A sender that has subscribed gets it too. While it waits behind a socket's sends, it counts as unsent.
  void publish(std::string_view topic, message published) const;
  /// How many sockets, readers and event streams `topic` has in this process.
  std::size_t subscribers(std::string_view topic) const;

 private:
  friend struct xf::detail::access;

  xf::detail::counted<detail::hub_core> core_;
};

}  // namespace xf::websocket
