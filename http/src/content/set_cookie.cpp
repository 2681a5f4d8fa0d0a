#include <xfuture/http/set_cookie.hpp>

#include <algorithm>
#include <string>

#include "http/src/content/cookie_rules.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http {
namespace {

bool is_visible_without(std::string_view text, std::string_view left_out) noexcept {
  return std::ranges::all_of(text, [&](unsigned char c) {
    return c > ' ' && c < 0x7f && left_out.find(static_cast<char>(c)) == std::string_view::npos;
  });
}

void check_cookie(std::string_view name, std::string_view value, const cookie_options& options) {
  if (!detail::is_token(name)) throw exception(error_kind::argument, "set a cookie", "its name is not a token");
  const auto require = [&](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "set the cookie " + std::string(name), fault);
  };
  require(is_visible_without(value, "\",;\\"), "its value holds a character that must be encoded first");
  require(name.size() + value.size() <= detail::largest_cookie, "its name and value are more than 4096 bytes");
  require(std::max(options.path.size(), options.domain.size()) <= detail::largest_cookie_attribute,
          "its path or domain is more than 1024 bytes");
  require(options.path.empty() || (options.path.starts_with('/') && is_visible_without(options.path, ";")),
          "its path is not an encoded path that starts with a slash");
  require(is_visible_without(options.domain, "\",;\\/:"), "its domain is not a host's name");
  require(options.secure || (options.same_site != same_site::none && !options.partitioned),
          "same_site::none and partitioned need secure");
  const std::string_view unmet = detail::unmet_prefix(name, options.secure, options.path, options.domain);
  require(unmet.empty(), unmet);
}

std::string_view name_of(same_site rule) noexcept {
  switch (rule) {
    case same_site::strict: return "Strict";
    case same_site::none: return "None";
    default: return "Lax";
  }
}

}  // namespace

void set_cookie(response& answer, std::string_view name, std::string_view value, const cookie_options& options) {
  check_cookie(name, value, options);
  std::string line(name);
  line.append("=").append(value);
  if (!options.path.empty()) line.append("; Path=").append(options.path);
  if (!options.domain.empty()) line.append("; Domain=").append(options.domain);
  if (options.max_age) line += "; Max-Age=" + std::to_string(std::max(*options.max_age, {}).count());
  if (options.secure) line += "; Secure";
  if (options.http_only) line += "; HttpOnly";
  line.append("; SameSite=").append(name_of(options.same_site));
  if (options.partitioned) line += "; Partitioned";
  answer.headers().add("Set-Cookie", line);
}

void clear_cookie(response& answer, std::string_view name, cookie_options options) {
  options.max_age = std::chrono::seconds(0);
  set_cookie(answer, name, "", options);
}

}  // namespace xf::http
