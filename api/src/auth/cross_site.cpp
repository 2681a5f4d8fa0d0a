#include "api/src/auth/cross_site.hpp"

#include <xfuture/http/origin.hpp>

#include "api/src/auth/parts.hpp"

namespace xf::api::detail {
namespace {

std::string as_browsers_write(std::string_view origin) {
  std::string text = in_lower_case(origin);
  const bool has_usual_port =
      (text.starts_with("https:") && text.ends_with(":443")) || (text.starts_with("http:") && text.ends_with(":80"));
  if (has_usual_port) text.erase(text.rfind(':'));
  return text;
}

bool is_origin(std::string_view text) noexcept {
  const std::size_t mark = text.find("://");
  return mark != std::string_view::npos && mark != 0 && mark + 3 < text.size() &&
         text.find_first_of("/?#@* ", mark + 3) == std::string_view::npos;
}

// A WebSocket begins with a GET, and can then change anything.
bool may_change_state(const http::request& incoming) {
  const std::string_view method = incoming.method();
  return (method != "GET" && method != "HEAD" && method != "OPTIONS") || !incoming.upgrade_protocol().empty();
}

// Behind a proxy that ends TLS and is not trusted to say so, a request by HTTPS looks like a plain one.
bool is_own_origin(std::string_view origin, const http::request& incoming) {
  const http::origin own = http::origin_of(incoming);
  return origin == as_browsers_write("https://" + own.host) ||
         (!own.secure && origin == as_browsers_write("http://" + own.host));
}

}  // namespace

cross_site_rule::cross_site_rule(const std::vector<std::string>& trusted_origins) {
  for (const std::string& each : trusted_origins) {
    require_argument(is_origin(each), "sessions", each + " is not an origin, such as https://app.example");
    trusted_.push_back(as_browsers_write(each));
  }
}

// A request with neither field comes from no browser, and so carries only the cookies that its sender has.
bool cross_site_rule::allows(const http::request& incoming) const {
  if (!may_change_state(incoming)) return true;
  const std::optional<std::string_view> site = incoming.header("sec-fetch-site");
  if (site == "same-origin" || site == "none") return true;
  const std::optional<std::string_view> origin = incoming.header("origin");
  if (!origin) return !site;
  return std::ranges::count(trusted_, *origin) != 0 || (!site && is_own_origin(*origin, incoming));
}

}  // namespace xf::api::detail
