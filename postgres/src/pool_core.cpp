#include "postgres/src/pool_core.hpp"

#include <new>
#include <string>

#include <xfuture/core/time.hpp>

namespace xf::postgres::detail {
namespace {

constexpr std::size_t most_connections = 10'000;
// A connection that has only just answered is not asked whether it is still there, which saves a system call.
constexpr clock::duration trusted_for = std::chrono::milliseconds(1);

connection_terms checked_terms(pool_options options) {
  const auto require = [](bool holds, std::string_view name, std::string_view rule) {
    if (!holds) throw exception(error_kind::argument, "make a pool", std::string(name).append(rule));
  };
  require(options.max_connections >= 1 && options.max_connections <= most_connections, "max_connections",
          " must be from 1 to 10000");
  require(options.max_result_size != 0, "max_result_size", " must be positive");
  for (const auto& [name, time] : {std::pair{"queue_timeout", options.queue_timeout},
                                   {"connect_timeout", options.connect_timeout},
                                   {"query_timeout", options.query_timeout},
                                   {"cancel_timeout", options.cancel_timeout},
                                   {"idle_timeout", options.idle_timeout},
                                   {"max_lifetime", options.max_lifetime}}) {
    require(time > clock::duration::zero(), name, " must be positive");
  }
  if (!options.resolver) options.resolver.emplace();
  // One for each connection, and as many again for requests that a silent server has not answered.
  const semaphore cancel_threads(2 * options.max_connections);
  return {std::move(options), cancel_threads};
}

xfuture<result_set> perform_alone(std::shared_ptr<pool_core> pool, request call) {
  call_record record(pool->metrics(), call);
  result<lease> given = co_await settle(pool->acquire());
  if (!given) record.end({given.state(), given.error()});
  const lease held = *std::move(given);
  stop_if_cancelled();

  result<result_set> outcome = co_await settle(held->run(call, pool->options().query_timeout));
  if (outcome && held->status() == PQTRANS_INTRANS) {
    outcome = {future_state::failed, error(error_kind::state, "query",
                                           "it left a transaction open, which was rolled back: use transaction()")};
  }
  record.end(outcome);
  co_return *std::move(outcome);
}

}  // namespace

lease::~lease() {
  if (link_ != nullptr) owner_.give_back(std::move(link_));
}

pool_core::pool_core(std::string_view where, const pool_options& options)
    : where_(where), terms_(checked_terms(options)), metrics_(options), places_(options.max_connections) {}

pool_core::~pool_core() { close_idle(clock::never); }

xfuture<result_set> pool_core::perform(request call) {
  return perform_alone(std::static_pointer_cast<pool_core>(shared_from_this()), std::move(call));
}

// One call's stay in the queue.
class pool_core::waiter {
 public:
  explicit waiter(pool_core& joined) : pool_(joined) {
    if (pool_.waiting_++ >= pool_.options().max_waiting) {
      --pool_.waiting_;
      refuse(error_kind::again, "all are in use, and max_waiting calls are waiting");
    }
    pool_.metrics_.waiting.add(1);
  }
  waiter(const waiter&) = delete;
  waiter& operator=(const waiter&) = delete;
  ~waiter() {
    --pool_.waiting_;
    pool_.metrics_.waiting.add(-1);
    pool_.metrics_.waits.observe(clock::now() - began_);
  }

  [[noreturn]] void refuse(error_kind kind, std::string_view why) const {
    pool_.metrics_.refusals.add();
    throw exception(kind, "wait for a connection", why);
  }

 private:
  pool_core& pool_;
  const clock::time_point began_ = clock::now();
};

xfuture<lease> pool_core::acquire() {
  permit place = places_.try_acquire();
  if (!place) {
    const waiter in_line(*this);
    result<permit> given = co_await settle(timeout(places_.acquire(), options().queue_timeout));
    if (!given && given.error().kind() == error_kind::timeout) {
      in_line.refuse(error_kind::timeout, "all were in use for longer than queue_timeout");
    }
    place = *std::move(given);
  }
  std::unique_ptr<connection> link = take_idle();
  if (link == nullptr) link = co_await connect();
  metrics_.busy.add(1);
  co_return lease(*this, std::move(place), std::move(link));
}

xfuture<std::unique_ptr<connection>> pool_core::connect() {
  result<std::unique_ptr<connection>> opened = co_await settle(connection::open(where_, terms_));
  if (opened.state() != future_state::cancelled) (opened ? metrics_.connects : metrics_.failed_connects).add();
  co_return *std::move(opened);
}

std::unique_ptr<connection> pool_core::take_idle() {
  const clock::time_point now = real_now();
  if (options().idle_timeout < now.time_since_epoch()) close_idle(now - options().idle_timeout);
  for (;;) {
    idle_connection taken;
    {
      const std::lock_guard guard(mutex_);
      if (idle_.empty()) return nullptr;
      taken = std::move(idle_.back());
      idle_.pop_back();
    }
    metrics_.idle.add(-1);
    const bool is_young = now - taken.link->opened() < options().max_lifetime;
    if (is_young && (now - taken.since < trusted_for || taken.link->seems_alive())) return std::move(taken.link);
  }
}

void pool_core::give_back(std::unique_ptr<connection> link) noexcept {
  metrics_.busy.add(-1);
  // A server that has vanished has not closed the others, and each would fail a call of its own.
  if (link->was_lost()) close_idle(clock::never);
  while (PGnotify* const unwanted = PQnotifies(link->native())) PQfreemem(unwanted);
  if (!link->is_reusable()) return;
  try {
    const std::lock_guard guard(mutex_);
    idle_.push_back({std::move(link), real_now()});
    metrics_.idle.add(1);
  } catch (const std::bad_alloc&) {
    return;  // it is closed instead
  }
}

void pool_core::close_idle(clock::time_point unused_since) noexcept {
  for (;;) {
    std::unique_ptr<connection> closed_outside_the_lock;
    const std::lock_guard guard(mutex_);
    if (idle_.empty() || idle_.front().since > unused_since) return;
    closed_outside_the_lock = std::move(idle_.front().link);
    idle_.pop_front();
    metrics_.idle.add(-1);
  }
}

}  // namespace xf::postgres::detail
