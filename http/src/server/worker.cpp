#include "http/src/server/worker.hpp"

#include <xfuture/core.hpp>
#include <xfuture/tls.hpp>

#include "http/src/server/proxy_header.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http::detail {
namespace {

// Browsers open connections that they never use, which must not hold a shutdown to its deadline.
constexpr clock::duration time_for_a_first_request = std::chrono::seconds(5);

}  // namespace

void log_dropped_connection() noexcept {
  log(log_level::error, "a connection was dropped", xf::detail::current_error().message());
}

class worker::handshake final : public connection {
 public:
  handshake(const worker& owner, xf::canceller under_way) noexcept : owner_(owner), under_way_(std::move(under_way)) {}

  void drain() noexcept override {
    if (!owner_.awaits_first_requests()) abort();
  }
  void abort() noexcept override { under_way_.cancel(); }

 private:
  const worker& owner_;
  xf::canceller under_way_;
};

worker::worker(const loop_handle& loop, const server_options& options, const account_handle& budget)
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<worker&>(self).stop_awaiting_first_requests(); }),
      loop_(loop),
      options_(options),
      machine_options_{role::server, {options.max_head, options.max_target}, options.max_streams},
      stream_limits_({.write_timeout = options.write_timeout}),
      account_(memory_account::make(memory_account::level::shared, budget)) {}

// It is prepared for its end from the start, so that ending needs no memory.
xfuture<void> worker::run(handler app, any_future drain_signal) {
  const xfuture<wait_status> signalled = xf::wait(drain_signal);
  const xfuture<wait_status> emptied = xf::wait(emptied_.future);
  app_ = app;

  co_await xf::settle(signalled);
  draining_ = true;
  drain_notice_.cancel();
  for (connection& each : connections_) each.drain();
  if (connections_.empty()) emptied_.promise.resolve();
  loop().arm(*this, time_for_a_first_request);

  co_await xf::settle(emptied);
  disarm();
  aborted_ = true;
  for (connection& each : connections_) each.abort();
  co_await xf::settle(emptied_.future);
  app_.reset();
}

void worker::stop_awaiting_first_requests() noexcept {
  awaits_first_requests_ = false;
  for (connection& each : connections_) each.drain();
}

void worker::adopt(net::detail::connected_socket accepted, const site& where) noexcept {
  if (aborted_ || !app_) return connection_ended();
  try {
    adopt(net::detail::open_stream(loop(), std::move(accepted), stream_limits_), where);
  } catch (...) {
    log_dropped_connection();
    connection_ended();
  }
}

void worker::adopt(net::stream opened, const site& where) noexcept {
  const auto is_from = [&](const net::address_range& range) { return range.contains(opened.peer()); };
  if (aborted_ || !app_ || std::ranges::none_of(where.proxies, is_from))
    return adopt(std::move(opened), where.security);
  try {
    static_cast<void>(learn_client(std::move(opened), where.security));
  } catch (...) {
    log_dropped_connection();
    connection_ended();
  }
}

void worker::adopt(net::stream opened, const std::optional<tls::server_context>& security) noexcept {
  if (aborted_ || !app_) return connection_ended();
  try {
    if (security) {
      static_cast<void>(secure(std::move(opened), *security));
    } else {
      serve(std::move(opened));
    }
  } catch (...) {
    log_dropped_connection();
    connection_ended();
  }
}

void worker::serve(net::stream accepted) {
  const std::optional<tls::session> session = tls::session_of(accepted);
  using version = server_connection::version;
  version spoken = !session && options_.http2 ? version::by_preface : version::http_1;
  if (session && session->alpn() == "h2") spoken = version::http_2;
  connections_.push_back(*new server_connection(*this, std::move(accepted), spoken));
}

xfuture<void> worker::secure(net::stream plain, tls::server_context security) {
  try {
    tls::accept_options offer{.timeout = options_.handshake_timeout, .alpn = {"h2", "http/1.1", "http/1.0"}};
    if (!options_.http2) offer.alpn = {"http/1.1", "http/1.0"};
    xfuture<net::stream> secured = tls::accept(std::move(plain), security, offer);
    handshake entry(*this, secured.canceller());
    connections_.push_back(entry);
    entry.drain();
    result<net::stream> outcome = co_await xf::settle(std::move(secured));
    entry.unlink();
    if (outcome && !aborted_) {
      serve(std::move(outcome).value());
      co_return;
    }
  } catch (...) {
    log_dropped_connection();
  }
  connection_ended();
}

xfuture<void> worker::learn_client(net::stream proxied, std::optional<tls::server_context> security) {
  try {
    const xfuture<void> taken = xf::timeout(take_proxy_header(proxied), options_.handshake_timeout);
    handshake entry(*this, taken.canceller());
    connections_.push_back(entry);
    const result<void> outcome = co_await xf::settle(taken);
    entry.unlink();
    if (outcome && !aborted_) co_return adopt(std::move(proxied), security);
    if (!outcome && outcome.error().is(error_kind::protocol)) {
      log(log_level::warning, "a connection from " + proxied.peer().text() + " was dropped", outcome.error().message());
    }
  } catch (...) {
    log_dropped_connection();
  }
  connection_ended();
}

void worker::remove(connection& ended) noexcept {
  ended.unlink();
  delete &ended;
  connection_ended();
}

void worker::connection_ended() noexcept {
  forget_connection();
  if (load() == 0) idle_.promise.resolve();
  if (draining_ && connections_.empty()) emptied_.promise.resolve();
}

}  // namespace xf::http::detail
