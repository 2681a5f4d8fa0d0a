#include "postgres/src/telemetry.hpp"

#include <cctype>
#include <string>

#include <xfuture/postgres/error.hpp>

#include "postgres/src/statement_view.hpp"
#include "postgres/src/waiting.hpp"

namespace xf::postgres::detail {
namespace {

std::string first_keyword(std::string_view sql) {
  std::string word;
  for (const char each : sql) {
    const auto letter = static_cast<unsigned char>(each);
    if (std::isalpha(letter) != 0) {
      word += static_cast<char>(std::toupper(letter));
    } else if (!word.empty() || std::isspace(letter) == 0) {
      break;
    }
  }
  return word;
}

}  // namespace

pool_metrics::pool_metrics(const pool_options& options) {
  if (!options.metrics) return;
  const metric_registry& all = *options.metrics;
  const std::string& name = options.name;
  const gauge connections = all.gauge("postgres_connections", "Open connections", {"pool", "state"});
  busy = connections.with(name, "busy");
  idle = connections.with(name, "idle");
  waiting = all.gauge("postgres_waiting_calls", "Calls that wait for a connection", {"pool"}).with(name);
  const counter attempts = all.counter("postgres_connects_total", "Attempts to connect", {"pool", "outcome"});
  connects = attempts.with(name, "ok");
  failed_connects = attempts.with(name, "failed");
  refusals = all.counter("postgres_refusals_total", "Calls that got no connection in time", {"pool"}).with(name);
  waits = all.histogram("postgres_wait_duration_seconds", "How long calls stood in the queue", {"pool"}).with(name);
  const histogram calls = all.histogram("postgres_call_duration_seconds", "How long calls took", {"pool", "outcome"});
  succeeded = calls.with(name, "ok");
  failed = calls.with(name, "failed");
  cancelled = calls.with(name, "cancelled");
}

call_record::call_record(const pool_metrics& metrics, const request& call)
    : metrics_(metrics), began_(real_now()), span_(start_span(call.batch ? "BATCH" : "postgresql")) {
  if (!span_.recording()) return;
  if (call.batch) {
    span_.set("db.operation.batch.size", call.batch->statements.size());
    return;
  }
  const std::string_view sql = statement_view(call.asked).sql();
  if (const std::string keyword = first_keyword(sql); !keyword.empty()) span_.set_name(keyword);
  // A script has its values in its text, and so has a statement that can take no parameters, such as ALTER ROLE.
  const bool has_values =
      !statement_view(call.asked).has_parameters() && sql.find_first_of("'$") != std::string_view::npos;
  if (call.kind != request_kind::script && !has_values) span_.set("db.query.text", sql);
}

void call_record::end(const result<result_set>& outcome) {
  const bool was_cancelled = outcome.state() == future_state::cancelled;
  (outcome ? metrics_.succeeded : was_cancelled ? metrics_.cancelled : metrics_.failed).observe(real_now() - began_);
  if (!outcome) fail_span(span_, outcome.error());
  span_.end();
}

span start_span(std::string_view name) noexcept {
  span started(name, span_kind::client);
  started.set("db.system.name", "postgresql");
  return started;
}

void fail_span(span& failed, const error& why) {
  const std::string state = sqlstate(why);
  if (!state.empty()) failed.set("db.response.status_code", state);
  failed.fail(state.empty() ? to_string(why.kind()) : std::string_view(state));
}

}  // namespace xf::postgres::detail
