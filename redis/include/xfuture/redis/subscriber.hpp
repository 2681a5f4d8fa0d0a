#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <xfuture/redis/client.hpp>

namespace xf::redis {
namespace detail {
class subscriber_core;
}

struct message {
  std::string channel;
  std::string payload;
  std::string pattern = {};  ///< that matched the channel, if it came by `psubscribe`
};

/// Hears what is published, on a connection of its own, which lives on the loop of the thread that made it. A counted
/// handle for any thread, of which a pending call is one. Dropping the last closes the connection.
class subscriber {
 public:
  /// It connects when it first subscribes.
  explicit subscriber(const client& server);
  // Never moved from, so that no handle is ever empty.
  subscriber(const subscriber&) noexcept = default;
  subscriber& operator=(const subscriber&) noexcept = default;
  ~subscriber() = default;

  /// Resolves when Redis has confirmed it, so that nothing published later is missed. If it fails or is cancelled, it
  /// adds no subscription.
  xfuture<void> subscribe(std::string_view channel) const;
  /// The same for every channel that matches a pattern such as "news.*".
  xfuture<void> psubscribe(std::string_view pattern) const;
  /// Messages that have already come are still received. Cancelling only ends the wait.
  xfuture<void> unsubscribe(std::string_view channel) const;
  xfuture<void> punsubscribe(std::string_view pattern) const;

  /// Waits for the next message, for one caller at a time. Cancelling loses none.
  ///
  /// A gap is never silent. If the connection is lost, or more than `max_queued` is unread, it fails once in the place
  /// of what was missed. The next call connects and subscribes again, and fails with `again` while Redis is away.
  /// Before you reload what you missed, await `subscribe` for one of your channels: it returns once all are in force.
  xfuture<message> receive() const;

 private:
  std::shared_ptr<detail::subscriber_core> core_;
};

}  // namespace xf::redis
