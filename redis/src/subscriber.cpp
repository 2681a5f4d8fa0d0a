#include <xfuture/redis/subscriber.hpp>

#include <limits>
#include <set>

#include <xfuture/core.hpp>

#include "redis/src/access.hpp"
#include "redis/src/client_core.hpp"

namespace xf::redis {
namespace detail {
namespace {

// What an unread message costs beside its bytes.
constexpr std::size_t message_overhead = 256;

std::size_t cost_of(const message& held) noexcept {
  return held.channel.size() + held.payload.size() + held.pattern.size() + message_overhead;
}

}  // namespace

/// A channel or a pattern.
struct interest {
  command joining() const { return {is_pattern ? "PSUBSCRIBE" : "SUBSCRIBE", name}; }
  command leaving() const { return {is_pattern ? "PUNSUBSCRIBE" : "UNSUBSCRIBE", name}; }
  friend auto operator<=>(const interest&, const interest&) = default;

  bool is_pattern;
  std::string name;
};

/// The messages that have come, with a failure in the place of each gap.
struct inbox {
  const channel<result<message>> items{std::numeric_limits<std::size_t>::max()};
  std::size_t size = 0;
};

/// Only for its loop, but for `home` and its destructor.
class subscriber_core : public std::enable_shared_from_this<subscriber_core> {
 public:
  explicit subscriber_core(std::shared_ptr<client_core> owner) : owner_(std::move(owner)), home_(owner_->home()) {}
  subscriber_core(const subscriber_core&) = delete;
  subscriber_core& operator=(const subscriber_core&) = delete;
  ~subscriber_core() {
    if (line_ != nullptr) tell(home_, [line = line_, place = std::move(place_)] { line->close(); });
  }

  const loop_handle& home() const noexcept { return home_; }

  xfuture<void> join(interest added) {
    const std::shared_ptr<subscriber_core> kept = shared_from_this();
    const permit turn = co_await turn_.lock();
    if (!is_connected()) co_await connect();
    const result<reply> confirmed = co_await settle(line_->call(added.joining()));
    if (confirmed.state() == future_state::cancelled && !wanted_.contains(added)) line_->send(added.leaving());
    if (!confirmed) confirmed.error().raise();
    wanted_.insert(std::move(added));
  }

  xfuture<void> leave(interest removed) {
    const std::shared_ptr<subscriber_core> kept = shared_from_this();
    const permit turn = co_await turn_.lock();
    // A connection that is lost meanwhile takes the subscription with it.
    if (wanted_.erase(removed) == 0 || !is_connected()) co_return;
    const result<reply> confirmed = co_await settle(line_->call(removed.leaving()));
    if (!confirmed && is_connected()) confirmed.error().raise();
  }

  xfuture<message> receive() {
    const std::shared_ptr<subscriber_core> kept = shared_from_this();
    std::optional<result<message>> next = inbox_->items.try_receive();
    if (!next && !is_connected()) {
      const permit turn = co_await turn_.lock();
      if (!is_connected() && !wanted_.empty()) co_await connect();
    }
    if (!next) next = co_await inbox_->items.receive();
    inbox_->size -= cost_of(**next);
    co_return **std::move(next);
  }

 private:
  bool is_connected() const noexcept { return line_ != nullptr && line_->takes_calls(); }

  pipeline_hooks hooks() const {
    const auto keep = [box = inbox_, limit = owner_->server()->max_queued](
                          std::string_view pattern, std::string_view from, std::string_view payload) {
      message arrived{std::string(from), std::string(payload), std::string(pattern)};
      const std::size_t cost = cost_of(arrived);
      if (box->size + cost > limit)
        throw exception(error_kind::range, "keep a message", "those unread fill max_queued");
      box->items.try_send(result<message>(std::in_place, std::move(arrived)));
      box->size += cost;
    };
    const auto mark_gap = [box = inbox_](const error& why) {
      const error_kind kind = why.kind() == error_kind::range ? why.kind() : error_kind::closed;
      box->items.try_send({future_state::failed, error(kind, "receive from Redis", "messages may be missing", why)});
    };
    return {keep, mark_gap};
  }

  xfuture<void> connect() {
    if (!place_) place_ = co_await owner_->take_place();
    net::stream opened = co_await dial(owner_->server(), pace_.take_turn());
    line_ = pipeline::start(owner_->server(), resolved(std::move(opened)), hooks());
    line_->set_idle_rule(idle_rule::ping);
    for (const interest& each : wanted_) line_->send(each.joining());
  }

  const std::shared_ptr<client_core> owner_;
  const loop_handle home_;
  const std::shared_ptr<inbox> inbox_ = std::make_shared<inbox>();
  const mutex turn_;  // to connect, or to change what is wanted
  std::set<interest> wanted_;
  permit place_;
  dial_pace pace_;
  std::shared_ptr<pipeline> line_;
};

}  // namespace detail

namespace {

xfuture<void> join_on_its_loop(const std::shared_ptr<detail::subscriber_core>& core, detail::interest added) {
  return detail::run_on(core->home(), [core, added = std::move(added)] { return core->join(added); });
}

xfuture<void> leave_on_its_loop(const std::shared_ptr<detail::subscriber_core>& core, detail::interest removed) {
  return observe(detail::run_on(core->home(), [core, removed = std::move(removed)] { return core->leave(removed); }));
}

}  // namespace

subscriber::subscriber(const client& server)
    : core_(std::make_shared<detail::subscriber_core>(detail::access::core_of(server))) {}

xfuture<void> subscriber::subscribe(std::string_view channel) const {
  return join_on_its_loop(core_, {false, std::string(channel)});
}

xfuture<void> subscriber::psubscribe(std::string_view pattern) const {
  return join_on_its_loop(core_, {true, std::string(pattern)});
}

xfuture<void> subscriber::unsubscribe(std::string_view channel) const {
  return leave_on_its_loop(core_, {false, std::string(channel)});
}

xfuture<void> subscriber::punsubscribe(std::string_view pattern) const {
  return leave_on_its_loop(core_, {true, std::string(pattern)});
}

xfuture<message> subscriber::receive() const {
  return detail::run_on(core_->home(), [core = core_] { return core->receive(); });
}

}  // namespace xf::redis
