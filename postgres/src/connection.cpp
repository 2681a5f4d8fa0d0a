#include "postgres/src/connection.hpp"

#include <openssl/ssl.h>

#include <xfuture/core/log.hpp>

#include "postgres/src/exchange.hpp"
#include "postgres/src/failure.hpp"
#include "postgres/src/leftovers.hpp"
#include "postgres/src/statement_view.hpp"

namespace xf::postgres::detail {
namespace {

std::string_view setting_of(const PGconn* server, const char* name) noexcept {
  const char* const value = PQparameterStatus(server, name);
  return value != nullptr ? value : "";
}

// libpq may leave the end of a TLS record with OpenSSL, where waiting for the socket would never find it.
bool has_decrypted_input(PGconn* server) noexcept {
  const auto* const tls = static_cast<const SSL*>(PQsslStruct(server, "OpenSSL"));
  return tls != nullptr && SSL_pending(tls) > 0;
}

bool is_preparable(request_kind kind, bool alone) noexcept {
  return kind == request_kind::count || (alone && (kind == request_kind::rows || kind == request_kind::stream));
}

}  // namespace

xfuture<std::unique_ptr<connection>> connection::open(const target& where, const connection_terms& terms) {
  const pool_options& options = terms.options;
  dialled made = co_await dial(where, *options.resolver, options.connect_timeout);
  auto link = std::make_unique<connection>(std::move(made), terms);
  // The server does not report this one, and with less it rounds floating-point numbers.
  std::string styles = "SET extra_float_digits = 3;";
  if (!setting_of(link->native(), "DateStyle").starts_with("ISO")) styles += "SET DateStyle = ISO;";
  if (setting_of(link->native(), "IntervalStyle") != "postgres") styles += "SET IntervalStyle = postgres;";
  co_await link->command(request_kind::preparation, styles, options.connect_timeout);
  co_return link;
}

connection::connection(dialled made, const connection_terms& terms)
    : terms_(terms),
      prepared_(terms.options.max_prepared),
      needs_primary_(made.needs_primary),
      server_(std::move(made.server)) {
  PQsetnonblocking(native(), 1);
  PQsetNoticeReceiver(native(), on_notice, this);
}

// An error that comes between two statements is a notice too.
void connection::on_notice(void* self, const PGresult* notice) noexcept {
  const std::string_view severity = field_of(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (severity == "FATAL" || severity == "PANIC" || field_of(notice, PG_DIAG_SQLSTATE).starts_with("57P")) {
    static_cast<connection*>(self)->dismissed_ = true;
  } else if (severity == "WARNING") {
    log_warning("PostgreSQL warns", {{"warning", field_of(notice, PG_DIAG_MESSAGE_PRIMARY)}});
  }
}

bool connection::receive() noexcept {
  do {
    if (PQconsumeInput(native()) != 1) return false;
  } while (has_decrypted_input(native()));
  return true;
}

bool connection::seems_alive() noexcept { return receive() && PQisBusy(native()) == 0 && !dismissed_; }

void connection::close_as_lost() noexcept {
  lost_ = true;
  close();
}

xfuture<void> connection::command(request_kind kind, std::string sql, clock::duration limit) {
  request call{kind, statement(sql)};
  exchange trip(*this, call, limit);
  co_await trip.run();
}

// A prepared statement fails once its table's columns have changed, before any of it has run. Outside a transaction it
// is prepared again. Inside one the failure could not be undone, so there a statement that gives rows is parsed anew.
// So is one that would not fail at all, but cut a value to what its column used to hold.
xfuture<result_set> connection::run(request& call, clock::duration limit) {
  const bool alone = status() == PQTRANS_IDLE;
  const bool may_prepare = is_preparable(call.kind, alone);
  for (;;) {
    if (alone && prepared_.has_dropped()) {
      co_await deallocate_dropped(limit);
      stop_if_cancelled();
    }
    statement_cache::entry* known = may_prepare ? prepared_.find(statement_view(call.asked).sql()) : nullptr;
    const bool is_old = known != nullptr;
    if (!is_old) guard_next_caller(call, alone);  // one that is prepared has been through this
    if (!is_old && may_prepare && prepared_.has_room()) {
      known = co_await prepare(call.asked, limit);
      stop_if_cancelled();
    }
    if (is_old && (known->may_cut_values || (!alone && known->gives_rows))) known = nullptr;

    exchange trip(*this, call, limit);
    const result<void> outcome = co_await settle(trip.run(known != nullptr ? known->name.c_str() : nullptr));
    if (known != nullptr && trip.gives_rows()) known->gives_rows = true;
    if (outcome) co_return trip.take_result();

    learn_from(outcome.error());
    const bool is_stale = is_old && known != nullptr && trip.was_refused_before_running();
    if (is_stale) prepared_.drop(*known);
    if (!is_stale || !alone || native() == nullptr) outcome.value();
    stop_if_cancelled();
  }
}

// The next caller must not get this one's tenant, locks or tables. A lock that went with the connection as soon as it
// was taken would protect nothing, and its caller would never know.
void connection::guard_next_caller(const request& call, bool alone) {
  const std::string_view sql = statement_view(call.asked).sql();
  const bool is_brief = alone && (call.kind == request_kind::rows || call.kind == request_kind::count);
  if (is_brief && only_takes_session_lock(sql)) {
    throw exception(error_kind::argument, "query",
                    "a pool keeps no lock between calls: use pg_advisory_xact_lock in transaction()");
  }
  if (may_leave_state(sql)) retire();
  if (!call.batch) return;
  std::string_view previous;
  for (const statement& each : call.batch->statements) {
    const std::string_view next = statement_view(each).sql();
    if (next != previous && may_leave_state(next)) retire();
    previous = next;
  }
}

xfuture<statement_cache::entry*> connection::prepare(const statement& asked, clock::duration limit) {
  const char* const sql = statement_view(asked).sql();
  request call{request_kind::preparation, statement(sql)};
  std::string name = prepared_.next_name();
  {
    exchange trip(*this, call, limit);
    co_await trip.run(name.c_str());
  }
  statement_cache::entry& added = prepared_.add(sql, std::move(name));
  if (!statement_view(asked).has_parameters()) co_return &added;

  added.may_cut_values = true;  // until the server has told otherwise
  call.kind = request_kind::description;
  exchange trip(*this, call, limit);
  co_await trip.run(added.name.c_str());
  added.may_cut_values = trip.has_narrow_parameter();
  co_return &added;
}

// The user's `DEALLOCATE ALL` may have come first, so the server's refusal is no fault.
xfuture<void> connection::deallocate_dropped(clock::duration limit) {
  while (prepared_.has_dropped()) {
    const result<void> done =
        co_await settle(command(request_kind::preparation, "DEALLOCATE " + prepared_.take_dropped(), limit));
    if (!done && sqlstate(done.error()) != "26000") done.value();
  }
}

// After a failover the old primary may go on as a standby.
void connection::learn_from(const error& failure) {
  if (needs_primary_ && sqlstate(failure) == "25006") retire();
}

}  // namespace xf::postgres::detail
