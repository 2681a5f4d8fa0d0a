#include "redis/src/dial.hpp"

#include <xfuture/core.hpp>
#include <xfuture/net/dial.hpp>
#include <xfuture/redis/reply.hpp>
#include <xfuture/tls/dial.hpp>

#include "redis/src/access.hpp"
#include "redis/src/errors.hpp"
#include "redis/src/scanner.hpp"

namespace xf::redis::detail {
namespace {

xfuture<net::stream> dial_stream(const settings& server) {
  // A reply is read in place, so the buffer must be able to hold the largest.
  const net::stream_options stream{
      .read_buffer = std::min(server.max_reply + (2 * scanner::longest_line), std::size_t{1} << 30),
      .write_timeout = std::chrono::hours(24)};
  if (!server.tls) return net::dial(server.address, {.timeout = server.timeout, .stream = stream});
  return tls::dial(server.address, {.timeout = server.timeout, .context = server.tls, .stream = stream});
}

xfuture<void> expect_ok(net::stream connection, command asked, std::string_view operation) {
  co_await connection.send(access::take_wire(asked));
  const std::optional<bytes> line = co_await connection.receive_until("\r\n", scanner::longest_line);
  if (!line) throw exception(error_kind::closed, operation, "Redis closed the connection");
  if (line->view().starts_with('-')) server_error(operation, line->view()).raise();
  if (line->view() != "+OK\r\n") throw exception(error_kind::protocol, operation, "this is not Redis's protocol");
}

xfuture<net::stream> dial_and_log_in(const settings& server) {
  net::stream connection = co_await dial_stream(server);
  if (!server.username.empty()) {
    co_await expect_ok(connection, command("AUTH", server.username, server.password), "log in");
  } else if (!server.password.empty()) {
    co_await expect_ok(connection, command("AUTH", server.password), "log in");
  }
  if (server.database != 0) co_await expect_ok(connection, command("SELECT", server.database), "select the database");
  co_return connection;
}

// Waiting mends neither a refused login nor a setting that Redis rejects. A full server says ERR too.
error_kind kind_of_failed_dial(const error& why) noexcept {
  if (why.kind() == error_kind::permission) return error_kind::permission;
  const bool is_full = why.message().find("max number of clients") != std::string_view::npos;
  return code_of(why) == "ERR" && !is_full ? error_kind::argument : error_kind::again;
}

}  // namespace

xfuture<net::stream> dial(std::shared_ptr<const settings> server, clock::time_point not_before) {
  if (not_before > clock::now()) co_await sleep_until(not_before);
  result<net::stream> opened = co_await settle(xf::timeout(dial_and_log_in(*server), server->timeout));
  if (opened) co_return *std::move(opened);
  if (this_task::token().requested()) confirm_cancel();
  const error why = opened.error().is(error_kind::timeout) ? silence() : opened.error();
  error(kind_of_failed_dial(why), "connect to Redis at " + server->address, {}, why).raise();
}

}  // namespace xf::redis::detail
