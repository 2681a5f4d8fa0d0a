#include "postgres/src/exchange.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>
#include <string>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/readiness.hpp>

#include "postgres/src/cancel_request.hpp"
#include "postgres/src/failure.hpp"
#include "postgres/src/statement_view.hpp"

namespace xf::postgres::detail {
namespace {

// How much is given to libpq before the socket has taken it, so that a large batch or copy takes turns with others.
constexpr std::size_t copy_slice = std::size_t{128} * 1024;
constexpr std::size_t statements_in_a_turn = 256;

}  // namespace

exchange::exchange(connection& link, request& call, clock::duration limit) noexcept
    : link_(link),
      server_(link.native()),
      call_(call),
      limit_(limit),
      alone_(link.status() == PQTRANS_IDLE),
      deadline_(real_after(limit)) {}

exchange::~exchange() {
  if (under_way_ || cancel_may_linger_) link_.close();
}

xfuture<void> exchange::run(const char* name) {
  if (server_ == nullptr) lose(error_kind::io, "the connection is lost");
  const token cancelled = this_task::token();
  try {
    send(name);
    for (need next = advance(); next != need::nothing; next = advance()) {
      if (cancelled.requested()) stop(error::cancelled());
      if (next == need::server) {
        hear(co_await settle(listen()));
      } else if (next == need::reader) {
        co_await hand_over();
      } else {
        co_await copy_more();
      }
    }
  } catch (const std::bad_alloc&) {
    lose(error_kind::memory, "there is no memory to go on");  // the server may commit all the same
  }
  conclude();
}

void exchange::send(const char* name) {
  const statement_view asked(call_.asked);
  const request_kind kind = call_.kind;
  under_way_ = true;
  may_take_effect_ = kind == request_kind::commit ||
                     (alone_ && kind != request_kind::preparation && kind != request_kind::description);
  bool sent = false;
  if (kind == request_kind::rows || kind == request_kind::count || kind == request_kind::stream) {
    sent = asked.send(server_, name) && PQsetSingleRowMode(server_) == 1;
  } else if (kind == request_kind::batch) {
    may_take_effect_ = false;
    sent = PQenterPipelineMode(server_) == 1;
  } else if (kind == request_kind::description) {
    sent = PQsendDescribePrepared(server_, name) == 1;
  } else if (name != nullptr) {
    sent = PQsendPrepare(server_, name, asked.sql(), 0, nullptr) == 1;
  } else {
    sent = PQsendQuery(server_, asked.sql()) == 1;
    PQsetSingleRowMode(server_);
  }
  if (!sent) lose();
  flush();
}

// A run of equal statements is parsed once. Even a batch that is being stopped is sent whole, since ending it early
// would commit its first part.
void exchange::send_more_of_batch() {
  const std::vector<statement>& statements = call_.batch->statements;
  const std::size_t end = std::min(statements.size(), statements_sent_ + statements_in_a_turn);
  for (; statements_sent_ < end; ++statements_sent_) {
    const statement_view each(statements[statements_sent_]);
    const bool is_new =
        statements_sent_ == 0 || std::strcmp(each.sql(), statement_view(statements[statements_sent_ - 1]).sql()) != 0;
    if (is_new && PQsendPrepare(server_, "", each.sql(), 0, nullptr) != 1) lose();
    if (!each.send(server_, "")) lose();
  }
  PQsetSingleRowMode(server_);
  if (statements_sent_ < statements.size()) return;
  batch_is_sent_ = true;
  may_take_effect_ = alone_;
  if (PQpipelineSync(server_) != 1) lose();
}

void exchange::flush() {
  if (call_.batch && !batch_is_sent_ && !has_unsent_) send_more_of_batch();
  const int left = PQflush(server_);
  if (left < 0) lose();
  has_unsent_ = left > 0;
}

// Begins one wait for the server. It is here that a statement is stopped.
xfuture<bool> exchange::listen() {
  const clock::time_point now = real_now();
  if (now >= deadline_) {
    const bool may_cancel = !reason_ && call_.kind != request_kind::commit && call_.kind != request_kind::rollback;
    if (!may_cancel) lose(error_kind::timeout, "the server did not answer in time");
    stop(error(error_kind::timeout, operation(), "it took longer than query_timeout"));
    return shield(request_cancel());
  }
  if (now >= next_cancel_) return shield(request_cancel());
  const bool has_output = has_unsent_ || (call_.batch && !batch_is_sent_);
  xfuture<bool> ready = wait_for_descriptor(PQsocket(server_), has_output ? io_events::either : io_events::readable,
                                            std::min(deadline_, next_cancel_) - now);
  return reason_ ? shield(std::move(ready)) : std::move(ready);
}

// Moves what bytes it can after that wait.
void exchange::hear(const result<bool>& waited) {
  if (waited.state() == future_state::cancelled) {
    stop(error::cancelled());
  } else if (!waited) {
    lose(waited.error().kind(), waited.error().message());
  }
  if (!link_.receive()) lose();
  flush();
}

xfuture<bool> exchange::request_cancel() {
  const bool arrived = co_await send_cancel_request(server_, link_.terms().cancel_threads, deadline_ - real_now());
  if (!arrived) cancel_may_linger_ = true;
  // The server ignores a request that overtakes its statement.
  next_cancel_ = real_after(cancel_pause_ *= 2);
  co_return arrived;
}

xfuture<void> exchange::hand_over() {
  if (reason_) co_return;
  const result<void> taken = co_await settle(call_.reader->chunks.send(rows_.take_rows()));
  deadline_ = real_after(limit_);
  if (taken) co_return;
  drops_rows_ = true;
  // Cancelling would abort a transaction, so there the rest is read.
  if (alone_ || taken.state() == future_state::cancelled) stop(error::cancelled());
}

xfuture<void> exchange::copy_more() {
  if (!reason_ && uncopied_.empty()) {
    xfuture<std::optional<bytes>> piece;
    try {
      piece = call_.source();
    } catch (...) {
      piece = failed<std::optional<bytes>>(error::from_exception(std::current_exception()));
    }
    const result<std::optional<bytes>> given = co_await settle(std::move(piece));
    deadline_ = real_after(limit_);
    if (!given) stop(given.error());
    if (this_task::token().requested()) stop(error::cancelled());
    if (reason_ || !*given) co_return end_copy();
    uncopied_ = **given;
  }
  if (reason_) co_return end_copy();
  const std::size_t size = std::min(uncopied_.size(), copy_slice);
  if (size != 0 && PQputCopyData(server_, uncopied_.data(), static_cast<int>(size)) != 1) lose();
  uncopied_.remove_prefix(size);
  deadline_ = real_after(limit_);
  // Small pieces gather in libpq, which sends them by itself. It never tells that the socket is full.
  unflushed_ += size;
  if (unflushed_ < copy_slice) co_return;
  unflushed_ = 0;
  flush();
}

void exchange::end_copy() {
  copy_ = copy_state::done;
  may_take_effect_ = alone_ && !reason_;
  if (PQputCopyEnd(server_, reason_ ? "the client gave up" : nullptr) != 1) lose();
  flush();
}

void exchange::stop(const error& reason) noexcept {
  if (reason_) return;
  reason_ = reason;
  deadline_ = real_after(link_.terms().options.cancel_timeout);
  // A copy that waits for data is told in line, which is quicker.
  next_cancel_ = real_after(copy_ == copy_state::in ? cancel_pause_ : clock::duration());
  if (call_.reader) drops_rows_ = true;
}

// A statement that finished before the request to stop it has taken effect, and so its result stands.
void exchange::conclude() {
  if (call_.batch && PQexitPipelineMode(server_) != 1) lose();
  under_way_ = false;
  if (has_changed_session()) link_.retire();
  if (failure_ && (!reason_ || sqlstate(*failure_) != "57014")) failure_->raise();
  if (reason_ && !failure_ && drops_rows_ && reason_->kind() != error_kind::cancelled) {
    error(reason_->kind(), operation(), "it has run to its end, but its rows were dropped", *reason_).raise();
  }
  if (reason_ && (failure_ || drops_rows_)) reason_->raise();
  if (drops_rows_) throw exception(error_kind::closed, operation(), "the stream was closed before its end");
  if ((call_.kind == request_kind::copy_in || call_.kind == request_kind::copy_out) && copy_ == copy_state::none) {
    throw exception(error_kind::argument, operation(), "the statement has run, but was no COPY to or from the client");
  }
}

void exchange::lose(error_kind kind, std::string_view why) {
  std::string story(why);
  link_.close_as_lost();
  if (may_take_effect_) {
    database_error(kind, operation(), "it may or may not have taken effect: " + story, resolution_unknown).raise();
  }
  if (reason_) reason_->raise();
  database_error(kind, operation(), story, connection_lost).raise();
}

void exchange::lose() {
  std::string said = failure_ ? std::string(failure_->message().substr(failure_->operation().size()))
                              : ": " + one_line(PQerrorMessage(server_));
  // The loss has a SQLSTATE of its own, which is the one that callers see.
  said.resize(std::min(said.size(), said.rfind(": SQLSTATE ")));
  lose(error_kind::io, "the connection was lost" + said);
}

std::string_view exchange::operation() const noexcept {
  switch (call_.kind) {
    case request_kind::batch: return "batch";
    case request_kind::copy_in:
    case request_kind::copy_out: return "copy";
    case request_kind::commit: return "commit";
    case request_kind::rollback: return "rollback";
    default: return "query";
  }
}

}  // namespace xf::postgres::detail
