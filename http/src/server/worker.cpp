#include "http/src/server/worker.hpp"

#include <xfuture/core.hpp>
#include <xfuture/tls.hpp>

#include "core/internal/platform.hpp"
#include "http/src/server/proxy_header.hpp"
#include "http/src/server/running_tunnel.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http::detail {
namespace {

// Browsers open connections that they never use, which must not hold a shutdown to its deadline.
constexpr clock::duration time_for_a_first_request = std::chrono::seconds(5);
constexpr clock::duration time_for_a_refusal = std::chrono::seconds(1);
constexpr std::string_view too_busy =
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

// A client that has only just had an answer is likely to be sending its next request.
constexpr clock::duration least_idle_time_for_eviction = std::chrono::seconds(1);
constexpr std::size_t most_looked_at_for_eviction = 256;
// A guess, as for one with TLS. No account knows of it.
constexpr std::size_t memory_of_a_connection = std::size_t{16} * 1024;

/// A connection of an endpoint that does not speak HTTP.
class own_protocol final : public tunnel_task {
 public:
  explicit own_protocol(hook<net::stream> speak) noexcept : speak_(std::move(speak)) {}

  xfuture<void> start(net::stream connection) override { return speak_(std::move(connection)); }

 private:
  const hook<net::stream> speak_;
};

}  // namespace

void log_dropped_connection() noexcept {
  xf::detail::log_without_waiting(log_level::error, "a connection was dropped", xf::detail::current_error().message());
}

/// A connection that is not ready for HTTP yet.
class worker::handshake final : public connection {
 public:
  handshake(worker& owner, net::address client, xf::canceller under_way) noexcept
      : owner_(owner), client_(std::move(client)), under_way_(std::move(under_way)) {
    owner.add(*this);
    drain();
  }
  ~handshake() override {
    owner_.leave(*this);
    owner_.connection_ended();
  }

  void drain() noexcept override {
    if (!owner_.awaits_first_requests()) abort();
  }
  void abort() noexcept override { under_way_.cancel(); }
  const net::address* client() const noexcept override { return &client_; }

 private:
  worker& owner_;
  const net::address client_;
  xf::canceller under_way_;
};

worker::worker(const loop_handle& loop, const server_options& options, const worker* first)
    : loop_(loop),
      options_(options),
      machine_options_{role::server, {options.max_head, options.max_target}, options.max_streams},
      stream_limits_({.write_timeout = options.write_timeout}),
      account_(first != nullptr ? memory_account::make(memory_account::level::shared, first->account_)
                                : memory_account::make_budget(options.max_memory)),
      count_(first != nullptr ? first->count_ : std::make_shared<connection_count>(options)) {
  trim_.set_background(true);
  // A window cannot be taken back, so one connection is never promised much of a small budget.
  machine_options_.window_growth =
      static_cast<std::uint32_t>(std::min<std::size_t>(machine_options_.window_growth, account_->budget().limit / 8));
}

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
  loop().arm(first_requests_, time_for_a_first_request);

  co_await xf::settle(emptied);
  first_requests_.disarm();
  aborted_ = true;
  for (connection& each : connections_) each.abort();
  co_await xf::settle(emptied_.future);
  app_.reset();
  trim_.disarm();
}

void worker::stop_awaiting_first_requests() noexcept {
  awaits_first_requests_ = false;
  for (connection& each : connections_) each.drain();
}

void worker::adopt(net::detail::connected_socket accepted, const site& where) noexcept {
  try {
    if (!aborted_ && app_) return adopt(net::detail::open_stream(loop(), std::move(accepted), stream_limits_), where);
  } catch (...) {
    log_dropped_connection();
  }
  connection_ended();
}

void worker::adopt(net::stream opened, const site& where) noexcept {
  try {
    const auto is_from = [&](const net::address_range& range) { return range.contains(opened.peer()); };
    if (aborted_ || !app_) return connection_ended();
    if (count_->is_full() && (count_->has_its_share(opened.peer()) || !evict_one())) {
      refuse(opened, where, refusal_cause::connections);
    } else if (std::ranges::any_of(where.proxies, is_from)) {
      static_cast<void>(learn_client(std::move(opened), where));
    } else {
      begin(std::move(opened), where);
    }
  } catch (...) {
    log_dropped_connection();
  }
  connection_ended();
}

void worker::refuse(const net::stream& opened, const site& where, refusal_cause cause) const {
  count(cause);
  net::detail::stream_core& io = net::detail::core_of(opened);
  if (where.on_connection) return io.abort();
  if (!where.is_secure && io.accepts_output()) io.output().tail().append(too_busy);
  io.close(time_for_a_refusal);
}

// The list turns, so that each look goes on where the last one has ended.
bool worker::evict_one() noexcept {
  connection* idlest = nullptr;
  clock::duration longest = least_idle_time_for_eviction;
  for (std::size_t left = std::min(load(), most_looked_at_for_eviction); left != 0 && !connections_.empty(); --left) {
    connection& next = *connections_.pop_front();
    connections_.push_back(next);
    if (next.idle_time() < longest) continue;
    longest = next.idle_time();
    idlest = &next;
  }
  if (idlest != nullptr) idlest->evict();
  return idlest != nullptr;
}

xfuture<void> worker::learn_client(net::stream proxied, site where) {
  try {
    const xfuture<void> taken = xf::timeout(take_proxy_header(proxied), options_.handshake_timeout);
    handshake entry(*this, {}, taken.canceller());
    const result<void> outcome = co_await xf::settle(taken);
    if (outcome && !aborted_) begin(proxied, where);
    if (!outcome && outcome.error().is(error_kind::protocol)) {
      xf::detail::log_without_waiting(log_level::warning, "a connection from " + proxied.peer().text() + " was dropped",
                                      outcome.error().message());
    }
  } catch (...) {
    log_dropped_connection();
  }
}

void worker::begin(net::stream opened, const site& where) {
  if (count_->has_its_share(opened.peer())) return refuse(opened, where, refusal_cause::client_connections);
  const entrance& door = entrance_of(where);
  where.security ? static_cast<void>(secure(std::move(opened), *where.security, door)) : serve(std::move(opened), door);
}

const entrance& worker::entrance_of(const site& where) {
  if (where.name == nullptr) return nameless_;
  for (const entrance& each : entrances_) {
    if (each.name == where.name) return each;
  }
  return *entrances_.insert(entrances_.end(), {*this, where.name, where.on_connection});
}

xfuture<void> worker::secure(net::stream plain, tls::server_context security, const entrance& door) {
  try {
    tls::accept_options offer{.timeout = options_.handshake_timeout, .alpn = {"h2", "http/1.1", "http/1.0"}};
    if (!options_.http2) offer.alpn = {"http/1.1", "http/1.0"};
    if (door.on_connection) offer.alpn.clear();
    const net::address client = plain.peer();
    xfuture<net::stream> secured = tls::accept(std::move(plain), security, offer);
    handshake entry(*this, client, secured.canceller());
    result<net::stream> outcome = co_await xf::settle(std::move(secured));
    if (outcome && !aborted_) serve(std::move(outcome).value(), door);
  } catch (...) {
    log_dropped_connection();
  }
}

void worker::serve(net::stream accepted, const entrance& door) {
  if (door.on_connection) {
    return run_tunnel(*this, std::move(accepted), {std::make_unique<own_protocol>(door.on_connection), {}});
  }
  const std::optional<tls::session> session = tls::session_of(accepted);
  using version = server_connection::version;
  version spoken = !session && options_.http2 ? version::by_preface : version::http_1;
  if (session && session->alpn() == "h2") spoken = version::http_2;
  add(*new server_connection(door, std::move(accepted), spoken));
}

void worker::add(connection& begun) noexcept {
  expect_connection();
  connections_.push_back(begun);
  if (const net::address* client = begun.client()) count_->add(*client);
}

void worker::leave(connection& ended) noexcept {
  ended.unlink();
  if (const net::address* client = ended.client()) count_->remove(*client);
}

void worker::remove(connection& ended) noexcept {
  leave(ended);
  delete &ended;
  freed_by_connections_ += memory_of_a_connection;
  note_freed_memory();
  connection_ended();
}

void worker::trim_memory() noexcept {
  freed_at_last_trim_ = account_->given_back() + freed_by_connections_;
  xf::detail::pool_trim();
  xf::detail::platform::return_free_memory();
}

void worker::connection_ended() noexcept {
  forget_connection();
  if (load() == 0) idle_.promise.resolve();
  if (draining_ && connections_.empty()) emptied_.promise.resolve();
}

}  // namespace xf::http::detail
