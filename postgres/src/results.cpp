#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <string>

#include "postgres/src/exchange.hpp"
#include "postgres/src/failure.hpp"
#include "postgres/src/leftovers.hpp"
#include "postgres/src/statement_view.hpp"

// The half of an exchange that takes results from libpq, and never waits. Rows come one at a time, so that their total
// can be limited and a stream needs no other path.
namespace xf::postgres::detail {
namespace {

constexpr std::size_t chunk_memory = std::size_t{64} * 1024;

// What a change of a table can do to a statement that was prepared before it. An error from inside a function has a
// context, and the statement has then begun to run.
bool comes_before_running(const PGresult* report) noexcept {
  const std::string_view state = field_of(report, PG_DIAG_SQLSTATE);
  const std::string_view context = field_of(report, PG_DIAG_CONTEXT);
  if (state.starts_with("22")) return context.starts_with("unnamed portal parameter");
  if (!context.empty()) return false;
  const std::string_view routine = field_of(report, PG_DIAG_SOURCE_FUNCTION);
  if (routine == "RevalidateCachedQuery" || routine == "FetchPreparedStatement") return true;
  return state.starts_with("42") && !field_of(report, PG_DIAG_STATEMENT_POSITION).empty();
}

// "char", name, real, double precision, money, character, date, time and timestamp, and then the array of each.
constexpr auto narrow_types = std::to_array<Oid>(
    {18, 19, 700, 701, 790, 1042, 1082, 1083, 1114, 1002, 1003, 1021, 1022, 791, 1014, 1182, 1183, 1115});

}  // namespace

exchange::need exchange::advance() {
  for (;;) {
    if (copy_ == copy_state::in) return has_unsent_ && !reason_ ? need::server : need::source;
    if (has_enough_for_reader()) return need::reader;
    if (const std::optional<need> next = copy_ == copy_state::out ? take_copied_row() : take_next_part()) return *next;
  }
}

std::optional<exchange::need> exchange::take_copied_row() {
  char* line = nullptr;
  const int size = PQgetCopyData(server_, &line, 1);
  const std::unique_ptr<char, decltype(&PQfreemem)> owned(line, PQfreemem);
  if (size == 0) return await_server();
  if (size < -1) lose();
  if (size == -1) {
    copy_ = copy_state::done;
  } else if (!drops_rows_) {
    rows_.add_value(std::string_view(line, size));
    rows_.end_row();
  }
  return std::nullopt;
}

std::optional<exchange::need> exchange::take_next_part() {
  if (PQisBusy(server_) != 0) return await_server();
  if (PQstatus(server_) == CONNECTION_BAD) lose();
  const std::unique_ptr<PGresult, decltype(&PQclear)> part(PQgetResult(server_), PQclear);
  const bool was_between = std::exchange(between_statements_, part == nullptr);
  if (part != nullptr) {
    if (PQresultStatus(part.get()) == PGRES_PIPELINE_SYNC) return need::nothing;
    take(part.get());
    return std::nullopt;
  }
  if (!call_.batch) return need::nothing;
  if (was_between) return need::server;  // all that was sent so far has been answered
  PQsetSingleRowMode(server_);
  return std::nullopt;
}

void exchange::take(PGresult* part) {
  switch (PQresultStatus(part)) {
    case PGRES_SINGLE_TUPLE: return take_rows(part);
    case PGRES_TUPLES_OK: take_rows(part); return take_count(part);
    case PGRES_EMPTY_QUERY: return take_count(part);
    case PGRES_COMMAND_OK: return take_command(part);
    case PGRES_COPY_IN: return begin_copy(request_kind::copy_in);
    case PGRES_COPY_OUT:
    case PGRES_COPY_BOTH: return begin_copy(request_kind::copy_out);
    case PGRES_PIPELINE_ABORTED: return;
    default: return take_failure(part);
  }
}

void exchange::take_rows(const PGresult* part) {
  gives_rows_ = true;
  const request_kind kind = call_.kind;
  if (drops_rows_ || (kind != request_kind::rows && kind != request_kind::stream && kind != request_kind::batch))
    return;
  const int columns = PQnfields(part);
  if (!rows_.has_columns()) {
    rows_.reserve(columns);
    for (int column = 0; column < columns; ++column) rows_.add_column(PQfname(part, column), PQftype(part, column));
  }
  for (int row = 0, count = PQntuples(part); row < count; ++row) {
    for (int column = 0; column < columns; ++column) {
      if (PQgetisnull(part, row, column) != 0) {
        rows_.add_value(std::nullopt);
      } else {
        rows_.add_value(std::string_view(PQgetvalue(part, row, column), PQgetlength(part, row, column)));
      }
    }
    rows_.end_row();
  }

  const std::size_t most = link_.terms().options.max_result_size;
  if (call_.reader || earlier_memory_ + rows_.memory() <= most) return;
  drops_rows_ = true;
  rows_.take_rows();
  stop(error(error_kind::range, operation(),
             "the rows take more than max_result_size, " + std::to_string(most) + " bytes: read them as a stream"));
}

void exchange::take_count(PGresult* part) {
  const std::string_view digits = PQcmdTuples(part);
  std::uint64_t count = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  rows_.set_count(count);
  if (!call_.batch) return;
  earlier_memory_ += rows_.memory();
  call_.batch->results.push_back(std::exchange(rows_.built, {}));
}

void exchange::take_command(PGresult* part) {
  for (int index = 0, count = PQnparams(part); index < count; ++index) {
    if (std::ranges::find(narrow_types, PQparamtype(part, index)) != narrow_types.end()) has_narrow_parameter_ = true;
  }
  const std::string_view tag = PQcmdStatus(part);
  if (tag.empty() || call_.kind == request_kind::preparation) return;
  if (tag == "SET") ++settings_made_;
  // The last two would undo the styles that every connection is given.
  if (tag == "LISTEN" || tag == "PREPARE" || tag == "RESET" || tag == "DISCARD ALL") link_.retire();
  take_count(part);
}

// The next caller must not get this one's role, schema or time zone.
bool exchange::has_changed_session() const noexcept {
  if (settings_made_ == 0) return false;
  std::size_t local = count_local_settings(statement_view(call_.asked).sql());
  if (call_.batch) {
    for (const statement& each : call_.batch->statements) local += count_local_settings(statement_view(each).sql());
  }
  return settings_made_ > local;
}

void exchange::take_failure(const PGresult* report) {
  if (failure_) return;
  std::string failed_step(operation());
  if (call_.batch && call_.batch->results.size() < call_.batch->statements.size()) {
    failed_step = "statement " + std::to_string(call_.batch->results.size() + 1) + " of a batch";
  }
  failure_ = server_error(failed_step, report);
  refused_before_running_ = !reason_ && !gives_rows_ && comes_before_running(report);
}

void exchange::begin_copy(request_kind kind) {
  if (call_.kind != kind || copy_ != copy_state::none) {
    link_.close();
    throw exception(error_kind::argument, operation(),
                    kind == request_kind::copy_in ? "each COPY FROM STDIN needs a copy_in of its own"
                                                  : "each COPY TO STDOUT needs a copy_out of its own");
  }
  if (kind == request_kind::copy_in) {
    copy_ = copy_state::in;
    may_take_effect_ = false;
  } else {
    copy_ = copy_state::out;
    rows_.add_column("line");
  }
}

bool exchange::has_rows_for_reader() const noexcept {
  return call_.reader && !drops_rows_ && result_builder::rows_of(rows_.built) != 0;
}

bool exchange::has_enough_for_reader() const noexcept {
  return has_rows_for_reader() && rows_.memory() >= chunk_memory;
}

}  // namespace xf::postgres::detail
