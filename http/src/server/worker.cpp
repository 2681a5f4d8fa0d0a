#include "http/src/server/worker.hpp"

#include <xfuture/core.hpp>
#include <xfuture/tls.hpp>

#include "core/internal/platform.hpp"
#include "http/internal/construction.hpp"
#include "http/src/server/proxy_header.hpp"
#include "http/src/server/running_tunnel.hpp"
#include "http/src/server/server_connection.hpp"

namespace xf::http::detail {
namespace {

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

server_options limits_of(server_options options) {
  require_positive("server options", {{"max_head", options.max_head},
                                      {"max_target", options.max_target},
                                      {"max_buffered_body", options.max_buffered_body},
                                      {"max_body", options.max_body},
                                      {"max_parsed_json", options.max_parsed_json},
                                      {"max_json_depth", options.max_json_depth},
                                      {"max_form_parts", options.max_form_parts},
                                      {"max_decoded_body", options.max_decoded_body},
                                      {"max_connections", options.max_connections},
                                      {"max_streams", options.max_streams},
                                      {"handshake_timeout", options.handshake_timeout},
                                      {"head_timeout", options.head_timeout},
                                      {"body_timeout", options.body_timeout},
                                      {"write_timeout", options.write_timeout},
                                      {"idle_timeout", options.idle_timeout}});
  if (options.upgrade_timeout < clock::duration::zero()) {
    throw exception(error_kind::argument, "server options", "upgrade_timeout is negative");
  }
  if (options.tls && options.listen.empty() && !options.listeners.empty()) {
    throw exception(error_kind::argument, "server options", "tls is only for listen: give each of listeners its own");
  }

  options.tls.reset();
  options.listeners.clear();
  options.on_start = {};
  options.on_shutdown = {};
  options.background.clear();
  options.control.reset();
  return options;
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
    if (owner_.welcomes_ == welcome::none) abort();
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
      options_(limits_of(options)),
      stream_limits_({.write_timeout = options.write_timeout}),
      account_(first != nullptr ? memory_account::make(memory_account::level::shared, first->account_)
                                : memory_account::make_budget(options.max_memory)),
      count_(first != nullptr ? first->count_ : std::make_shared<connection_count>(options)) {
  trim_.set_background(true);
  choose_machine_options();
}

void worker::choose_machine_options() {
  detail::machine_options next{role::server, {options_.max_head, options_.max_target}, options_.max_streams};
  // A window cannot be taken back, so one connection is never promised much of a small budget.
  next.window_growth =
      static_cast<std::uint32_t>(std::min<std::size_t>(next.window_growth, account_->budget().limit() / 8));
  const auto known = std::ranges::find_if(machine_options_, [&](const detail::machine_options& each) {
    return each.limits.head_size == next.limits.head_size && each.limits.target_size == next.limits.target_size &&
           each.max_streams == next.max_streams && each.window_growth == next.window_growth;
  });
  known == machine_options_.end() ? machine_options_.push_front(next)
                                  : machine_options_.splice(machine_options_.begin(), machine_options_, known);
}

void worker::set_limits(const server_options& limits) {
  const net::detail::stream_limits for_streams({.write_timeout = limits.write_timeout});
  if (limits.max_memory != options_.max_memory) account_->budget().set_limit(limits.max_memory);
  const bool counted_clients = counts_clients();
  options_ = limits;
  stream_limits_ = for_streams;
  count_->set_limits(limits);
  if (counts_clients() != counted_clients) {
    for (const connection& each : connections_) {
      if (const net::address* client = each.client()) {
        counted_clients ? count_->remove_client(*client) : count_->add_client(*client);
      }
    }
  }
  choose_machine_options();
}

void worker::dismiss(const std::shared_ptr<const site_name>& name) {
  if (!app_ || draining_) return;
  entrance_of(name).welcomes = welcome::one_more;
  for (connection& each : connections_) each.reconsider();
  loop().arm(grace_, grace_period);
}

// It is prepared for its end from the start, so that ending needs no memory.
xfuture<void> worker::run(handler app, any_future drain_signal) {
  const xfuture<wait_status> signalled = xf::wait(drain_signal);
  const xfuture<wait_status> emptied = xf::wait(emptied_.future);
  app_ = app;

  co_await xf::settle(signalled);
  draining_ = true;
  nameless_.welcomes = welcomes_ = has_successor_ ? welcome::one_more : welcome::a_first;
  for (entrance& each : entrances_) each.welcomes = std::max(each.welcomes, welcomes_);
  drain_notice_.cancel();
  for (connection& each : connections_) each.drain();
  if (connections_.empty()) emptied_.promise.resolve();
  loop().arm(grace_, grace_period);

  co_await xf::settle(emptied);
  grace_.disarm();
  aborted_ = true;
  for (connection& each : connections_) each.abort();
  co_await xf::settle(emptied_.future);
  app_.reset();
  trim_.disarm();
}

void worker::end_grace() noexcept {
  if (draining_) nameless_.welcomes = welcomes_ = welcome::none;
  for (entrance& each : entrances_) {
    if (each.welcomes != welcome::all) each.welcomes = welcome::none;
  }
  for (connection& each : connections_) draining_ ? each.drain() : each.reconsider();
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
  const entrance& door = entrance_of(where.name);
  if (!where.security) return serve(std::move(opened), door, where.on_connection);
  static_cast<void>(secure(std::move(opened), *where.security, door, where.on_connection));
}

// The newest come first, and so those of listeners that are gone cost nothing.
entrance& worker::entrance_of(const std::shared_ptr<const site_name>& name) {
  if (name == nullptr) return nameless_;
  for (entrance& each : entrances_) {
    if (each.name == name) return each;
  }
  return *entrances_.insert(entrances_.begin(), {*this, name, welcomes_});
}

xfuture<void> worker::secure(net::stream plain, tls::server_context security, const entrance& door,
                             hook<net::stream> speak) {
  try {
    tls::accept_options offer{.timeout = options_.handshake_timeout, .alpn = {"h2", "http/1.1", "http/1.0"}};
    if (!options_.http2) offer.alpn = {"http/1.1", "http/1.0"};
    if (speak) offer.alpn.clear();
    const net::address client = plain.peer();
    xfuture<net::stream> secured = tls::accept(std::move(plain), security, offer);
    handshake entry(*this, client, secured.canceller());
    result<net::stream> outcome = co_await xf::settle(std::move(secured));
    if (outcome && !aborted_) serve(std::move(outcome).value(), door, speak);
  } catch (...) {
    log_dropped_connection();
  }
}

void worker::serve(net::stream accepted, const entrance& door, const hook<net::stream>& speak) {
  if (speak) return run_tunnel(*this, std::move(accepted), {std::make_unique<own_protocol>(speak), {}});
  const std::optional<tls::session> session = tls::session_of(accepted);
  using version = server_connection::version;
  version spoken = !session && options_.http2 ? version::by_preface : version::http_1;
  if (session && session->alpn() == "h2") spoken = version::http_2;
  add(*new server_connection(door, std::move(accepted), spoken));
}

void worker::add(connection& begun) noexcept {
  expect_connection();
  connections_.push_back(begun);
  const net::address* const client = begun.client();
  if (client != nullptr) count_->add();
  if (client != nullptr && counts_clients()) count_->add_client(*client);
}

void worker::leave(connection& ended) noexcept {
  ended.unlink();
  const net::address* const client = ended.client();
  if (client != nullptr) count_->remove();
  if (client != nullptr && counts_clients()) count_->remove_client(*client);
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
