#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>
#include <tuple>

#include <xfuture/core.hpp>
#include <xfuture/websocket/backplane.hpp>
#include <xfuture/websocket/redis.hpp>

#include "core/internal/unlogged.hpp"
#include "http/internal/random.hpp"
#include "net/internal/address_text.hpp"
#include "websocket/src/frame/utf8.hpp"
#include "websocket/src/redis/redis_link.hpp"

namespace xf::websocket {
namespace detail {
namespace {

constexpr clock::duration first_retry_pause = std::chrono::milliseconds(50);
constexpr clock::duration longest_retry_pause = std::chrono::seconds(2);
constexpr clock::duration longest_last_wait = std::chrono::seconds(2);
constexpr std::size_t command_overhead = 128;

// A hub's payload is this byte, which no text has, 't' or 'b', the hub's own random name, and the message.
// Any other payload on a channel is a message as it stands, so that other programs can publish too.
constexpr char envelope_mark = '\xFF';
constexpr std::size_t name_size = 16;
constexpr std::size_t envelope_size = 2 + name_size;

// A connection that is logged in stays so, whatever becomes of its password and of the authorities that it trusted.
bool needs_new_connection(const redis_options& before, const redis_options& after) {
  const auto settings = [](const redis_options& of) {
    return std::tuple(of.address, of.username, of.tls.has_value(), of.prefix, of.max_queued, of.timeout);
  };
  return settings(before) != settings(after);
}

class redis_backplane final : public backplane {
 public:
  redis_backplane(local_topics hub, redis_options options) : hub_(hub), latest_(std::move(options)) {
    http::detail::fill_random(std::as_writable_bytes(std::span(name_)));
    static_cast<void>(thread_.spawn([this] { return run(); }, {.name = "redis backplane"}));
  }

  // A program that publishes and then ends must not lose its last messages.
  ~redis_backplane() override {
    std::unique_lock guard(mutex_);
    confirmed_.wait_for(guard, std::min(latest_.timeout, longest_last_wait),
                        [this] { return is_cut_off_ || (queued_.empty() && unconfirmed_ == 0); });
  }

  void set_options(redis_options options) {
    const std::lock_guard guard(mutex_);
    is_outdated_ = is_outdated_ || needs_new_connection(latest_, options);
    latest_ = std::move(options);
    if (is_outdated_ && is_in_use_) has_work_.set();
  }

  void join(std::string_view topic) override {
    const std::lock_guard guard(mutex_);
    changed_.emplace(topic);
    wanted_.emplace(topic);
    has_work_.set();
  }

  // A change that is undone before Redis has heard of it leaves nothing behind, however long an outage lasts.
  void leave(std::string_view topic) noexcept override {
    const std::lock_guard guard(mutex_);
    const auto found = wanted_.find(topic);
    if (found == wanted_.end()) return;
    auto name = wanted_.extract(found);
    if (subscribed_.contains(topic)) {
      changed_.insert(std::move(name));
    } else {
      changed_.erase(name.value());
    }
    has_work_.set();
  }

  void forward(std::string_view topic, const message& published) override {
    const std::size_t size = topic.size() + published.data().size() + command_overhead;
    const std::lock_guard guard(mutex_);
    if (queued_size_ + size > latest_.max_queued) {
      ++dropped_;
    } else {
      queued_.emplace_back(topic, published);
      queued_size_ += size;
    }
    has_work_.set();
  }

 private:
  using topic_set = std::set<std::string, std::less<>>;
  using queue = std::vector<std::pair<std::string, message>>;

  xfuture<void> run() {
    co_await has_work_.wait();
    for (;;) {
      adopt_latest_options();
      const result<void> ended = co_await xf::settle(serve());
      if (this_task::token().requested()) co_return;
      forget_connection();
      if (is_outdated()) continue;
      if (!std::exchange(in_outage_, true)) {
        log(log_level::warning, "topics are local until Redis at " + options_.address + " is back",
            ended.error().message());
      }
      take_queued();
      set_cut_off();
      co_await xf::sleep(retry_pause_);
      retry_pause_ = std::min(retry_pause_ * 2, longest_retry_pause);
    }
  }

  // A connection that subscribes can do nothing else.
  xfuture<void> serve() {
    redis_link in = co_await redis_link::open(options_);
    redis_link out = co_await redis_link::open(options_);
    set_connected();
    using xf::detail::unlogged;
    using words = std::vector<std::string_view>;
    co_await xf::gather(unlogged(in.listen([this](const words& list) { on_list(list); })),
                        unlogged(out.listen([this](const words& /*none*/) { on_confirmation(); })),
                        unlogged(send_work(in, out)), unlogged(send_pings(in, out)));
  }

  xfuture<void> send_work(const redis_link& in, const redis_link& out) {
    for (;;) {
      co_await has_work_.wait();
      has_work_.reset();
      if (is_outdated()) throw exception(error_kind::closed, "Redis", "the options have changed");
      co_await in.send(subscription_commands());
      co_await out.send(publish_commands(take_queued()));
    }
  }

  void adopt_latest_options() {
    const std::lock_guard guard(mutex_);
    options_ = latest_;
    is_outdated_ = false;
    is_in_use_ = true;
  }

  bool is_outdated() {
    const std::lock_guard guard(mutex_);
    return is_outdated_;
  }

  void set_connected() {
    const std::lock_guard guard(mutex_);
    is_cut_off_ = false;
    unconfirmed_ = 0;
    has_work_.set();
  }

  void set_cut_off() {
    const std::lock_guard guard(mutex_);
    is_cut_off_ = true;
    confirmed_.notify_one();
  }

  void on_confirmation() {
    const std::lock_guard guard(mutex_);
    if (unconfirmed_ != 0 && --unconfirmed_ == 0) confirmed_.notify_one();
  }

  // An outage ends only with a connection that lasts, so that one which Redis refuses at its first command is neither
  // logged nor tried many times a second.
  xfuture<void> send_pings(const redis_link& in, const redis_link& out) {
    std::string ping;
    append_command(ping, {"PING"});
    for (;;) {
      co_await xf::sleep(ping_pause(options_));
      if (std::exchange(in_outage_, false)) log(log_level::info, "Redis at " + options_.address + " is back");
      retry_pause_ = first_retry_pause;
      co_await in.send(ping);
      co_await out.send(ping);
    }
  }

  std::string subscription_commands() {
    std::string commands;
    const std::lock_guard guard(mutex_);
    for (const std::string& topic : std::exchange(changed_, {})) {
      const bool is_wanted = wanted_.contains(topic);
      const bool differs = is_wanted ? subscribed_.insert(topic).second : subscribed_.erase(topic) != 0;
      if (differs) append_command(commands, {is_wanted ? "SUBSCRIBE" : "UNSUBSCRIBE", options_.prefix + topic});
    }
    return commands;
  }

  queue take_queued() {
    std::unique_lock guard(mutex_);
    queue taken = std::exchange(queued_, {});
    queued_size_ = 0;
    unconfirmed_ += taken.size();
    const std::size_t dropped = std::exchange(dropped_, 0);
    guard.unlock();
    if (dropped != 0 && !in_outage_) {
      log(log_level::warning, "messages that passed max_queued did not go to Redis", std::to_string(dropped));
    }
    return taken;
  }

  std::string publish_commands(const queue& due) const {
    std::string commands;
    for (const auto& [topic, published] : due) {
      std::string payload{envelope_mark, published.is_text() ? 't' : 'b'};
      payload.append(name_.data(), name_.size()).append(published.view());
      append_command(commands, {"PUBLISH", options_.prefix + topic, payload});
    }
    return commands;
  }

  void forget_connection() {
    const std::lock_guard guard(mutex_);
    subscribed_.clear();
    changed_ = wanted_;
  }

  void on_list(const std::vector<std::string_view>& words) {
    if (words.size() != 3 || words[0] != "message" || !words[1].starts_with(options_.prefix)) return;
    std::string_view payload = words[2];
    bool may_be_text = true;
    if (payload.size() >= envelope_size && payload[0] == envelope_mark && (payload[1] == 't' || payload[1] == 'b')) {
      if (payload.substr(2, name_size) == std::string_view(name_.data(), name_size)) return;
      may_be_text = payload[1] == 't';
      payload.remove_prefix(envelope_size);
    }
    hub_.publish(words[1].substr(options_.prefix.size()),
                 may_be_text && is_utf8(payload) ? message::text(payload) : message::binary(payload));
  }

  const local_topics hub_;
  std::array<char, name_size> name_{};
  const event has_work_;

  std::mutex mutex_;
  std::condition_variable confirmed_;
  redis_options latest_;
  topic_set wanted_;
  topic_set subscribed_;  // as far as the present connection has been told
  topic_set changed_;     // where those two may differ
  queue queued_;
  std::size_t queued_size_ = 0;
  std::size_t dropped_ = 0;
  std::size_t unconfirmed_ = 0;  // publications that have left the queue, and that Redis has not answered
  bool is_in_use_ = false;       // before that it does not connect
  bool is_outdated_ = false;     // the connection does not fit `latest_`
  bool is_cut_off_ = false;      // the latest connection, or attempt at one, has failed

  // For its own thread.
  redis_options options_;  // those of the present connection
  clock::duration retry_pause_ = first_retry_pause;
  bool in_outage_ = false;

  runtime thread_{1};  // last, so that it stops first
};

// Messages quote the address, and other clients of Redis take a password in it in many ways.
bool may_hold_password(std::string_view address) {
  const auto holds = [&](std::string_view part) { return address.find(part) != std::string_view::npos; };
  if (address.starts_with("unix:")) return holds("password=") || (address.starts_with("unix://") && holds("@"));
  if (address.find_first_of("@/?,;= ") != std::string_view::npos) return true;
  const std::size_t colon = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  return colon != std::string_view::npos && !net::detail::whole_number<std::uint16_t>(address.substr(colon + 1));
}

void check(const redis_options& options) {
  const auto require = [](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "Redis options", fault);
  };
  require(!may_hold_password(options.address),
          R"(the address is not of the form "HOST:PORT", "[IPV6]:PORT" or "unix:PATH"; a user and a password have )"
          "options of their own");
  if (options.address.starts_with("unix:")) {
    net::address::parse(options.address);
  } else {
    net::detail::split_host_and_port(options.address);
  }
  require(options.max_queued != 0 && options.max_queued <= (std::size_t{512} << 20),
          "max_queued is not from 1 to 512 MiB");
  require(options.timeout > clock::duration::zero() && options.timeout <= std::chrono::hours(24),
          "timeout is not positive, or is more than a day");
}

}  // namespace
}  // namespace detail

hub redis_hub(const redis_options& options) {
  detail::check(options);
  return make_hub([&](local_topics own) { return std::make_unique<detail::redis_backplane>(own, options); },
                  {.max_backlog = options.max_backlog});
}

void set_redis_options(const hub& topics, const redis_options& options) {
  detail::check(options);
  auto* const plane = dynamic_cast<detail::redis_backplane*>(backplane_of(topics));
  if (plane == nullptr) throw exception(error_kind::argument, "set Redis options", "redis_hub did not make this hub");
  plane->set_options(options);
}

}  // namespace xf::websocket
