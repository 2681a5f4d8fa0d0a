#include "redis/src/hub_link.hpp"

#include <algorithm>
#include <random>
#include <tuple>

#include <xfuture/core.hpp>

#include "redis/src/dial.hpp"

namespace xf::redis::detail {
namespace {

using websocket::redis_options;

constexpr clock::duration first_retry_pause = std::chrono::milliseconds(50);
constexpr clock::duration longest_retry_pause = std::chrono::seconds(2);
constexpr clock::duration longest_last_wait = std::chrono::seconds(2);
// An outage ends only with a connection that lasts, so that one which Redis refuses at its first command is neither
// logged nor tried many times a second.
constexpr clock::duration lasting_connection = std::chrono::seconds(1);
constexpr std::size_t publication_overhead = 128;
// Redis takes publications as fast as they come, and drops a subscriber that is 32 MiB behind. So after this much the
// hub waits until Redis has sent it all back, and thus goes no faster than a hub can read.
constexpr std::size_t publication_window = std::size_t{1024} * 1024;

// A hub's payload is this byte, which no text has, 't' or 'b', the hub's own random name, and the message.
// Any other payload on a channel is a message as it stands, so that other programs can publish too.
constexpr char envelope_mark = '\xFF';

// A connection that is logged in stays so, whatever becomes of its password and of the authorities that it trusted.
bool needs_new_connection(const redis_options& before, const redis_options& after) {
  const auto essence = [](const redis_options& of) {
    return std::tuple(of.address, of.username, of.tls.has_value(), of.prefix, of.max_queued, of.max_message,
                      of.timeout);
  };
  return essence(before) != essence(after);
}

std::size_t size_in_queue(std::string_view topic, const websocket::message& published) noexcept {
  return topic.size() + published.data().size() + publication_overhead;
}

websocket::message text_if_utf8(const bytes& payload) {
  try {
    return websocket::message::text(payload);
  } catch (const exception&) {
    return websocket::message::binary(payload);
  }
}

}  // namespace

hub_link::hub_link(websocket::local_topics hub, redis_options options)
    : hub_(std::move(hub)), latest_(std::move(options)) {
  std::random_device source;
  std::ranges::generate(name_, [&] { return static_cast<char>(source()); });
}

void hub_link::set_options(redis_options options) {
  const std::lock_guard guard(mutex_);
  is_outdated_ = is_outdated_ || needs_new_connection(latest_, options);
  latest_ = std::move(options);
  if (is_outdated_ && is_in_use_) has_work_.set();
}

void hub_link::join(std::string_view topic) {
  const std::lock_guard guard(mutex_);
  changed_.emplace(topic);
  wanted_.emplace(topic);
  has_work_.set();
}

// A change that is undone before Redis has heard of it leaves nothing behind, however long an outage lasts.
void hub_link::leave(std::string_view topic) noexcept {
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

void hub_link::forward(std::string_view topic, const websocket::message& published) {
  const std::size_t size = size_in_queue(topic, published);
  const std::lock_guard guard(mutex_);
  if (published.data().size() > latest_.max_message) {
    ++oversized_;
  } else if (queued_size_ + size > latest_.max_queued) {
    ++overflowed_;
  } else {
    queued_.emplace_back(topic, published);
    queued_size_ += size;
  }
  has_work_.set();
}

xfuture<void> hub_link::run() {
  // The lines' hooks point here, so no way out may leave them open.
  const auto close_its_lines = [](hub_link* link) { link->close_lines(); };
  const std::unique_ptr<hub_link, decltype(close_its_lines)> closer(this, close_its_lines);
  const xfuture<void> serving = keep_connected();
  const token_callback on_stop(stopping_.token(), [stop = serving.canceller()] { stop.cancel(); });
  const result<void> served = co_await settle(serving);
  // A program that publishes and then ends must not lose its last messages.
  if (!is_cut_off_) {
    if (server_ == nullptr) adopt_latest_options();
    const clock::duration limit = std::min(server_->timeout, longest_last_wait);
    const result<void> sent = co_await settle(shield(xf::timeout(send_the_rest(), limit)));
    if (!sent) log(log_level::warning, "a hub's last messages may not have reached Redis", sent.error().message());
  }
  if (served.state() == future_state::failed) served.error().raise();
}

xfuture<void> hub_link::keep_connected() {
  co_await has_work_.wait();
  for (;;) {
    adopt_latest_options();
    const result<void> ended = co_await settle(serve());
    if (this_task::token().requested()) co_return;
    const std::optional<error> first_failure = std::exchange(failure_, {});
    close_lines();
    if (ended || is_outdated()) continue;
    if (!std::exchange(in_outage_, true)) {
      log(log_level::warning, "topics are local until Redis at " + server_->address + " is back",
          first_failure.value_or(ended.error()).message());
    }
    is_cut_off_ = true;
    discard_queue();
    retry_pause_ = std::clamp(retry_pause_ * 2, first_retry_pause, longest_retry_pause);
    co_await sleep(retry_pause_);
  }
}

// Resolves when the options have changed.
xfuture<void> hub_link::serve() {
  in_ = co_await open_line(true);
  out_ = co_await open_line(false);
  co_await catch_up();
  is_cut_off_ = false;
  clock::time_point has_lasted_at = clock::after(lasting_connection);
  while (!is_outdated()) {
    has_work_.reset();
    if (failure_) failure_->raise();
    if (this_task::token().requested()) confirm_cancel();
    if (clock::now() >= has_lasted_at) {
      if (std::exchange(in_outage_, false)) log(log_level::info, "Redis at " + server_->address + " is back");
      retry_pause_ = {};
      has_lasted_at = clock::never;
    }
    send_subscriptions();
    const bool has_sent = send_batch();
    if (unconfirmed_size_ >= publication_window) {
      co_await catch_up();
    } else if (!has_sent && !is_outdated()) {
      xfuture<void> woken = has_work_.wait();
      if (has_lasted_at != clock::never) woken = xf::timeout(std::move(woken), has_lasted_at);
      co_await settle(woken);
    }
  }
  co_await catch_up();
}

xfuture<void> hub_link::send_the_rest() {
  {
    const std::lock_guard guard(mutex_);
    if (queued_.empty() && (out_ == nullptr || out_->is_idle())) co_return;
  }
  if (out_ == nullptr) out_ = co_await open_line(false);
  do {
    co_await catch_up();
  } while (send_batch());
}

xfuture<std::shared_ptr<pipeline>> hub_link::open_line(bool subscribes) {
  net::stream opened = co_await dial(server_);
  pipeline_hooks hooks;
  hooks.on_failure = [this](const error& why) {
    if (!failure_) failure_ = why;
    has_work_.set();
  };
  if (subscribes) {
    hooks.on_message = [this](std::string_view /*pattern*/, std::string_view channel, std::string_view payload) {
      deliver(channel, payload);
    };
  }
  const std::shared_ptr<pipeline> line = pipeline::start(server_, resolved(std::move(opened)), std::move(hooks));
  line->set_idle_rule(idle_rule::ping);
  co_return line;
}

// The second answer comes behind all that the publications before the first have brought this hub.
xfuture<void> hub_link::catch_up() {
  co_await out_->call(command("PING"));
  if (in_ != nullptr) co_await in_->call(command("PING"));
  unconfirmed_size_ = 0;
}

void hub_link::close_lines() noexcept {
  if (in_ != nullptr) std::exchange(in_, nullptr)->close();
  if (out_ != nullptr) std::exchange(out_, nullptr)->close();
}

void hub_link::adopt_latest_options() {
  const std::lock_guard guard(mutex_);
  // The window bounds what is sent, and a message comes with its channel and its envelope.
  const client_options options{.username = latest_.username,
                               .password = latest_.password,
                               .tls = latest_.tls,
                               .timeout = latest_.timeout,
                               .max_reply = std::max(latest_.max_queued, latest_.max_message) + scanner::longest_line,
                               .max_queued = std::size_t{1} << 30};
  server_ = std::make_shared<const settings>(settings{options, latest_.address});
  prefix_ = latest_.prefix;
  subscribed_.clear();
  changed_ = wanted_;
  is_outdated_ = false;
  is_in_use_ = true;
}

bool hub_link::is_outdated() {
  const std::lock_guard guard(mutex_);
  return is_outdated_;
}

void hub_link::send_subscriptions() {
  std::vector<command> due;
  {
    const std::lock_guard guard(mutex_);
    for (const std::string& topic : std::exchange(changed_, {})) {
      const bool is_wanted = wanted_.contains(topic);
      const bool differs = is_wanted ? subscribed_.insert(topic).second : subscribed_.erase(topic) != 0;
      if (differs) due.emplace_back(is_wanted ? "SUBSCRIBE" : "UNSUBSCRIBE", prefix_ + topic);
    }
  }
  for (command& each : due) in_->send(std::move(each));
}

std::vector<hub_link::publication> hub_link::take_batch() {
  std::vector<publication> batch;
  std::unique_lock guard(mutex_);
  while (!queued_.empty() && unconfirmed_size_ < publication_window) {
    const std::size_t size = size_in_queue(queued_.front().first, queued_.front().second);
    batch.push_back(std::move(queued_.front()));
    queued_.pop_front();
    queued_size_ -= size;
    unconfirmed_size_ += size;
  }
  const std::array dropped = {std::pair("max_queued", std::exchange(overflowed_, 0)),
                              std::pair("max_message", std::exchange(oversized_, 0))};
  guard.unlock();
  for (const auto& [limit, count] : dropped) {
    if (count == 0) continue;
    log_warning(std::string("messages that passed ") + limit + " did not go to Redis: " + std::to_string(count));
  }
  return batch;
}

bool hub_link::send_batch() {
  const std::vector<publication> batch = take_batch();
  for (const auto& [topic, published] : batch) {
    std::string payload{envelope_mark, published.is_text() ? 't' : 'b'};
    payload.append(name_.data(), name_.size()).append(published.view());
    out_->send(command("PUBLISH", prefix_ + topic, payload));
  }
  return !batch.empty();
}

void hub_link::discard_queue() {
  const std::lock_guard guard(mutex_);
  queued_.clear();
  queued_size_ = overflowed_ = oversized_ = 0;
  subscribed_.clear();
}

void hub_link::deliver(std::string_view channel, std::string_view payload) const {
  if (!channel.starts_with(prefix_)) return;
  const std::size_t envelope_size = 2 + name_.size();
  bool may_be_text = true;
  if (payload.size() >= envelope_size && payload[0] == envelope_mark && (payload[1] == 't' || payload[1] == 'b')) {
    if (payload.substr(2).starts_with(std::string_view(name_.data(), name_.size()))) return;
    may_be_text = payload[1] == 't';
    payload.remove_prefix(envelope_size);
  }
  hub_.publish(channel.substr(prefix_.size()),
               may_be_text ? text_if_utf8(payload) : websocket::message::binary(payload));
}

}  // namespace xf::redis::detail
