#pragma once

#include <libpq-fe.h>

#include <memory>
#include <string_view>

#include <xfuture/core/semaphore.hpp>
#include <xfuture/postgres/pool.hpp>

#include "postgres/src/dial.hpp"
#include "postgres/src/request.hpp"
#include "postgres/src/statement_cache.hpp"
#include "postgres/src/waiting.hpp"

namespace xf::postgres::detail {

/// What the connections of a pool share.
struct connection_terms {
  pool_options options;
  semaphore cancel_threads;
};

/// One connection to the server, for one user at a time. No loop knows of it between two waits, so each call may come
/// from another loop.
class connection {
 public:
  /// It borrows both arguments, and the connection goes on borrowing `terms`.
  static xfuture<std::unique_ptr<connection>> open(const target& where, const connection_terms& terms);

  connection(dialled made, const connection_terms& terms);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() = default;

  /// Ends when the connection is ready for the next call, or closed. It borrows `call`.
  xfuture<result_set> run(request& call, clock::duration limit);
  /// Runs SQL of the library's own.
  xfuture<void> command(request_kind kind, std::string sql, clock::duration limit);

  /// Null once it is closed.
  PGconn* native() const noexcept { return server_.get(); }
  const connection_terms& terms() const noexcept { return terms_; }
  PGTransactionStatusType status() const noexcept { return PQtransactionStatus(native()); }
  clock::time_point opened() const noexcept { return opened_; }

  /// Reads what the socket has, without waiting. Returns false if the connection is lost.
  bool receive() noexcept;
  /// Whether the server has not hung up or said that it will, as far as can be told without waiting.
  bool seems_alive() noexcept;

  void close() noexcept { server_.reset(); }
  /// Closes it, and notes that the server may be gone.
  void close_as_lost() noexcept;
  bool was_lost() const noexcept { return lost_; }
  /// It will not go back into the pool.
  void retire() noexcept { retired_ = true; }
  bool is_reusable() const noexcept { return !retired_ && !dismissed_ && status() == PQTRANS_IDLE; }

 private:
  static void on_notice(void* self, const PGresult* notice) noexcept;

  void guard_next_caller(const request& call, bool alone);
  xfuture<statement_cache::entry*> prepare(const statement& asked, clock::duration limit);
  xfuture<void> deallocate_dropped(clock::duration limit);
  void learn_from(const error& failure);

  const connection_terms& terms_;
  statement_cache prepared_;
  const clock::time_point opened_ = real_now();
  const bool needs_primary_;
  bool retired_ = false;
  bool dismissed_ = false;  // the server has said that it is hanging up
  bool lost_ = false;
  native_connection server_;
};

}  // namespace xf::postgres::detail
