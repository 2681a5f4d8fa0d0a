#include "http/src/content/stored_cookie.hpp"

#include <libpsl.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "http/src/content/cookie_rules.hpp"
#include "http/src/message/loose_date.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::detail {
namespace {

using std::chrono::seconds;

constexpr seconds longest_life = std::chrono::days(400);

const psl_ctx_t* public_suffixes() {
  // Some builds of the library have no list of their own, and read the system's.
  static const std::unique_ptr<psl_ctx_t, decltype(&psl_free)> loaded(
      psl_builtin() != nullptr ? nullptr : psl_latest(nullptr), psl_free);
  return loaded != nullptr ? loaded.get() : psl_builtin();
}

// The list knows names without the root's dot, and would take "co.uk." for a name that someone has registered.
std::string without_root(std::string_view name) { return std::string(name.substr(0, name.find_last_not_of('.') + 1)); }

bool is_within(std::string_view host, std::string_view domain) noexcept {
  return host.ends_with(domain) && (host.size() == domain.size() || host[host.size() - domain.size() - 1] == '.');
}

bool is_below(std::string_view path, std::string_view top) noexcept {
  return path.starts_with(top) && (path.size() == top.size() || top.ends_with('/') || path[top.size()] == '/');
}

std::optional<seconds> max_age_in(std::string_view text) noexcept {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  return seconds(negative ? 0 : parse_decimal(text).value_or(largest_length));
}

void read_attributes(std::string_view attributes, stored_cookie& cookie) {
  std::optional<seconds> max_age;
  std::optional<std::int64_t> expires;
  while (!attributes.empty()) {
    std::string_view value = take_until(attributes, ';');
    const std::string_view name = trim(take_until(value, '='));
    value = trim(value);
    if (value.size() > largest_cookie_attribute) continue;
    if (equals_ignoring_case(name, "secure")) cookie.secure = true;
    if (equals_ignoring_case(name, "httponly")) cookie.http_only = true;
    if (equals_ignoring_case(name, "path")) cookie.path = value.starts_with('/') ? value : "";
    if (equals_ignoring_case(name, "max-age") && max_age_in(value)) max_age = max_age_in(value);
    if (equals_ignoring_case(name, "expires") && parse_date(value)) expires = parse_date(value);
    if (equals_ignoring_case(name, "domain") && !value.empty()) {
      cookie.domain = value.substr(value.starts_with('.') ? 1 : 0);
      std::ranges::transform(cookie.domain, cookie.domain.begin(), to_lower);
    }
  }
  if (!max_age && !expires) return;
  const std::int64_t now = stored_cookie::unix_now();
  cookie.live_until(max_age ? now + std::min(*max_age, longest_life).count() : *expires, now);
}

}  // namespace

std::optional<stored_cookie> stored_cookie::parse(std::string_view set_cookie, const url& source) {
  if (span_of<char_class::text>(set_cookie) != set_cookie.size()) return std::nullopt;
  std::string_view pair = take_until(set_cookie, ';');
  if (pair.find('=') == std::string_view::npos) return std::nullopt;
  stored_cookie cookie;
  cookie.name = trim(take_until(pair, '='));
  cookie.value = trim(pair);
  read_attributes(set_cookie, cookie);
  if (!cookie.settle(source)) return std::nullopt;
  return cookie;
}

bool stored_cookie::settle(const url& source) {
  if (name.empty() || name.size() + value.size() > largest_cookie) return false;
  if (!unmet_prefix(name, secure, path, domain).empty()) return false;

  if (path.empty()) {
    const std::size_t last_slash = source.path().rfind('/');
    path = last_slash == 0 || last_slash == std::string_view::npos ? "/" : source.path().substr(0, last_slash);
    if (path.size() > largest_cookie_attribute) return false;
  }
  // A domain that is wider than the site would be a public suffix, such as "co.uk".
  const bool is_wide = !domain.empty() && !source.host_is_address() && is_within(source.host(), domain) &&
                       is_within(domain, site_of(source)) &&
                       psl_is_public_suffix(public_suffixes(), without_root(domain).c_str()) == 0;
  if (!is_wide && !domain.empty() && domain != source.host()) return false;
  host_only = !is_wide;
  if (host_only) domain = source.host();
  return true;
}

void stored_cookie::live_until(std::int64_t moment, std::int64_t now) noexcept {
  unix_expiry = std::clamp<std::int64_t>(moment, now, now + longest_life.count());
  expiry = clock::after(seconds(unix_expiry - now));
}

std::int64_t stored_cookie::unix_now() noexcept {
  return std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

bool stored_cookie::belongs_to(const url& where) const noexcept {
  return (host_only ? where.host() == domain : is_within(where.host(), domain)) && is_below(where.path(), path);
}

bool stored_cookie::shadows(const stored_cookie& other) const noexcept {
  return name == other.name && (is_within(domain, other.domain) || is_within(other.domain, domain)) &&
         is_below(path, other.path);
}

std::string site_of(const url& where) {
  const std::string host = without_root(where.host());
  const char* const registered =
      where.host_is_address() ? nullptr : psl_registrable_domain(public_suffixes(), host.c_str());
  return std::string(registered != nullptr ? registered : host.c_str()).append(where.host().substr(host.size()));
}

}  // namespace xf::http::detail
