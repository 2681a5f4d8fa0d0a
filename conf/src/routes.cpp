#include <algorithm>
#include <cctype>
#include <utility>

#include "conf/src/route_reach.hpp"
#include "conf/src/sections.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t longest_path = 1024;

bool has_percent_escape(std::string_view path) {
  const auto is_hex = [&](std::size_t at) { return std::isxdigit(static_cast<unsigned char>(path[at])) != 0; };
  for (std::size_t at = 0; at + 2 < path.size(); ++at) {
    if (path[at] == '%' && is_hex(at + 1) && is_hex(at + 2)) return true;
  }
  return false;
}

// Refuses what would silently match something other than its writer meant.
const std::string& read_path(const setting& path) {
  const std::string& text = path.text();
  const auto refuse_if = [&](bool condition, std::string_view reason) {
    if (condition) path.refuse(in_quotes(text).append(" ").append(reason));
  };
  refuse_if(!text.starts_with('/'), "does not start with a slash");
  refuse_if(text.size() > longest_path, "is longer than " + std::to_string(longest_path) + " bytes");
  refuse_if(text.find_first_of("{}*") != std::string::npos,
            "has braces or a star, but a path is no pattern: end it in a slash to match everything below it");
  refuse_if(text.find_first_of("?#") != std::string::npos, "has a query or a fragment, which routes do not match");
  refuse_if(has_percent_escape(text), "has a percent escape: write the character itself");
  refuse_if(text.ends_with(' ') || std::ranges::any_of(text, [](unsigned char code) { return code < 0x20; }),
            "ends in a space or has a control character");
  return text;
}

http::handler read_operations(const setting& page, reading& context) {
  const std::string& name = page.choice({"metrics", "live", "ready", "tasks"});
  if (name == "live") return context.loaded.health.live();
  if (name == "ready") return context.loaded.health.ready();
  if (name == "tasks") return context.kept.tasks.page();
  context.shows_metrics = true;
  return context.kept.metrics.page();
}

http::handler read_action(const setting& action, const setting& path, const std::string& scope, reading& context) {
  if (action.key() == "redirect") return read_redirect(action, context);
  if (action.key() == "respond") return read_respond(action);
  if (action.key() == "proxy") return read_proxy(action, scope, context);
  if (action.key() == "websocket") return read_websocket(action, scope, context);
  if (action.key() == "operations") return read_operations(action, context);
  if (!path.text().ends_with('/')) {
    path.refuse(in_quotes(path.text()) + " does not end in a slash, as the path of a folder must");
  }
  return read_files(action);
}

void add_route(http::router& app, std::string_view path, const http::handler& target,
               const http::route_options& limits = {}) {
  path.ends_with('/') ? app.mount(path, target, limits) : app.any(path, target, limits);
}

}  // namespace

http::router read_routes(const setting& list, const std::optional<setting>& shared_middleware, reading& context) {
  http::router app;
  route_survey survey(context, shared_middleware && shared_middleware->find("trust_proxies"));
  const bool all_have_request_ids = context.has_request_ids;
  for (const setting& route : list.items()) {
    route.allow_only({"path", "respond", "files", "proxy", "websocket", "operations", "redirect", "middleware",
                      "max_body", "hosts", "listeners"});
    const setting path = route.require("path");
    const std::string& text = read_path(path);
    const route_reach reach = survey.add(route, text);
    const std::optional<setting> middleware = route.find("middleware");
    context.has_request_ids = all_have_request_ids || (middleware && middleware->find("request_ids"));

    http::handler target =
        read_action(route.only_one_of({"respond", "files", "proxy", "websocket", "operations", "redirect"}), path,
                    reach.scope(), context);
    if (middleware || is_refusal(route)) {
      if (middleware && shared_middleware) refuse_two_schemes(*shared_middleware, *middleware);
      http::router guarded;
      if (middleware) add_middleware(guarded, *middleware, reach.scope(), context);
      // A refusal blocks a part of a proxy or folder, and only a router with middleware is guarded against spellings.
      if (is_refusal(route))
        guarded.use([](http::request req, const http::next& next) { return next(std::move(req)); });
      // A mount has dropped its prefix by then.
      add_route(guarded, text.ends_with('/') ? "/" : text, target);
      target = static_cast<const http::handler&>(guarded);
    }
    http::route_options limits{.hosts = reach.hosts, .listeners = reach.listeners};
    if (const auto limit = route.find("max_body")) limits.max_body = limit->size(largest_body);
    add_route(app, text, target, limits);
    if (reach.hosts.empty() && reach.listeners.empty()) context.route_places.emplace(text, route.place());
  }
  context.has_request_ids = all_have_request_ids;
  survey.refuse_unreachable();
  if (context.only_checks) survey.warn();
  return app;
}

}  // namespace xf::conf::detail
