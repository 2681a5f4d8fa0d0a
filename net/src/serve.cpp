#include <xfuture/net/serve.hpp>

#include <string>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task_group.hpp>
#include <xfuture/core/time.hpp>

namespace xf::net {
namespace {

using connection_handler = unique_function<xfuture<void>(stream)>;

constexpr clock::duration pause_after_a_failure = std::chrono::milliseconds(50);

bool is_own_cancellation(const error& failure) {
  return failure.is(error_kind::cancelled) && this_task::token().requested();
}

log_level level_of(const error& failure) noexcept {
  const bool routine = failure.is(error_kind::io) || failure.is(error_kind::timeout) || failure.is(error_kind::closed);
  return routine ? log_level::info : log_level::error;
}

xfuture<void> run_handler(const connection_handler& handler, stream peer) {
  const address from = peer.peer();
  try {
    co_await handler(std::move(peer));
  } catch (...) {
    const error failure = xf::detail::current_error();
    if (is_own_cancellation(failure)) co_return;
    xf::detail::log_without_waiting(level_of(failure), "connection from " + from.text(), failure.message());
  }
}

xfuture<void> accept_until_closed(listener source, const connection_handler& handler, task_group group,
                                  std::size_t max_connections) {
  for (;;) {
    try {
      // An empty task waits for a place, so that no connection leaves the backlog before there is one.
      if (group.size() >= max_connections) co_await group.spawn([] { return resolved(); });
      result<stream> next = co_await settle(source.accept());
      // Whatever its kind, a failure is that of one connection: only the listener's own end is `closed`.
      if (next.state() != future_state::failed) {
        auto task = [&handler, peer = std::move(next).value()]() mutable {
          return run_handler(handler, std::move(peer));
        };
        co_await group.spawn(std::move(task), {.name = "connection"});
        continue;
      }
      xf::detail::log_without_waiting(log_level::error, "cannot accept a connection", next.error().message());
    } catch (...) {
      const error failure = xf::detail::current_error();
      if (failure.is(error_kind::closed)) co_return;
      if (failure.is(error_kind::cancelled) || failure.is(error_kind::state)) throw;
      xf::detail::log_without_waiting(log_level::error, "cannot serve a new connection", failure.message());
    }
    co_await sleep(pause_after_a_failure);
  }
}

xfuture<void> refuse(std::string_view reason) { return failed<void>(error(error_kind::argument, "serve", reason)); }

}  // namespace

xfuture<void> serve(listener source, connection_handler handler, serve_options options) {
  if (!source.valid()) return refuse("the listener is a default one, or was moved from");
  if (!handler) return refuse("the handler is empty");
  if (options.max_connections == 0) return refuse("max_connections is zero");
  // The accepting task takes the listener along, so that the port is not held while the handlers wind down.
  return with_group(
      [source = std::move(source), handler = std::move(handler), options](task_group& group) mutable {
        return accept_until_closed(std::move(source), handler, group, options.max_connections);
      },
      {.max_running = options.max_connections, .on_failure = on_failure::log});
}

}  // namespace xf::net
