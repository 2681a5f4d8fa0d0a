#pragma once

#include <map>

#include <xfuture/http/auth.hpp>

#include "conf/src/reading.hpp"
#include "conf/src/setting.hpp"

// Each of these reads one part of the file, and refuses whatever is wrong in it.
// A `scope` is the `route_reach::scope` of the route that the part belongs to, or empty for the whole server.
namespace xf::conf::detail {

inline constexpr std::uint64_t largest_body = std::uint64_t{1} << 50;

/// The path of a Unix socket is taken from the configuration's folder.
net::address read_address(const setting& address);
std::vector<net::address_range> read_ranges(const setting& list);
/// Leaves `into` alone if `timeouts` lacks the key, and refuses zero.
void read_timeout(const setting& timeouts, std::string_view key, clock::duration& into);
/// The content of a file, less a byte-order mark, the empty lines at its start and the white space at its end.
std::string read_secret_file(const setting& file);
/// A string, or an object that names a file or an environment variable. No refusal shows it.
std::string read_secret(const setting& secret);

tls::server_context read_tls(const setting& security, const std::string& address, reading& context);
/// All of a server's "tls" but its "acme". The certificate of "cert" and "key" is the first of `more_certificates`.
tls::server_options read_tls_files(const setting& security);
tls::client_context read_client_tls(const setting& security);
/// Reads the "acme" of every listener, and adds their challenges and their work to the service. It comes before the
/// listeners are read, since those with the same storage and authority must answer each other's challenges.
void read_acme(const setting& root, reading& context);
/// For a listener's "tls" that has an "acme". `options` has the rest of it.
tls::server_context acme_context(const setting& security, const tls::server_options& options, const reading& context);
/// Has the metrics show when the certificates of listeners and relays expire, once this reading is in force.
void report_expiry(reading& context);

std::vector<http::endpoint> read_listeners(const setting& list, reading& context);
/// Appends an endpoint for each TCP relay to those of the listeners.
void add_relays(const setting& list, reading& context);
/// Has the server check its upstreams before it accepts, so that a new process sends nothing to one that is down.
void check_before_serving(reading& context);
/// Of a listener or a relay. Refuses one that is among those that were read before, and adds it to them.
std::string read_own_address(const setting& listener, std::map<std::string, std::string>& places_by_address);
/// Reads its name and its redirect. `where` has its address, and gets a name in any case.
void read_listener_role(const setting& listener, http::endpoint& where, reading& context);
std::size_t read_threads(const setting& threads);
void read_limits(const setting& limits, http::server_options& into);
void read_timeouts(const setting& timeouts, http::server_options& into);
log_options read_log(const setting& log);
api::tracing read_tracing(const setting& root, reading& context);

void add_middleware(http::router& app, const setting& chosen, const std::string& scope, reading& context);
std::vector<net::address_range> read_allowed_ranges(const setting& allow);
http::middleware read_allow(const setting& allow);
void add_htpasswd_users(const setting& file, std::vector<http::credential>& users);
http::middleware read_forward_auth(const setting& auth);
void add_header_changes(http::router& app, const setting& headers, const reading& context);
http::middleware read_error_pages(const setting& pages);
/// A request has one Authorization field, so it cannot pass Basic in one set of middleware and Bearer in the other.
void refuse_two_schemes(const setting& outer, const setting& inner);

http::router read_routes(const setting& list, const std::optional<setting>& shared_middleware, reading& context);
http::handler read_files(const setting& files);
http::handler read_proxy(const setting& proxy, const std::string& scope, reading& context);
http::handler read_redirect(const setting& redirect, const reading& context);
http::handler read_respond(const setting& respond);
http::handler read_websocket(const setting& websocket, const std::string& scope, reading& context);

}  // namespace xf::conf::detail
