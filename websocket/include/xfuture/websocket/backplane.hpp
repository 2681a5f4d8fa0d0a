#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include <xfuture/websocket/hub.hpp>

namespace xf::websocket {
namespace detail {
struct hub_link;
}

/// Carries a hub's messages to and from other processes, as that of `redis_hub` does. The hub calls it under its lock,
/// on any thread, so no call may wait or call the hub. What a call throws, the hub's `subscribe` or `publish` throws,
/// having done nothing. It is destroyed with the hub's last handle, on that handle's thread, before the rest of the
/// hub.
class backplane {
 public:
  backplane() = default;
  backplane(const backplane&) = delete;
  backplane& operator=(const backplane&) = delete;
  virtual ~backplane() = default;

  /// The topic has got its first subscriber in this process.
  virtual void join(std::string_view topic) = 0;
  /// It has lost its last.
  virtual void leave(std::string_view topic) noexcept = 0;
  /// This process has published a message. Its own subscribers get it from the hub, so it must not come back.
  virtual void forward(std::string_view topic, const message& published) = 0;
};

/// How a backplane hands its hub the messages of other processes. A copyable handle for any thread, which does not
/// keep the hub alive.
class local_topics {
 public:
  /// As `hub::publish`, but the message does not go to the backplane. It does nothing once the hub has gone.
  /// The caller must hold no lock that the backplane's methods or its destructor take.
  void publish(std::string_view topic, message published) const;

 private:
  friend struct xf::detail::access;

  explicit local_topics(std::shared_ptr<detail::hub_link> link) noexcept : link_(std::move(link)) {}

  std::shared_ptr<detail::hub_link> link_;
};

/// A hub that owns the backplane which `make` returns. It calls `make` once, now.
/// Throws an `argument` error for a bad option, or if `make` is empty or returns null.
hub make_hub(const unique_function<std::unique_ptr<backplane>(local_topics)>& make, const hub_options& options = {});

/// Valid while the hub is. Null for a hub that has none. Any thread.
backplane* backplane_of(const hub& topics) noexcept;

}  // namespace xf::websocket
