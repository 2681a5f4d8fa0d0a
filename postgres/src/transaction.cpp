#include "postgres/src/transaction.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <random>
#include <string>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/time.hpp>

#include "postgres/src/failure.hpp"

namespace xf::postgres::detail {
namespace {

// A running call shares it, so that it has its connection even if the transaction has no memory left to wait for it.
struct tenancy {
  std::shared_ptr<pool_core> pool;
  lease held;
};

// What the handles of a session share. They may outlive the transaction, and so touch the connection and the pool only
// in their turn, before it has ended.
class transaction final : public performer {
 public:
  transaction(const std::shared_ptr<const tenancy>& place, clock::duration limit) noexcept
      : place_(place), link_(*place->held), metrics_(place->pool->metrics()), limit_(limit) {}

  xfuture<result_set> perform(request call) override { return perform_in_turn(shared_from_this(), std::move(call)); }
  bool is_transaction() const noexcept override { return true; }

  // Admits no more calls, and waits for those that the body has left behind.
  xfuture<void> finish_calls(bool cancelling) {
    end(cancelling);
    if (co_await settle(turn_.lock())) co_return;
    end(true);
    const permit last = co_await shield(turn_.lock());
  }

  // Admits no more calls and cancels the others, without waiting for them.
  void abandon() { end(true); }

  // What aborted the transaction, which the body may have caught.
  const std::optional<error>& failure() const noexcept { return failure_; }

 private:
  xfuture<result_set> perform_in_turn(std::shared_ptr<performer> /*kept*/, request call) {
    xfuture<permit> waited = admit(call);
    const permit turn = co_await std::move(waited);
    stop_if_cancelled();
    const std::shared_ptr<const tenancy> place = place_.lock();  // let go of before the turn is
    if (cancelling_ || place == nullptr) confirm_cancel();
    const PGTransactionStatusType before = link_.status();
    if (before == PQTRANS_IDLE) throw exception(error_kind::state, "query", "a statement has ended the transaction");

    call_record record(metrics_, call);
    copying_ = call.kind == request_kind::copy_in;
    xfuture<result_set> running = link_.run(call, limit_);
    note_running(running.canceller());
    result<result_set> outcome = co_await settle(std::move(running));
    copying_ = false;
    if (!outcome && before == PQTRANS_INTRANS) failure_ = outcome.error();
    record.end(outcome);
    if (outcome.state() == future_state::cancelled) confirm_cancel();  // the request may be the transaction's
    co_return *std::move(outcome);
  }

  // A call from a stream's reader or a copy's source would wait for itself.
  xfuture<permit> admit(const request& call) {
    const std::lock_guard guard(mutex_);
    if (ended_) throw exception(error_kind::state, "query", "its transaction has ended");
    if (copying_ || (stream_ && stream_->is_open)) {
      throw exception(error_kind::state, "query",
                      "its transaction is in the middle of a stream or a COPY: read that to its end, or close it");
    }
    stream_ = call.reader;
    return turn_.lock();
  }

  void note_running(const canceller& running) {
    {
      const std::lock_guard guard(mutex_);
      running_ = running;
    }
    if (cancelling_) running.cancel();
  }

  void end(bool cancelling) {
    canceller running;
    std::shared_ptr<feed> open;
    {
      const std::lock_guard guard(mutex_);
      ended_ = true;
      cancelling_ = cancelling;
      running = running_;
      open = stream_;
    }
    if (cancelling) running.cancel();
    if (open) open->shut();
  }

  const std::weak_ptr<const tenancy> place_;
  connection& link_;
  const pool_metrics& metrics_;
  const clock::duration limit_;
  const xf::mutex turn_;
  std::optional<error> failure_;  // belongs to whoever has the turn
  std::atomic<bool> copying_{false};
  std::atomic<bool> cancelling_{false};

  std::mutex mutex_;
  bool ended_ = false;
  canceller running_;
  std::shared_ptr<feed> stream_;
};

std::string begin_command(const transaction_options& options) {
  std::string sql = "BEGIN";
  if (options.isolation == isolation::read_committed) sql += " ISOLATION LEVEL READ COMMITTED";
  if (options.isolation == isolation::repeatable_read) sql += " ISOLATION LEVEL REPEATABLE READ";
  if (options.isolation == isolation::serializable) sql += " ISOLATION LEVEL SERIALIZABLE";
  if (options.read_only) sql += " READ ONLY";
  return sql;
}

xfuture<void> call_body(const transaction_body& body, session& tx) noexcept {
  try {
    return body(tx);
  } catch (...) {
    return failed<void>(error::from_exception(std::current_exception()));
  }
}

// The server would answer the COMMIT of an aborted transaction with a rollback, and no error.
std::optional<error> obstacle_to_commit(connection& link, const transaction& work) {
  constexpr std::string_view operation = "commit";
  if (this_task::token().requested()) return error::cancelled();
  if (link.status() == PQTRANS_IDLE) {
    return error(error_kind::state, operation, "a statement has ended the transaction, which is transaction()'s job");
  }
  if (link.status() != PQTRANS_INTRANS && work.failure()) {
    return error(error_kind::state, operation, "a statement failed, so nothing was committed", *work.failure());
  }
  // Once the COMMIT is sent, a lost connection leaves the outcome unknown.
  if (link.status() == PQTRANS_INTRANS && link.seems_alive()) return std::nullopt;
  link.close_as_lost();
  return database_error(error_kind::io, operation, "the connection was lost, so nothing was committed",
                        connection_lost);
}

xfuture<void> attempt_transaction(std::shared_ptr<pool_core> pool, const transaction_body& body,
                                  const transaction_options& options) {
  const clock::duration limit = options.query_timeout.value_or(pool->options().query_timeout);
  lease given = co_await pool->acquire();
  stop_if_cancelled();
  const auto place = std::make_shared<const tenancy>(tenancy{pool, std::move(given)});
  const lease& held = place->held;
  const auto work = std::make_shared<transaction>(place, limit);
  session tx(work);

  result<void> outcome = co_await settle(held->command(request_kind::preparation, begin_command(options), limit));
  try {
    if (outcome && !this_task::token().requested()) outcome = co_await settle(call_body(body, tx));
    co_await work->finish_calls(!outcome);
  } catch (...) {
    work->abandon();
    throw;
  }

  const std::optional<error> obstacle = outcome ? obstacle_to_commit(*held, *work) : outcome.error();
  if (!obstacle) co_return co_await shield(held->command(request_kind::commit, "COMMIT", limit));
  if (held->status() == PQTRANS_INTRANS || held->status() == PQTRANS_INERROR) {
    // If this fails the connection is closed, which rolls back too.
    co_await settle(shield(held->command(request_kind::rollback, "ROLLBACK", pool->options().cancel_timeout)));
  }
  obstacle->raise();
}

bool is_conflict(const error& failure) {
  const std::string state = sqlstate(failure);
  return state == "40001" || state == "40P01";
}

// At random, so that those that have collided do not collide again.
clock::duration pause_after(int attempt) {
  thread_local std::minstd_rand random(std::random_device{}());
  const int most_microseconds = 1000 << std::min(attempt, 7);
  return std::chrono::microseconds(std::uniform_int_distribution(0, most_microseconds)(random));
}

}  // namespace

xfuture<void> run_transaction(std::shared_ptr<pool_core> pool, transaction_body body, transaction_options options) {
  if (options.attempts < 1 || options.query_timeout.value_or(clock::duration::max()) <= clock::duration::zero()) {
    throw exception(error_kind::argument, "transaction", "attempts and query_timeout must be positive");
  }
  span whole = start_span("TRANSACTION");
  const local_scope inside = whole.enter();
  for (int attempt = 1;; ++attempt) {
    const result<void> outcome = co_await settle(attempt_transaction(pool, body, options));
    if (outcome) co_return;
    if (attempt == options.attempts || !is_conflict(outcome.error())) {
      fail_span(whole, outcome.error());
      outcome.value();
    }
    co_await sleep(pause_after(attempt));
  }
}

}  // namespace xf::postgres::detail
