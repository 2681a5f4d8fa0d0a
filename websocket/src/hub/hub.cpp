#include <xfuture/websocket/hub.hpp>

#include <algorithm>
#include <map>

#include <xfuture/websocket/backplane.hpp>

#include "http/internal/access.hpp"
#include "websocket/src/hub/reader_queue.hpp"
#include "websocket/src/hub/subscriber_list.hpp"

namespace xf::websocket {
namespace detail {

/// What `local_topics` points to. Its lock comes before the hub's.
struct hub_link {
  std::mutex mutex;
  hub_core* hub = nullptr;
};

/// What a `topic_reader` points to.
struct reading_member : xf::detail::list_node<reading_member> {
  reading_member(hub_core& home, std::string_view name, http::detail::account_handle account);
  ~reading_member();

  const xf::detail::counted<hub_core> owner;
  const xf::detail::counted<reader_queue> queue;
  const std::string* topic = nullptr;  // the hub's own copy
};

/// Knows which loops have subscribers of each topic. Its lock puts all publications, and all joining and leaving, in
/// one order. It is never held while they are handed to sockets, or while users' listeners run.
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
    const auto entry = open(topic);
    try {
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
      std::erase_if(entry->second.lists,
                    [&](const std::shared_ptr<subscriber_list>& each) { return each.get() == &place; });
      drop_if_empty(entry);
    }
    return is_taken_over;
  }

  void add(std::string_view topic, reading_member& member) {
    const std::lock_guard guard(mutex_);
    const auto entry = open(topic);
    entry->second.readers.push_back(member);
    ++entry->second.reader_count;
    member.topic = &entry->first;
  }

  void remove(reading_member& member) noexcept {
    const std::lock_guard guard(mutex_);
    const auto entry = topics_.find(*member.topic);
    member.unlink();
    --entry->second.reader_count;
    drop_if_empty(entry);
  }

  std::size_t max_backlog() const noexcept { return max_backlog_; }

  enum class reach : bool { local, everywhere };

  /// What is left of a publication for when its caller holds no lock, since it runs users' code.
  struct remainder {
    void finish() noexcept {
      if (own != nullptr) own->operations().start_all();
      listeners.run();
    }

    xf::detail::loop_core* own = nullptr;  // this thread's loop, if the message waits there
    xf::detail::postponed_listeners listeners;
  };

  remainder publish(std::string_view topic, message&& published, reach scope) {
    if (published.data().size() > largest_message) {
      throw exception(error_kind::range, "publish a message", "it is larger than 1 GiB");
    }
    const auto shared = std::make_shared<publication>(std::move(published));
    remainder left;
    const std::lock_guard guard(mutex_);
    if (scope == reach::everywhere && plane != nullptr) plane->forward(topic, shared->content());
    const auto entry = topics_.find(topic);
    if (entry == topics_.end()) return left;
    for (const std::shared_ptr<subscriber_list>& each : entry->second.lists) {
      each->publish(shared);
      if (each->loop().is_current()) left.own = &each->loop();
    }
    left.listeners.collect([&] {
      for (const reading_member& each : entry->second.readers) each.queue->push(shared);
    });
    return left;
  }

  std::size_t count(std::string_view topic) {
    const std::lock_guard guard(mutex_);
    std::size_t total = 0;
    if (const auto entry = topics_.find(topic); entry != topics_.end()) {
      for (const std::shared_ptr<subscriber_list>& each : entry->second.lists) total += each->size();
      total += entry->second.reader_count;
    }
    return total;
  }

 private:
  struct audience {
    std::vector<std::shared_ptr<subscriber_list>> lists;
    xf::detail::list<reading_member> readers;
    std::size_t reader_count = 0;
  };
  // Ordered, since peers often choose the names and could make their hashes collide.
  using topic_map = std::map<std::string, audience, std::less<>>;

  topic_map::iterator open(std::string_view topic) {
    if (const auto found = topics_.find(topic); found != topics_.end()) return found;
    const auto entry = topics_.try_emplace(std::string(topic)).first;
    try {
      if (plane != nullptr) plane->join(topic);
    } catch (...) {
      topics_.erase(entry);
      throw;
    }
    return entry;
  }

  std::shared_ptr<subscriber_list> subscribers_on(xf::detail::loop_core& loop, topic_map::value_type& topic) {
    for (const std::shared_ptr<subscriber_list>& each : topic.second.lists) {
      if (&each->loop() == &loop) return each;
    }
    auto made = std::make_shared<subscriber_list>(part_on(loop), topic.first);
    topic.second.lists.push_back(made);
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
    if (!entry->second.lists.empty() || entry->second.reader_count != 0) return;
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

reading_member::reading_member(hub_core& home, std::string_view name, http::detail::account_handle account)
    : owner(&home),
      queue(xf::detail::counted<reader_queue>::adopt(new reader_queue(home.max_backlog(), std::move(account)))) {
  home.add(name, *this);
}

reading_member::~reading_member() { owner->remove(*this); }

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
  auto left = link_->hub->publish(topic, std::move(published), detail::hub_core::reach::local);
  guard.unlock();
  left.finish();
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

topic_reader hub::subscribe(std::string_view topic) const {
  return topic_reader(std::make_shared<detail::reading_member>(*core_, topic, http::detail::account_handle()));
}

topic_reader hub::subscribe(std::string_view topic, const http::request& asked) const {
  return topic_reader(std::make_shared<detail::reading_member>(*core_, topic, http::detail::access::account_of(asked)));
}

xfuture<message> topic_reader::receive() const { return member_->queue->receive(); }

void hub::publish(std::string_view topic, message published) const {
  core_->publish(topic, std::move(published), detail::hub_core::reach::everywhere).finish();
}

std::size_t hub::subscribers(std::string_view topic) const { return core_->count(topic); }

}  // namespace xf::websocket
