#include <xfuture/core/thread_pool.hpp>

#include <algorithm>
#include <string>

#include "core/src/sync/pool_work.hpp"

namespace xf {
namespace {

using detail::counted;
using detail::pool_client;

constexpr std::size_t most_threads = 1024;

thread_pool_options checked(const thread_pool_options& options) {
  if (options.threads > most_threads) {
    throw exception(error_kind::argument, "start a thread pool",
                    "threads is " + std::to_string(options.threads) + ", over " + std::to_string(most_threads));
  }
  if (options.max_queued == 0) throw exception(error_kind::argument, "start a thread pool", "max_queued is zero");
  return options;
}

std::shared_ptr<detail::pool_threads> make_threads(std::size_t most) {
  if (most == 0) most = std::max(std::thread::hardware_concurrency(), 1U);
  return std::make_shared<detail::pool_threads>(most, detail::pool_threads::when_idle::stay);
}

// An empty permit if the waiting job was asked to cancel.
permit wait_for_room(xfuture<permit> turn) {
  try {
    turn.get();
  } catch (const exception& refusal) {
    if (turn.state() == future_state::cancelled) return {};
    turn.cancel();
    throw exception(error(refusal.error().kind(), "thread_pool::submit",
                          "the queue is full, and only try_submit and xf::blocking never wait", refusal.error()));
  }
  return std::move(turn).get();
}

}  // namespace

thread_pool::thread_pool(const thread_pool_options& options)
    : room_(checked(options).max_queued),
      client_(counted<pool_client>::adopt(new pool_client(make_threads(options.threads)))) {}

thread_pool::~thread_pool() {
  client_->stop();
  client_->threads().leave();
}

void thread_pool::wait_and_start(detail::pool_work& work) const noexcept {
  const counted<pool_client> client = client_;  // the pool may be destroyed during the wait
  if (permit place = room_.try_acquire()) return work.start(*client, std::move(place));
  if (client->threads().owns_this_thread()) {
    return work.refuse(
        error{error_kind::state, "thread_pool::submit",
              "the queue is full, and one of the pool's own threads could wait for ever: use try_submit"});
  }
  try {
    permit place = wait_for_room(room_.acquire());
    place ? work.start(*client, std::move(place)) : work.refuse(future_state::cancelled);
  } catch (...) {
    work.refuse(detail::current_error());
  }
}

void thread_pool::try_start(detail::pool_work& work) const noexcept {
  const counted<pool_client> client = client_;  // the work may destroy the pool before `start` has returned
  if (permit place = room_.try_acquire()) return work.start(*client, std::move(place));
  work.refuse(error{error_kind::again, "thread_pool::try_submit", "the queue is full"});
}

}  // namespace xf
