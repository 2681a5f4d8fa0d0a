#pragma once

#include <atomic>
#include <memory>
#include <string>

#include <xfuture/websocket/hub.hpp>

#include "websocket/src/frame/publication.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {

class subscriber_list;

/// What a `subscription` points to.
struct subscriber : xf::detail::list_node<subscriber>, xf::detail::pooled {
  /// Its joining or its leaving, on the way to its loop.
  struct change : xf::detail::work {
    change(hook callback, subscriber& self) noexcept : work(callback), member(self) {}
    subscriber& member;
  };

  subscriber() noexcept;

  socket peer;
  xf::detail::counted<hub_core> owner;  // until it begins to leave
  std::shared_ptr<subscriber_list> place;
  change joining;
  change leaving;
};

/// What the subscriber lists of one hub on one loop share.
struct hub_loop {
  hub_loop(xf::detail::loop_core& home, std::size_t backlog_limit) noexcept : loop(&home), max_backlog(backlog_limit) {}

  const xf::detail::counted<xf::detail::loop_core> loop;
  const std::size_t max_backlog;
  std::atomic<std::size_t> undelivered{0};  // bytes of publications that the loop has not reached
};

/// The subscribers of one topic on one loop. Each change and each publication goes through the loop's queue of
/// operations, and so keeps its order with the calls on the sockets. Any thread, under the hub's lock.
class subscriber_list : public std::enable_shared_from_this<subscriber_list> {
 public:
  subscriber_list(std::shared_ptr<hub_loop> home, const std::string& topic) noexcept
      : home_(std::move(home)), topic_(&topic) {}

  xf::detail::loop_core& loop() const noexcept { return *home_->loop; }
  /// Only until its last subscriber has been removed.
  const std::string& topic() const noexcept { return *topic_; }
  std::size_t size() const noexcept { return size_; }

  void add(subscriber& member) noexcept;
  /// Returns whether the loop will delete `member`. If that has stopped, the caller must.
  bool remove(subscriber& member) noexcept;
  void publish(const std::shared_ptr<publication>& published);

 private:
  friend struct subscriber;
  class delivery;

  const std::shared_ptr<hub_loop> home_;
  const std::string* topic_;
  std::size_t size_ = 0;
  std::atomic<bool> overrun_{false};      // the loop has yet to close the members, who have missed a publication
  xf::detail::list<subscriber> members_;  // the loop's own, until it has stopped
};

}  // namespace xf::websocket::detail
