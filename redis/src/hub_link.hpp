#pragma once

#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <xfuture/core/event.hpp>
#include <xfuture/websocket/backplane.hpp>
#include <xfuture/websocket/redis.hpp>

#include "redis/src/pipeline.hpp"

namespace xf::redis::detail {

/// Keeps Redis up with a hub's topics and publications, over two pipelines, since one that subscribes can do nothing
/// else. `run` is for the loop that they live on, and the rest is for any thread.
class hub_link {
 public:
  hub_link(websocket::local_topics hub, websocket::redis_options options);

  /// Serves until it is cancelled or `stop` is called, and then sends what is left. The caller keeps this alive.
  xfuture<void> run();
  void stop() const noexcept { stopping_.cancel(); }

  void set_options(websocket::redis_options options);
  void join(std::string_view topic);
  void leave(std::string_view topic) noexcept;
  void forward(std::string_view topic, const websocket::message& published);

 private:
  using topic_set = std::set<std::string, std::less<>>;
  using publication = std::pair<std::string, websocket::message>;

  xfuture<void> keep_connected();
  xfuture<void> serve();
  xfuture<void> send_the_rest();
  xfuture<std::shared_ptr<pipeline>> open_line(bool subscribes);
  xfuture<void> catch_up();
  void close_lines() noexcept;

  void adopt_latest_options();
  bool is_outdated();
  void send_subscriptions();
  std::vector<publication> take_batch();
  bool send_batch();
  void discard_queue();
  void deliver(std::string_view channel, std::string_view payload) const;

  const websocket::local_topics hub_;
  std::array<char, 16> name_{};
  const event has_work_;
  const token_source stopping_;

  std::mutex mutex_;
  websocket::redis_options latest_;
  topic_set wanted_;
  topic_set subscribed_;  // as far as the present connection has been told
  topic_set changed_;     // where those two may differ
  std::deque<publication> queued_;
  std::size_t queued_size_ = 0;
  std::size_t overflowed_ = 0;  // messages that stayed local, since that was last logged
  std::size_t oversized_ = 0;
  bool is_in_use_ = false;    // before that it does not connect
  bool is_outdated_ = false;  // the connection does not fit `latest_`

  // For its loop.
  std::shared_ptr<const settings> server_;
  std::string prefix_;
  std::shared_ptr<pipeline> in_;
  std::shared_ptr<pipeline> out_;
  std::optional<error> failure_;  // of either
  std::size_t unconfirmed_size_ = 0;
  clock::duration retry_pause_{};
  bool is_cut_off_ = false;  // the latest connection, or attempt at one, has failed
  bool in_outage_ = false;   // it has been logged, and no connection has lasted since
};

}  // namespace xf::redis::detail
