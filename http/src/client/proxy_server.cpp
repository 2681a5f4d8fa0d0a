#include "http/src/client/proxy_server.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "http/src/message/ascii.hpp"
#include "http/src/message/escape.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t longest_socks_credential = 255;

struct proxy_scheme {
  std::string_view name;
  proxy_protocol protocol;
  bool resolves_names;
};

constexpr std::array<proxy_scheme, 7> proxy_schemes = {{{"http", proxy_protocol::http, true},
                                                        {"https", proxy_protocol::http, true},
                                                        {"socks", proxy_protocol::socks4, false},
                                                        {"socks4", proxy_protocol::socks4, false},
                                                        {"socks4a", proxy_protocol::socks4, true},
                                                        {"socks5", proxy_protocol::socks5, false},
                                                        {"socks5h", proxy_protocol::socks5, true}}};

// Removes the scheme and its slashes from `text`. Without one, it is http.
const proxy_scheme& take_scheme(std::string_view& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || !text.substr(colon).starts_with(":/")) return proxy_schemes.front();
  const std::string_view name = text.substr(0, colon);
  const auto* const found = std::ranges::find_if(
      proxy_schemes, [name](const proxy_scheme& each) { return equals_ignoring_case(each.name, name); });
  if (found == proxy_schemes.end()) {
    refuse_url("the scheme \"" + std::string(name.substr(0, 32)) +
               "\" is none of http, https, socks4, socks4a, socks5 and socks5h");
  }
  text.remove_prefix(std::min(text.find_first_not_of('/', colon + 1), text.size()));
  return *found;
}

}  // namespace

proxy_server proxy_server::parse(std::string_view text) {
  text = without_outer_space(text);
  const proxy_scheme& scheme = take_scheme(text);
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  const std::string_view path = text.substr(authority.size());
  const bool speaks_socks = scheme.protocol != proxy_protocol::http;

  proxy_server made{.protocol = scheme.protocol, .resolves_names = scheme.resolves_names};
  std::string written = scheme.name == "https" ? "https://" : "http://";
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::tie(made.user, made.password) = split_userinfo(authority.substr(0, at));
    // No browser reads this URL, so a backslash may stand in it, as in a Windows account.
    written += percent_encode(made.user) + ':' + percent_encode(made.password) + '@';
    authority.remove_prefix(at + 1);
  }
  if (speaks_socks && equals_ignoring_case(authority, "localhost") && path.size() > 1 && path.front() == '/') {
    made.socket_path = path;
  } else if (path.find('@') != std::string_view::npos) {
    // Or the start of the password would be taken for a port, and be shown as one.
    refuse_url("write a /, ? or # in the user or the password as %2F, %3F or %23");
  }
  if (speaks_socks && std::max(made.user.size(), made.password.size()) > longest_socks_credential) {
    refuse_url("SOCKS allows a user and a password of 255 bytes at most");
  }

  if (authority.ends_with(':')) authority.remove_suffix(1);
  const bool has_port = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0) != std::string::npos;
  made.address = url::parse(written.append(authority).append(has_port || scheme.name == "https" ? "" : ":1080"));
  return made;
}

}  // namespace xf::http::detail
