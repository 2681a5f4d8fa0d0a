#include <xfuture/websocket/redis.hpp>

#include <future>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/task_local.hpp>

#include "redis/src/hub_link.hpp"
#include "redis/src/own_thread.hpp"

namespace xf::websocket {
namespace {

using redis::detail::hub_link;

constexpr std::size_t largest_queue = std::size_t{512} << 20;

// `ended` tells its future so by being destroyed, also if this never runs.
xfuture<void> run_link(std::shared_ptr<hub_link> link, [[maybe_unused]] std::promise<void> ended) {
  co_await link->run();
}

class redis_backplane final : public backplane {
 public:
  redis_backplane(local_topics own, const redis_options& options)
      : link_(std::make_shared<hub_link>(std::move(own), options)) {
    if (!options.loop) thread_.emplace();
    std::promise<void> ended;
    ended_ = ended.get_future();
    auto start = [link = link_, ended = std::move(ended)]() mutable { return run_link(link, std::move(ended)); };
    const local_scope for_all_callers = task_locals().enter();
    static_cast<void>(redis::detail::run_on(thread_ ? thread_->loop() : *options.loop, std::move(start)));
  }

  ~redis_backplane() override {
    link_->stop();
    if (thread_ && !thread_->loop().is_current()) ended_.wait();
  }

  void set_options(const redis_options& options) { link_->set_options(options); }
  void join(std::string_view topic) override { link_->join(topic); }
  void leave(std::string_view topic) noexcept override { link_->leave(topic); }
  void forward(std::string_view topic, const message& published) override { link_->forward(topic, published); }

 private:
  const std::shared_ptr<hub_link> link_;
  std::future<void> ended_;  // one of ours could not be waited for inside a task
  std::optional<redis::detail::own_thread> thread_;
};

void check_hub_options(const redis_options& options) {
  const auto require = [](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "Redis options", fault);
  };
  require(redis::detail::is_plain_address(options.address),
          R"(the address is not of the form "HOST:PORT", "[IPV6]:PORT" or "unix:PATH"; a user and a password have )"
          "options of their own");
  require(options.max_queued != 0 && options.max_queued <= largest_queue, "max_queued is not from 1 to 512 MiB");
  require(options.max_message != 0 && options.max_message <= largest_queue, "max_message is not from 1 to 512 MiB");
  require(options.timeout > clock::duration::zero() && options.timeout <= std::chrono::hours(24),
          "timeout is not positive, or is more than a day");
}

}  // namespace

hub redis_hub(const redis_options& options) {
  check_hub_options(options);
  return make_hub([&](local_topics own) { return std::make_unique<redis_backplane>(std::move(own), options); },
                  {.max_backlog = options.max_backlog});
}

void set_redis_options(const hub& topics, const redis_options& options) {
  check_hub_options(options);
  auto* const plane = dynamic_cast<redis_backplane*>(backplane_of(topics));
  if (plane == nullptr) throw exception(error_kind::argument, "set Redis options", "redis_hub did not make this hub");
  plane->set_options(options);
}

}  // namespace xf::websocket
