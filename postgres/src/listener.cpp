#include "postgres/src/listener.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <xfuture/core/log.hpp>
#include <xfuture/core/steps.hpp>
#include <xfuture/core/task_local.hpp>
#include <xfuture/core/time.hpp>

#include "postgres/src/cursor.hpp"
#include "postgres/src/failure.hpp"
#include "postgres/src/result_builder.hpp"

namespace xf::postgres::detail {
namespace {

constexpr std::size_t longest_channel = 63;  // the server would cut a longer name short
constexpr clock::duration first_pause = std::chrono::milliseconds(20);
constexpr clock::duration longest_pause = std::chrono::seconds(2);
constexpr clock::duration longest_quiet = std::chrono::seconds(30);

std::string listen_commands(const std::vector<std::string>& channels) {
  if (channels.empty()) throw exception(error_kind::argument, "listen", "there is no channel");
  std::string sql;
  for (const std::string& name : channels) {
    if (name.empty() || name.size() > longest_channel || name.find('\0') != std::string::npos) {
      throw exception(error_kind::argument, "listen", "a channel's name must have from 1 to 63 bytes, and no NUL");
    }
    sql += "LISTEN \"";
    for (const char each : name) sql.append(each == '"' ? 2 : 1, each);
    sql += "\";";
  }
  return sql;
}

xfuture<lease> subscribe(pool_core& pool, const std::string& commands) {
  lease held = co_await pool.acquire();
  stop_if_cancelled();
  held->retire();
  co_await held->command(request_kind::preparation, commands, pool.options().query_timeout);
  co_return held;
}

// Notifications travel as rows, like all that a stream gives.
void add_notification(result_builder& rows, std::string_view channel, std::string_view payload, bool missed) {
  if (!rows.has_columns()) {
    for (const std::string_view name : reflect::field_names<notification>) rows.add_column(name);
  }
  for (const std::string_view value : {channel, payload, std::string_view(missed ? "t" : "f")}) rows.add_value(value);
  rows.end_row();
}

// Unlike `wait_for_descriptor`, it lets a test loop's time go on, since no answer is due.
xfuture<void> wait_for_input(int descriptor) {
  return spawn_steps([descriptor, waited = false]() mutable -> step_result<void> {
    if (std::exchange(waited, true)) return {};
    return step_wait{descriptor, io_events::readable};
  });
}

// It ends only by failing. A server that has been quiet for long is asked whether it is still there.
xfuture<void> pass_notifications(lease given, feed& out) {
  const lease held = std::move(given);
  const clock::duration limit = held->terms().options.query_timeout;
  for (;;) {
    stop_if_cancelled();
    result_builder rows;
    while (PGnotify* const next = PQnotifies(held->native())) {
      const std::unique_ptr<PGnotify, decltype(&PQfreemem)> owned(next, PQfreemem);
      add_notification(rows, next->relname, next->extra, false);
    }
    if (rows.has_columns()) co_await out.chunks.send(std::move(rows.built));
    const result<void> heard =
        co_await settle(timeout(wait_for_input(PQsocket(held->native())), std::min(limit, longest_quiet)));
    if (!heard && heard.error().kind() == error_kind::timeout) {
      co_await held->command(request_kind::preparation, "", limit);
      continue;
    }
    heard.value();
    if (!held->seems_alive())
      database_error(error_kind::io, "listen", "the connection was lost", connection_lost).raise();
  }
}

xfuture<lease> subscribe_again(pool_core& pool, const std::string& commands) {
  for (clock::duration pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
    co_await sleep(pause);
    result<lease> again = co_await settle(subscribe(pool, commands));
    if (again) co_return *std::move(again);
  }
}

xfuture<result_set> keep_listening(std::shared_ptr<pool_core> pool, std::string commands, std::shared_ptr<feed> out,
                                   lease first) {
  std::optional<lease> held(std::move(first));
  for (;;) {
    const error why = (co_await settle(pass_notifications(std::move(*held), *out))).error();
    if (why.kind() == error_kind::cancelled || why.kind() == error_kind::closed) why.raise();
    log_warning("a PostgreSQL listener connects again", {{"reason", why.message()}});
    held.emplace(co_await subscribe_again(*pool, commands));
    result_builder gap;
    add_notification(gap, "", "", true);
    co_await out->chunks.send(std::move(gap.built));
  }
}

}  // namespace

xfuture<stream<notification>> start_listening(std::shared_ptr<pool_core> pool, std::vector<std::string> channels) {
  const std::string commands = listen_commands(channels);
  lease held = co_await subscribe(*pool, commands);
  const auto in = std::make_shared<feed>();
  const local_scope no_callers_values = task_locals().enter();
  producer filling = produce(keep_listening(pool, commands, in, std::move(held)), in);
  co_return stream<notification>(make_cursor(stream_kind::notifications, in, std::move(filling)));
}

}  // namespace xf::postgres::detail
