#include "http/src/handlers/proxy/sub_path.hpp"

#include <algorithm>

#include <xfuture/http/origin.hpp>

#include "http/internal/access.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

bool begins_with_word(std::string_view text, std::string_view word) noexcept {
  return equals_ignoring_case(text.substr(0, word.size()), word);
}

/// What follows `folder` in `path`, if that is the folder itself or lies below it.
std::optional<std::string_view> rest_below(std::string_view folder, std::string_view path) noexcept {
  if (!path.starts_with(folder)) return std::nullopt;
  path.remove_prefix(folder.size());
  if (!path.empty() && path.find_first_of("/?#") != 0) return std::nullopt;
  return path;
}

struct named_site {
  named_site(std::string_view authority, std::uint64_t usual_port) noexcept : host(authority), port(usual_port) {
    const std::size_t colon = authority.rfind(':');
    if (colon == std::string_view::npos || authority.ends_with(']')) return;
    host = authority.substr(0, colon);
    port = parse_decimal(authority.substr(colon + 1)).value_or(0);
  }
  bool has_host(std::string_view other) const noexcept { return equals_ignoring_case(host, other); }

  std::string_view host;
  std::uint64_t port;
};

/// Between the upstream's paths and the client's, for one request.
class path_mapping {
 public:
  path_mapping(const request& incoming, const upstream& source, const proxy_options& options)
      : source_(source), base_(source.target->base.path()), asked_(incoming.host()), front_(origin_of(incoming)) {
    if (base_.ends_with('/')) base_.remove_suffix(1);
    const request_data& data = access::data_of(incoming);
    // A mount's parameter is the client's text, and must not end the attribute or the URL that it goes into.
    for (const char each : data.raw_path.substr(0, options.strip_prefix ? data.raw_mounted : 0)) {
      each == ';' ? mount_.append("%3B") : each == '\\' ? mount_.append("%5C") : mount_.append(1, each);
    }
  }

  std::string location(std::string_view given) const {
    std::string_view path = given;
    std::string_view kept_origin;
    const bool is_secure = begins_with_word(given, "https://");
    if (is_secure || begins_with_word(given, "http://") || given.starts_with("//")) {
      const std::size_t start = given.find("//") + 2;
      const std::size_t end = std::min(given.find_first_of("/?#", start), given.size());
      const std::uint64_t usual_port = is_secure || (start == 2 && front_.secure) ? 443 : 80;
      const named_site named(given.substr(start, end - start), usual_port);
      path = given.substr(end);
      // The app may mean the scheme of such a URL, as in a redirect to HTTPS.
      if (is_front(named, usual_port)) {
        kept_origin = given.substr(0, end);
      } else if (!is_upstream(named)) {
        return std::string(given);
      }
    } else if (!given.starts_with('/')) {
      return std::string(given);
    }
    const std::optional<std::string_view> rest = rest_below(base_, path);
    if (!rest) return std::string(given);
    std::string mapped = mount_;
    if (!rest->starts_with('/') && (base_.empty() || mount_.empty())) mapped += '/';
    mapped += *rest;
    // A browser would read what follows as the name of another site.
    if (kept_origin.empty() && mapped.find_first_of("/\\\t", 1) == 1) mapped.insert(0, "/.");
    return mapped.insert(0, kept_origin);
  }

  /// As in "5; url=/login".
  std::string refresh(std::string_view given) const {
    std::string_view link = given;
    link.remove_prefix(std::min(link.find_first_not_of("0123456789.;, \t"), link.size()));
    if (begins_with_word(link, "url=")) link.remove_prefix(4);
    if (link.starts_with('"') || link.starts_with('\'')) link = link.substr(1, link.find(link.front(), 1) - 1);
    const auto start = static_cast<std::size_t>(link.data() - given.data());
    return std::string(given).replace(start, link.size(), location(link));
  }

  std::string cookie(std::string_view given) const {
    // A browser refuses such a cookie with any other path.
    if (begins_with_word(given, "__Host-")) return std::string(given);
    std::string rewritten(take_until(given, ';'));
    while (!given.empty()) {
      const std::string_view attribute = take_until(given, ';');
      std::string_view value = attribute;
      const bool is_path = equals_ignoring_case(trim(take_until(value, '=')), "path") && trim(value).starts_with('/');
      is_path ? rewritten.append("; Path=").append(cookie_path(trim(value))) : rewritten.append(";").append(attribute);
    }
    return rewritten;
  }

 private:
  bool is_front(const named_site& named, std::uint64_t usual_port) const noexcept {
    const auto is = [&](const named_site& other) { return named.has_host(other.host) && named.port == other.port; };
    return is({asked_, usual_port}) || is({front_.host, usual_port});
  }

  // Many servers join the name that they were asked for to the port that they listen on.
  bool is_upstream(const named_site& named) const {
    const url& own = source_.target->base;
    const auto is_named = [&](const net::address& each) { return named.has_host(named_site(each.text(), 0).host); };
    return named.port == own.port() &&
           (named.has_host(named_site(own.authority(), 0).host) || named.has_host(named_site(asked_, 0).host) ||
            std::ranges::any_of(source_.addresses, is_named));
  }

  std::string cookie_path(std::string_view given) const {
    const std::string_view folder = given.substr(0, given.size() - (given.ends_with('/') ? 1 : 0));
    // A cookie for all of the app is for the mount with no final slash, or "/app" itself would not get it.
    if (rest_below(folder, base_)) return mount_.empty() ? "/" : mount_;
    const std::optional<std::string_view> rest = rest_below(base_, given);
    return rest ? mount_ + std::string(*rest) : std::string(given);
  }

  const upstream& source_;
  std::string_view base_;
  std::string_view asked_;
  origin front_;
  std::string mount_;
};

}  // namespace

bool lacks_slash(const request& incoming, const upstream& source, const proxy_options& options) {
  if (!options.rewrite_location || !options.strip_prefix || source.target->base.path().size() > 1) return false;
  const request_data& data = access::data_of(incoming);
  return (data.method == "GET" || data.method == "HEAD") && data.raw_mounted != 0 &&
         data.raw_mounted == data.raw_path.size() && !data.raw_path.ends_with('/') &&
         incoming.upgrade_protocol().empty();
}

void rewrite_paths(headers& fields, const request& incoming, const upstream& source, const proxy_options& options) {
  const auto is_link = [&](std::string_view name) {
    return options.rewrite_location &&
           (equals_ignoring_case(name, "location") || equals_ignoring_case(name, "refresh") ||
            equals_ignoring_case(name, "content-location"));
  };
  const auto is_cookie = [&](std::string_view name) {
    return options.rewrite_cookie_path && equals_ignoring_case(name, "set-cookie");
  };
  if (std::ranges::none_of(fields, [&](field each) { return is_link(each.name) || is_cookie(each.name); })) return;

  const path_mapping mapping(incoming, source, options);
  headers rewritten;
  for (const auto [name, value] : fields) {
    if (is_cookie(name)) {
      rewritten.add(name, mapping.cookie(value));
    } else if (is_link(name)) {
      rewritten.add(name, equals_ignoring_case(name, "refresh") ? mapping.refresh(value) : mapping.location(value));
    } else {
      rewritten.add(name, value);
    }
  }
  fields = std::move(rewritten);
}

}  // namespace xf::http::detail
