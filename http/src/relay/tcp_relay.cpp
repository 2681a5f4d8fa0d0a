#include <xfuture/http/tcp_relay.hpp>

#include <algorithm>
#include <map>

#include <xfuture/core.hpp>
#include <xfuture/net/relay.hpp>
#include <xfuture/tls/session.hpp>
#include <xfuture/tls/stream.hpp>

#include "http/src/balancing/health_checker.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/relay/client_hello.hpp"
#include "http/src/relay/proxy_greeting.hpp"
#include "http/src/relay/relay_census.hpp"
#include "net/internal/address_text.hpp"

namespace xf::http {
namespace detail {
namespace {

constexpr std::string_view relay_options_title = "relay options";
constexpr std::size_t buffer_towards_an_upstream = std::size_t{64} * 1024;
constexpr std::size_t longest_server_name = 254;

void require_of_relay(bool holds, std::string_view otherwise) {
  if (!holds) throw exception(error_kind::argument, relay_options_title, otherwise);
}

tcp_relay_options checked_relay_options(const tcp_relay_options& options) {
  require_of_relay(options.balance != balancing::cookie_hash, "a relay sees no cookie: use client_hash");
  require_of_relay(options.connect_timeout > clock::duration::zero(), "connect_timeout is not positive");
  require_of_relay(options.handshake_timeout > clock::duration::zero(), "handshake_timeout is not positive");
  require_of_relay(options.idle_timeout > clock::duration::zero(), "idle_timeout is not positive");
  require_of_relay(options.failure_pause >= clock::duration::zero(), "failure_pause is negative");
  require_of_relay(options.max_connections != 0, "max_connections is zero");
  return options;
}

std::string plain_server_name(std::string_view name) {
  std::string plain(name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0)));
  std::ranges::transform(plain, plain.begin(), to_lower);
  return plain;
}

/// A wildcard loses its star, and so is the end of each name that it matches.
std::string server_name_key(const std::string& pattern) {
  const std::string_view name = std::string_view(pattern).substr(pattern.starts_with("*.") ? 2 : 0);
  require_of_relay(name.find_first_of("*:") == std::string_view::npos && !net::detail::parse_ip(name),
                   '"' + pattern + "\" is not a server's name, such as db.shop.test or *.shop.test");
  return (name.size() != pattern.size() ? "." : "") + plain_server_name(net::detail::checked_host_name(name));
}

/// What connections hold of a relay.
class relay_core {
 public:
  relay_core(const tcp_relay_options& options, const relay_core* earlier)
      : options_(checked_relay_options(options)),
        census_(earlier != nullptr ? earlier->census_ : std::make_shared<relay_census>()) {
    if (!options.metrics) return;
    open_ = options.metrics->gauge("xfuture_relay_connections", "Connections that a TCP relay has.", {"name"})
                .with(options.name);
    refusals_ = options.metrics->counter("xfuture_relay_refusals_total", "Connections that a TCP relay turned away.",
                                         {"name", "cause"});
  }

  /// Only before it serves. The empty key is for the clients that match no other.
  void add_route(const std::string& key, std::shared_ptr<balancer> upstreams) {
    require_of_relay(routes_.emplace(key, std::move(upstreams)).second,
                     "the server name " + (key.starts_with('.') ? '*' + key : key) + " is listed twice");
  }

  static xfuture<void> serve(std::shared_ptr<const relay_core> self, net::stream client) {
    const net::address peer = client.peer();
    const result<void> outcome = co_await xf::settle(self->admit(client));
    if (outcome) co_return;
    if (client.valid()) {
      client.abort();
      co_await xf::settle(xf::shield(client.close()));
    }
    if (this_task::token().requested()) confirm_cancel();
    // Any client can cause all but a shortage.
    const auto write = is_own_shortage(outcome.error()) ? log_warning : log_debug;
    write("a relayed connection was reset",
          {{"name", self->options_.name}, {"client", peer.text()}, {"cause", outcome.error()}});
  }

 private:
  class presence {
   public:
    presence(const relay_core& relay, net::address client) : relay_(relay), client_(std::move(client)) {
      const relay_census::verdict given = relay.census_->admit(client_, relay.options_);
      if (given == relay_census::verdict::too_many) relay.refuse("max_connections");
      if (given == relay_census::verdict::too_many_of_the_client) relay.refuse("max_connections_per_client");
      relay.open_.add(1);
    }
    presence(const presence&) = delete;
    presence& operator=(const presence&) = delete;
    ~presence() {
      relay_.open_.add(-1);
      relay_.census_->remove(client_);
    }

   private:
    const relay_core& relay_;
    const net::address client_;
  };

  [[noreturn]] void refuse(std::string_view cause) const {
    refusals_.with(options_.name, cause).add();
    throw exception(error_kind::permission, "refused", cause);
  }

  bool allows(const net::address& peer) const {
    const auto has_it = [&](const net::address_range& each) { return each.contains(peer); };
    return !options_.allow || std::ranges::any_of(*options_.allow, has_it);
  }

  balancer& upstreams_for(std::string_view server_name) const {
    const std::string name = server_name.size() <= longest_server_name ? plain_server_name(server_name) : "";
    auto found = name.starts_with('.') ? routes_.end() : routes_.find(name);
    for (std::size_t dot = 0; found == routes_.end() && (dot = name.find('.', dot + 1)) != std::string::npos;) {
      found = routes_.find(std::string_view(name).substr(dot));
    }
    if (found == routes_.end()) found = routes_.find("");
    if (found == routes_.end()) refuse("server_name");
    return *found->second;
  }

  /// Leaves in `client` the stream that has to be reset if this fails.
  xfuture<void> admit(net::stream& client) const {
    const net::address peer = client.peer();
    if (!allows(peer)) refuse("allow");
    const presence counted(*this, peer);
    const bool greets = options_.send_proxy_protocol != proxy_protocol_version::none;
    std::string opening = greets ? proxy_greeting(options_.send_proxy_protocol, peer, client.local()) : "";
    if (options_.tls) {
      const tls::accept_options accepting{.timeout = options_.handshake_timeout};
      xfuture<net::stream> secured = tls::accept(std::exchange(client, {}), *options_.tls, accepting);
      client = co_await std::move(secured);
    }
    std::string server_name;
    if (const std::optional<tls::session> session = tls::session_of(client)) {
      server_name = session->server_name();
    } else if (!options_.server_names.empty()) {
      client_hello hello = co_await xf::timeout(read_client_hello(client), options_.handshake_timeout);
      opening += hello.taken;
      server_name = std::move(hello.server_name);
    }

    load_share share;
    const net::stream far = co_await connect(upstreams_for(server_name), peer, share);
    if (!opening.empty()) co_await far.send(std::move(opening));
    co_await net::relay(client, far, {.idle_timeout = options_.idle_timeout});
  }

  // Nothing has been sent yet, so any other upstream can take over.
  xfuture<net::stream> connect(balancer& upstreams, net::address peer, load_share& share) const {
    const std::shared_ptr<const roster> all = upstreams.current();
    const auto affinity = options_.balance == balancing::client_hash ? affinity_of(peer) : std::nullopt;
    std::vector<const upstream*> tried;
    for (;;) {
      const upstream& chosen = upstreams.choose(*all, tried, affinity);
      share = upstreams.take_share(chosen);
      const net::dial_options dialling{.timeout = options_.connect_timeout,
                                       .stream = {.read_buffer = buffer_towards_an_upstream,
                                                  .high_water = buffer_towards_an_upstream,
                                                  .write_timeout = options_.idle_timeout},
                                       .resolver = chosen.resolver};
      result<net::stream> dialled = co_await xf::settle(net::dial(chosen.target->place, dialling));
      if (dialled) balancer::note_success(*all, chosen);
      if (dialled.state() != future_state::failed || is_own_shortage(dialled.error())) co_return *std::move(dialled);

      const bool is_news = upstreams.note_outage(chosen);
      tried.push_back(&chosen);
      const bool was_last = tried.size() == all->size();
      if (is_news || was_last) {
        log_warning(was_last ? "relay: no upstream can be reached" : "relay: trying another upstream",
                    {{"name", options_.name}, {"cause", dialled.error()}});
      }
      if (was_last) refuse("no_upstream");
    }
  }

  const tcp_relay_options options_;
  const std::shared_ptr<relay_census> census_;
  std::map<std::string, std::shared_ptr<balancer>, std::less<>> routes_;
  gauge open_;
  counter refusals_;
};

}  // namespace
}  // namespace detail

struct tcp_relay::parts {
  parts(const tcp_relay_options& options, const parts* earlier)
      : core(std::make_shared<detail::relay_core>(options, earlier != nullptr ? earlier->core.get() : nullptr)) {
    if (options.server_names.empty() || !options.upstreams.empty() || !options.backups.empty() ||
        !options.weights.empty()) {
      core->add_route("",
                      add_upstreams("", {{}, options.upstreams, options.backups, options.weights}, options, earlier));
    }
    for (const server_name_route& route : options.server_names) {
      detail::require_of_relay(!route.names.empty(), "one of server_names has no name");
      const std::shared_ptr<detail::balancer> upstreams = add_upstreams(route.names.front(), route, options, earlier);
      for (const std::string& name : route.names) core->add_route(detail::server_name_key(name), upstreams);
    }
  }

  std::shared_ptr<detail::balancer> add_upstreams(const std::string& title, const server_name_route& route,
                                                  const tcp_relay_options& options, const parts* earlier) {
    const bool has_earlier = earlier != nullptr && earlier->checkers.contains(title);
    checkers[title] = std::make_shared<detail::health_checker>(
        detail::balancer_options{detail::read_targets(detail::relay_options_title, route.upstreams, route.backups,
                                                      route.weights, detail::upstream_target::of_address),
                                 options.balance, options.failure_pause, options.resolver, options.health.has_value()},
        detail::checker_options{.name = title.empty() ? options.name : options.name + ' ' + title,
                                .check = options.health,
                                .metrics = options.metrics,
                                .greeting = detail::proxy_greeting(options.send_proxy_protocol)},
        has_earlier ? earlier->checkers.at(title).get() : nullptr);
    return checkers[title]->upstreams();
  }

  xfuture<void> check(detail::check_rounds rounds) const {
    return xf::for_each(std::vector(checkers.begin(), checkers.end()), checkers.size(),
                        [rounds](const auto& each) { return detail::health_checker::run(each.second, rounds); });
  }

  const std::shared_ptr<detail::relay_core> core;
  std::map<std::string, std::shared_ptr<detail::health_checker>> checkers;  // by the first of their server names
};

tcp_relay::tcp_relay(const tcp_relay_options& options) : parts_(std::make_shared<parts>(options, nullptr)) {}

tcp_relay::tcp_relay(const tcp_relay_options& options, const tcp_relay& earlier)
    : parts_(std::make_shared<parts>(options, earlier.parts_.get())) {}

xfuture<void> tcp_relay::operator()(net::stream client) const {
  return detail::relay_core::serve(parts_->core, std::move(client));
}

background_work tcp_relay::checks() const {
  return background([kept = parts_] { return kept->check(detail::check_rounds::until_cancelled); }, "health checks");
}

xfuture<void> tcp_relay::check_now() const { return parts_->check(detail::check_rounds::one); }

}  // namespace xf::http
