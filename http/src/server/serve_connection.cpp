#include <memory>

#include <xfuture/core.hpp>
#include <xfuture/http/server.hpp>

#include "http/src/server/worker.hpp"

namespace xf::http {
namespace {

xfuture<void> serve_alone(net::stream connection, handler app, server_options options) {
  const auto serving = std::make_unique<detail::worker>(this_loop(), options);
  const xfuture<void> running = serving->run(app, serving->idle());
  serving->expect_connection();
  serving->adopt(connection, {.security = options.tls, .is_secure = options.tls.has_value()});
  co_await running;

  const xfuture<void> closed = connection.close();
  if (co_await xf::wait(closed) == wait_status::cancelled) connection.abort();
  co_await xf::settle(xf::shield(closed));
  if (this_task::token().requested()) xf::confirm_cancel();
}

}  // namespace

xfuture<void> serve_connection(net::stream connection, const handler& app, const server_options& options) {
  if (!connection.valid()) {
    return failed<void>(
        xf::error(error_kind::argument, "serve_connection", "the stream is a default one, or was moved from"));
  }
  const loop_handle home = connection.loop();
  return home.spawn(
      [served = std::move(connection), app, options]() mutable { return serve_alone(std::move(served), app, options); },
      {.name = "http connection"});
}

}  // namespace xf::http
