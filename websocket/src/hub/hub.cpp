#include <xfuture/websocket/hub.hpp>

#include <algorithm>
#include <map>

#include <xfuture/websocket/backplane.hpp>

#include "websocket/src/hub/subscriber_list.hpp"

namespace xf::websocket {
namespace detail {

/// What `local_topics` points to. Its lock comes before the hub's.
struct hub_link {
  std::mutex mutex;
  hub_core* hub = nullptr;
};

/// Knows which loops have subscribers of each topic. Its lock puts all publications, and all joining and leaving, in
/// one order. It is never held while they are handed to sockets.
class hub_core {
 public:
  explicit hub_core(const hub_options& options) : max_backlog_(options.max_backlog) {
    if (max_backlog_ == 0) throw exception(error_kind::argument, "hub options", "max_backlog is not positive");
  }
  ~hub_core() {
    if (link == nullptr) return;
    const std::lock_guard guard(link->mutex);
    link->hub = nullptr;
  }

  void add(std::string_view topic, subscriber& member) {
    const std::lock_guard guard(mutex_);
    auto entry = topics_.find(topic);
    if (entry == topics_.end()) entry = topics_.try_emplace(std::string(topic)).first;
    try {
      if (entry->second.empty() && plane != nullptr) plane->join(topic);
      member.place = subscribers_on(core_of(member.peer).loop(), *entry);
    } catch (...) {
      drop_if_empty(entry);
      throw;
    }
    member.place->add(member);
  }

  /// Returns whether the subscriber's loop will delete it.
  bool remove(subscriber_list& place, subscriber& member) noexcept {
    const std::lock_guard guard(mutex_);
    const bool is_taken_over = place.remove(member);
    if (place.size() == 0) {
      const auto entry = topics_.find(place.topic());
      std::erase_if(entry->second, [&](const std::shared_ptr<subscriber_list>& each) { return each.get() == &place; });
      drop_if_empty(entry);
    }
    return is_taken_over;
  }

  enum class reach : bool { local, everywhere };

  /// Returns this thread's loop if the message waits there. The caller starts its operations once it holds no lock.
  xf::detail::loop_core* publish(std::string_view topic, message&& published, reach scope) {
    if (published.data().size() > largest_message) {
      throw exception(error_kind::range, "publish a message", "it is larger than 1 GiB");
    }
    const auto shared = std::make_shared<publication>(std::move(published));
    xf::detail::loop_core* own = nullptr;
    const std::lock_guard guard(mutex_);
    if (scope == reach::everywhere && plane != nullptr) plane->forward(topic, shared->content());
    const auto entry = topics_.find(topic);
    if (entry == topics_.end()) return nullptr;
    for (const std::shared_ptr<subscriber_list>& each : entry->second) {
      each->publish(shared);
      if (each->loop().is_current()) own = &each->loop();
    }
    return own;
  }

  std::size_t count(std::string_view topic) {
    const std::lock_guard guard(mutex_);
    std::size_t total = 0;
    if (const auto entry = topics_.find(topic); entry != topics_.end()) {
      for (const std::shared_ptr<subscriber_list>& each : entry->second) total += each->size();
    }
    return total;
  }

 private:
  // Ordered, since peers often choose the names and could make their hashes collide.
  using topic_map = std::map<std::string, std::vector<std::shared_ptr<subscriber_list>>, std::less<>>;

  std::shared_ptr<subscriber_list> subscribers_on(xf::detail::loop_core& loop, topic_map::value_type& topic) {
    for (const std::shared_ptr<subscriber_list>& each : topic.second) {
      if (&each->loop() == &loop) return each;
    }
    auto made = std::make_shared<subscriber_list>(part_on(loop), topic.first);
    topic.second.push_back(made);
    return made;
  }

  std::shared_ptr<hub_loop> part_on(xf::detail::loop_core& loop) {
    std::erase_if(loops_, [](const std::weak_ptr<hub_loop>& each) { return each.expired(); });
    for (const std::weak_ptr<hub_loop>& each : loops_) {
      if (std::shared_ptr<hub_loop> known = each.lock(); known != nullptr && known->loop.get() == &loop) return known;
    }
    auto made = std::make_shared<hub_loop>(loop, max_backlog_);
    loops_.push_back(made);
    return made;
  }

  void drop_if_empty(topic_map::iterator entry) noexcept {
    if (!entry->second.empty()) return;
    if (plane != nullptr) plane->leave(entry->first);
    topics_.erase(entry);
  }

  const std::size_t max_backlog_;
  std::mutex mutex_;
  topic_map topics_;
  std::vector<std::weak_ptr<hub_loop>> loops_;

 public:
  xf::detail::use_count handles;
  std::shared_ptr<hub_link> link;
  std::unique_ptr<backplane> plane;  // last, so that it stops first
};

void retain(hub_core& core) noexcept { core.handles.add(); }

void release(hub_core& core) noexcept {
  if (core.handles.drop()) delete &core;
}

void destroy(subscriber* member) noexcept {
  const xf::detail::counted<hub_core> owner = std::move(member->owner);
  const std::shared_ptr<subscriber_list> place = member->place;
  if (!owner->remove(*place, *member)) delete member;
  if (place->loop().is_current()) place->loop().operations().start_all();
}

}  // namespace detail

hub make_hub(const unique_function<std::unique_ptr<backplane>(local_topics)>& make, const hub_options& options) {
  hub made(options);
  detail::hub_core* const core = xf::detail::access::core_of(made);
  core->link = std::make_shared<detail::hub_link>();
  if (make) core->plane = make(xf::detail::access::make<local_topics>(core->link));
  if (core->plane == nullptr) throw exception(error_kind::argument, "make_hub", "there is no backplane");
  const std::lock_guard guard(core->link->mutex);
  core->link->hub = core;
  return made;
}

backplane* backplane_of(const hub& topics) noexcept { return xf::detail::access::core_of(topics)->plane.get(); }

void local_topics::publish(std::string_view topic, message published) const {
  std::unique_lock guard(link_->mutex);
  if (link_->hub == nullptr) return;
  auto* const own = link_->hub->publish(topic, std::move(published), detail::hub_core::reach::local);
  guard.unlock();
  if (own != nullptr) own->operations().start_all();
}

hub::hub(const hub_options& options)
    : core_(xf::detail::counted<detail::hub_core>::adopt(new detail::hub_core(options))) {}

subscription hub::subscribe(std::string_view topic, socket peer) const {
  xf::detail::loop_core& home = detail::core_of(peer).loop();
  auto member = std::make_unique<detail::subscriber>();
  member->peer = std::move(peer);
  member->owner = core_;
  core_->add(topic, *member);
  if (home.is_current()) home.operations().start_all();
  return subscription(member.release());
}

void hub::publish(std::string_view topic, message published) const {
  auto* const own = core_->publish(topic, std::move(published), detail::hub_core::reach::everywhere);
  if (own != nullptr) own->operations().start_all();
}

std::size_t hub::subscribers(std::string_view topic) const { return core_->count(topic); }

}  // namespace xf::websocket
