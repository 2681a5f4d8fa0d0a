#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <xfuture/websocket/hub.hpp>

#include "websocket/src/frame/publication.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {

class courier;
struct audience;

/// What a `subscription` points to.
struct subscriber : xf::detail::list_node<subscriber>, xf::detail::pooled {
  socket peer;
  std::uint64_t since = 0;  // the number of the last publication that is not for it
  xf::detail::counted<hub_core> owner;
  std::shared_ptr<audience> place;
};

/// The subscribers of one topic on one loop.
struct audience {
  std::shared_ptr<courier> carrier;
  const std::string* topic = nullptr;  // under the hub's lock, as is `size`
  std::size_t size = 0;
  bool overrun = false;                  // under the lock of the courier's mail
  xf::detail::list<subscriber> members;  // under the lock of the courier's rounds
};

/// Takes a hub's publications to the subscribers on one loop, in order. Any thread, except where it says otherwise.
class courier : public std::enable_shared_from_this<courier>, private xf::detail::work {
 public:
  courier(xf::detail::loop_core& loop, std::size_t max_backlog) noexcept;

  xf::detail::loop_core& loop() const noexcept { return *loop_; }

  void add(subscriber& member) noexcept;
  void remove(subscriber& member) noexcept;

  /// Queues `news`. On any other thread than the loop's it also has the loop call `deliver`.
  void post(const std::shared_ptr<audience>& to, const std::shared_ptr<publication>& news);
  /// On the loop. It runs no code of the users.
  void deliver() noexcept;

 private:
  struct letter {
    std::shared_ptr<audience> to;
    std::shared_ptr<publication> news;  // null in place of those that had no room
  };

  void hand_over(publication* news, socket_core& peer) const noexcept;

  const xf::detail::counted<xf::detail::loop_core> loop_;
  const std::size_t max_backlog_;

  std::mutex mail_mutex_;
  std::vector<letter> mail_;
  std::size_t mail_size_ = 0;
  std::shared_ptr<courier> posted_;  // itself, while the loop has it queued

  std::mutex rounds_mutex_;
};

}  // namespace xf::websocket::detail
