#pragma once

#include <memory>
#include <string_view>

#include <xfuture/websocket/hub.hpp>

namespace xf::websocket::detail {

/// Carries a hub's messages to and from other processes. The hub calls it under its lock, on any thread, so no call may
/// wait or call the hub. It is destroyed before the rest of its hub.
class backplane {
 public:
  backplane() = default;
  backplane(const backplane&) = delete;
  backplane& operator=(const backplane&) = delete;
  virtual ~backplane() = default;

  /// The topic has its first subscriber.
  virtual void join(std::string_view topic) = 0;
  /// It has lost its last.
  virtual void leave(std::string_view topic) noexcept = 0;
  virtual void forward(std::string_view topic, const message& published) = 0;
};

/// A hub with the backplane that `make` returns for it.
hub make_hub(const hub_options& options, const unique_function<std::unique_ptr<backplane>(hub_core&)>& make);
/// Null for a hub that has none.
backplane* backplane_of(const hub& topics) noexcept;
/// Publishes in this process alone. Any thread.
void publish_locally(hub_core& core, std::string_view topic, message published);

}  // namespace xf::websocket::detail
