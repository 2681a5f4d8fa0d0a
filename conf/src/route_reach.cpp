#include "conf/src/route_reach.hpp"

#include <algorithm>

#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

std::vector<setting> items_of_choice(const setting& list) {
  std::vector<setting> all = list.items();
  if (all.empty()) list.refuse("the list is empty, so the route can never match: leave the key out to match all");
  return all;
}

std::vector<std::string> read_hosts(const setting& route) {
  std::vector<std::string> hosts;
  const std::optional<setting> list = route.find("hosts");
  if (!list) return hosts;
  std::set<std::string> seen;
  for (const setting& each : items_of_choice(*list)) {
    const std::string& written = each.text();
    if (written == "_") each.refuse(R"("_" is no wildcard: to match every other host, leave "hosts" out)");
    std::string host = each.blame([&] { return http::canonical_host(written); });
    if (seen.insert(host).second) hosts.push_back(std::move(host));
  }
  return hosts;
}

}  // namespace

std::vector<std::string> or_any(const std::vector<std::string>& names) {
  return names.empty() ? std::vector<std::string>(1) : names;
}

bool is_refusal(const setting& route) {
  const std::optional<setting> respond = route.find("respond");
  const std::optional<setting> status = respond ? respond->find("status") : std::nullopt;
  return status && status->whole_number(200, 599) >= 400;
}

std::string route_reach::scope() const {
  return (hosts.empty() ? "" : hosts.front()) + (listeners.empty() ? "" : '@' + listeners.front()) + path;
}

// Behind a proxy that ends TLS, a listener that redirects still serves those who came by HTTPS.
route_survey::route_survey(const reading& context, bool trusts_proxies) : context_(context) {
  for (const listener_role& each : context.listeners) {
    if (!each.https_port || trusts_proxies) serving_.insert(each.name);
  }
}

std::vector<std::string> route_survey::read_listener_names(const setting& list) const {
  std::vector<std::string_view> known;
  for (const listener_role& each : context_.listeners) {
    if (each.is_named && std::ranges::count(known, each.name) == 0) known.emplace_back(each.name);
  }
  std::vector<std::string> names;
  for (const setting& each : items_of_choice(list)) {
    const std::string& name = each.text();
    if (std::ranges::count(known, name) == 0) {
      each.refuse("no listener is named " + in_quotes(name) + ", so the route can never match there; " +
                  (known.empty() ? R"(give one a "name")" : "expected " + listed(known, " or ")));
    }
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

route_reach route_survey::add(const setting& route, const std::string& path) {
  route_reach reach{route, path, read_hosts(route)};
  if (const auto list = route.find("listeners")) reach.listeners = read_listener_names(*list);
  for (const std::string& host : or_any(reach.hosts)) {
    for (const std::string& listener : or_any(reach.listeners)) {
      const auto [first, is_new] = by_key_.emplace(key(host, path, listener), routes_.size());
      if (is_new) continue;
      std::string fault = in_quotes(path) + " is also the path of " + routes_[first->second].route.place();
      if (!host.empty()) fault.append(" for ").append(host);
      if (!listener.empty()) fault.append(" on ").append(listener);
      route.require("path").refuse(fault);
    }
  }
  hosts_.insert(reach.hosts.begin(), reach.hosts.end());
  return routes_.emplace_back(std::move(reach));
}

std::vector<std::string> route_survey::serving_listeners_of(const route_reach& reach) const {
  std::vector<std::string> names(serving_.begin(), serving_.end());
  if (reach.listeners.empty()) return names;
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(reach.listeners, name) == 0; });
  return names;
}

void route_survey::refuse_unreachable() const {
  for (const route_reach& each : routes_) {
    // ACME's challenges pass a redirect.
    if (each.path.starts_with("/.well-known/")) continue;
    const std::vector<std::string> listeners = serving_listeners_of(each);
    if (listeners.empty()) each.route.refuse("it can never match, since each of its listeners redirects to HTTPS");
    const auto is_taken = [&](const std::string& host) {
      return std::ranges::all_of(listeners,
                                 [&](const std::string& name) { return taker_of(host, each.path, name) != &each; });
    };
    if (!std::ranges::all_of(or_any(each.hosts), is_taken)) continue;
    each.route.refuse("it can never match, since each listener has a route of its own for that path, such as " +
                      taker_of(or_any(each.hosts).front(), each.path, listeners.front())->route.place());
  }
}

// The route that gets a request for `path`, among those that list `host`.
const route_reach* route_survey::taker_of(const std::string& host, const std::string& path,
                                          const std::string& listener) const {
  std::vector<std::string> candidates = {path, path + '/'};
  if (path.ends_with('/')) candidates.pop_back();
  for (std::size_t size = path.size() - 1; size != 0; --size) {
    if (path[size - 1] == '/') candidates.push_back(path.substr(0, size));
  }
  for (const std::string& candidate : candidates) {
    auto found = by_key_.find(key(host, candidate, listener));
    if (found == by_key_.end()) found = by_key_.find(key(host, candidate, ""));
    if (found != by_key_.end()) return &routes_[found->second];
  }
  return nullptr;
}

std::vector<std::string> exact_hosts_of(const setting& listener, const std::optional<setting>& routes) {
  std::vector<std::string> all;
  if (!routes) return all;
  const std::optional<setting> name = listener.find("name");
  std::set<std::string> seen;
  for (const setting& route : routes->items()) {
    const std::optional<setting> only = route.find("listeners");
    if (only && (!name || std::ranges::count(only->texts(), name->text()) == 0)) continue;
    for (std::string& host : read_hosts(route)) {
      if (!host.starts_with('*') && seen.insert(host).second) all.push_back(std::move(host));
    }
  }
  return all;
}

}  // namespace xf::conf::detail
