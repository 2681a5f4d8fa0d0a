// The part of `route_survey` that finds what is valid, but probably not meant.
#include <algorithm>

#include "conf/src/route_reach.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

bool has_guard(const setting& route) {
  const std::optional<setting> middleware = route.find("middleware");
  if (!middleware) return false;
  return middleware->find("allow") || middleware->find("basic_auth") || middleware->find("bearer_auth") ||
         middleware->find("forward_auth");
}

bool wins_over(std::string_view host, std::string_view broader) {
  return broader.empty() || (host != broader && broader.starts_with('*') && host.ends_with(broader.substr(1)));
}

bool has_dot_segment(const std::string& path) {
  const std::string closed = path + '/';
  return closed.find("/./") != std::string::npos || closed.find("/../") != std::string::npos;
}

/// Where a redirect sends a request for its route's own path.
struct redirect_goal {
  std::string scheme = "{scheme}";
  std::string site = "{host}";
  std::string path = {};
};

void replace_placeholder(std::string& text, std::string_view name, std::string_view value) {
  if (const std::size_t at = text.find(name); at != std::string::npos) text.replace(at, name.size(), value);
}

// Nothing if that depends on more than the request's scheme and host.
std::optional<redirect_goal> goal_of(std::string location, std::string_view own_path) {
  replace_placeholder(location, "{target}", own_path);
  replace_placeholder(location, "{path}", own_path);
  replace_placeholder(location, "{rest}", "");
  location.resize(std::min(location.find_first_of("?#"), location.size()));
  redirect_goal goal{.path = location};
  if (const std::size_t mark = location.find("://"); mark != std::string::npos && !location.starts_with('/')) {
    const std::size_t site = mark + 3;
    const std::size_t path = std::min(location.find('/', site), location.size());
    goal = {location.substr(0, mark), location.substr(site, path - site), location.substr(path)};
    if (goal.path.empty()) goal.path.push_back('/');
  }
  const bool is_plain = goal.path.find_first_of("{%") == std::string::npos && !has_dot_segment(goal.path);
  if (!is_plain || !goal.path.starts_with('/') || goal.path.starts_with("//")) return std::nullopt;
  return goal;
}

}  // namespace

void route_survey::warn() const {
  for (const route_reach& each : routes_) {
    // A refusal of everything is what is left for unknown hosts, and is meant to be hidden.
    if (has_guard(each.route) || (is_refusal(each.route) && each.path != "/")) warn_of_hiding(each);
    if (has_dot_segment(each.path)) {
      each.route.warn("no browser's request can match it, since they resolve the dots in a path");
    }
    if (const std::string_view difference = hidden_difference(each.path); !difference.empty()) {
      each.route.warn(std::string("its path ").append(difference).append(", so what is typed may not match"));
    }
    if (redirects_to_itself(each)) {
      each.route.warn("it redirects to itself, since no other route of this file takes its location");
    }
  }
}

void route_survey::warn_of_hiding(const route_reach& guarded) const {
  const std::vector<std::string> listeners = serving_listeners_of(guarded);
  std::set<const route_reach*> named;
  for (const std::string& broader : or_any(guarded.hosts)) {
    if (!broader.empty() && !broader.starts_with('*')) continue;
    for (const std::string& host : hosts_) {
      if (!wins_over(host, broader)) continue;
      for (const std::string& listener : listeners) {
        const route_reach* const taker = taker_of(host, guarded.path, listener);
        if (taker == nullptr || has_guard(taker->route) || is_refusal(taker->route) || taker->route.find("redirect"))
          continue;
        if (!named.insert(taker).second) continue;
        std::string line = "for " + host;
        line.append(" it takes ").append(in_quotes(guarded.path)).append(" without the guard of ");
        taker->route.warn(line.append(guarded.route.place()).append(": give this host a guarded route too"));
      }
    }
  }
}

bool route_survey::redirects_to_itself(const route_reach& reach) const {
  const std::optional<setting> redirect = reach.route.find("redirect");
  if (!redirect) return false;
  const std::optional<redirect_goal> goal = goal_of(redirect->require("to").text(), reach.path);
  if (!goal) return false;
  const std::vector<std::string> serving = serving_listeners_of(reach);
  for (const listener_role& listener : context_.listeners) {
    const bool has_scheme = goal->scheme == "{scheme}" || goal->scheme == (listener.has_tls ? "https" : "http");
    if (!has_scheme || std::ranges::count(serving, listener.name) == 0) continue;
    for (const std::string& host : or_any(reach.hosts)) {
      const bool has_site = goal->site == "{host}" || goal->site == host;
      if (has_site && taker_of(host, goal->path, listener.name) == &reach) return true;
    }
  }
  return false;
}

}  // namespace xf::conf::detail
