#include "redis/src/client_core.hpp"

#include <array>

#include <xfuture/core.hpp>
#include <xfuture/core/task_local.hpp>

namespace xf::redis::detail {
namespace {

constexpr std::size_t most_waiting = 65'536;

std::atomic<std::uint64_t> clients_made{0};

// This thread's entries in the clients that it has used last, so that a call takes no lock.
struct known_entry {
  std::uint64_t serial = 0;
  const std::shared_ptr<loop_connections>* entry = nullptr;
};
thread_local std::array<known_entry, 8> known_entries;

}  // namespace

client_core::client_core(settings server)
    : server_(std::make_shared<const settings>(std::move(server))),
      serial_(++clients_made),
      places_(server_->max_connections) {}

client_core::~client_core() {
  for (const auto& entry : by_thread_) {
    if (entry.second == nullptr) continue;
    tell(entry.second->loop, [left = entry.second] {
      if (left->shared != nullptr) left->shared->retire();
      for (const exclusive_line& each : left->idle) each.line->close();
    });
  }
}

loop_handle client_core::home() {
  if (has_loop()) return this_loop();
  const std::lock_guard guard(mutex_);
  if (!thread_) thread_.emplace();
  return thread_->loop();
}

const std::shared_ptr<loop_connections>& client_core::connections() {
  known_entry& known = known_entries[serial_ % known_entries.size()];
  if (known.serial == serial_ && (*known.entry)->loop.is_current()) return *known.entry;
  const std::lock_guard guard(mutex_);
  std::shared_ptr<loop_connections>& own = by_thread_[std::this_thread::get_id()];
  if (own == nullptr || !own->loop.is_current()) own = std::make_shared<loop_connections>();
  known = {serial_, &own};
  return own;
}

pipeline& client_core::shared() {
  loop_connections& own = *connections();
  if (own.shared == nullptr || !own.shared->takes_calls()) {
    const local_scope for_all_callers = task_locals().enter();
    // This may be a listener that runs inside a call to the old one.
    if (own.shared != nullptr) static_cast<void>(yield().finally([old = own.shared] {}));
    own.shared = pipeline::start(server_, dial(server_, own.pace.take_turn()));
  }
  return *own.shared;
}

xfuture<permit> client_core::take_place() {
  if (permit free = places_.try_acquire()) co_return free;
  if (waiting_.load() < most_waiting) {
    xfuture<permit> turn = xf::timeout(places_.acquire(), server_->timeout);
    ++waiting_;
    result<permit> place = co_await settle(std::move(turn));
    --waiting_;
    if (place || !place.error().is(error_kind::timeout)) co_return *std::move(place);
  }
  throw exception(error_kind::again, "take a connection to Redis",
                  "all " + std::to_string(server_->max_connections) + " of max_connections are in use");
}

}  // namespace xf::redis::detail
