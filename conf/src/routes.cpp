#include <algorithm>
#include <array>
#include <cctype>
#include <map>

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

http::handler read_action(const setting& route) {
  route.allow_only({"path", "respond", "files", "proxy", "websocket"});
  const auto respond = route.find("respond");
  const auto files = route.find("files");
  const auto proxy = route.find("proxy");
  const auto websocket = route.find("websocket");
  if (std::ranges::count(std::array{!respond, !files, !proxy, !websocket}, false) != 1) {
    route.refuse(R"(give one of "respond", "files", "proxy" and "websocket")");
  }
  if (respond) return read_respond(*respond);
  if (proxy) return read_proxy(*proxy);
  if (websocket) return read_websocket(*websocket);
  if (const setting path = route.require("path"); !path.text().ends_with('/')) {
    path.refuse(in_quotes(path.text()) + " does not end in a slash, as the path of a folder must");
  }
  return read_files(route.require("files"));
}

}  // namespace

http::router read_routes(const setting& list) {
  http::router app;
  std::map<std::string, std::string> places_by_path;
  for (const setting& route : list.items()) {
    const http::handler action = read_action(route);
    const setting path = route.require("path");
    const std::string& text = read_path(path);
    const auto [first, is_new] = places_by_path.emplace(text, route.place());
    if (!is_new) path.refuse(in_quotes(text) + " is also the path of " + first->second);
    if (text.ends_with('/')) {
      app.mount(text, action);
    } else {
      app.any(text, action);
    }
  }
  return app;
}

}  // namespace xf::conf::detail
