#include <xfuture/http/origin.hpp>

#include "http/src/message/ascii.hpp"
#include "http/src/message/target.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

constexpr std::size_t most_hops = 32;

/// What one proxy says of the request that it got.
struct hop {
  std::string_view client;
  std::string_view scheme;
  std::string_view host;
};

// Reading from the right keeps what a client wrote from swallowing what the proxies added. Quotes count because a proxy
// puts the client's `Host` in them, which may hold commas, semicolons and equals signs.
std::string_view take_last(std::string_view& list, char separator) noexcept {
  std::size_t start = list.size();
  for (bool is_quoted = false; start != 0 && (is_quoted || list[start - 1] != separator); --start) {
    if (list[start - 1] != '"') continue;
    const std::string_view before = list.substr(0, start - 1);
    const std::size_t backslashes = before.size() - (before.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 0) is_quoted = !is_quoted;
  }
  const std::string_view last = list.substr(start);
  list = list.substr(0, start == 0 ? 0 : start - 1);
  return detail::trim(last);
}

// The nearest proxy's item comes first.
std::vector<std::string_view> items_from_the_right(const headers& fields, std::string_view name) {
  std::vector<std::string_view> items;
  for (std::vector<std::string_view> lists = fields.get_all(name); !lists.empty() && items.size() < most_hops;) {
    if (const std::string_view item = take_last(lists.back(), ','); !item.empty()) items.push_back(item);
    if (lists.back().empty()) lists.pop_back();
  }
  return items;
}

std::vector<hop> x_forwarded_hops(const headers& fields) {
  std::vector<hop> hops;
  const auto fill = [&](std::string_view name, std::string_view hop::* part) {
    const std::vector<std::string_view> items = items_from_the_right(fields, name);
    hops.resize(std::max(hops.size(), items.size()));
    for (std::size_t index = 0; index < items.size(); ++index) hops[index].*part = items[index];
  };
  fill("x-forwarded-for", &hop::client);
  fill("x-forwarded-proto", &hop::scheme);
  fill("x-forwarded-host", &hop::host);
  return hops;
}

std::vector<hop> forwarded_hops(const headers& fields) {
  std::vector<hop> hops;
  for (std::string_view pairs : items_from_the_right(fields, "forwarded")) {
    hop& added = hops.emplace_back();
    while (!pairs.empty()) {
      std::string_view value = take_last(pairs, ';');
      const std::string_view name = detail::take_until(value, '=');
      if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
        value = value.substr(1, value.size() - 2);
      if (detail::equals_ignoring_case(name, "for")) added.client = value;
      if (detail::equals_ignoring_case(name, "proto")) added.scheme = value;
      if (detail::equals_ignoring_case(name, "host")) added.host = value;
    }
  }
  return hops;
}

// Proxies write "1.2.3.4", "1.2.3.4:5", "::1", "[::1]" and "[::1]:5", and words such as "unknown".
std::optional<net::address> hop_address(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789abcdefABCDEF.:[]") != std::string_view::npos)
    return std::nullopt;
  std::string spelled(text);
  if (!text.starts_with('[') && std::ranges::count(text, ':') > 1) spelled = '[' + spelled + ']';
  if (spelled.ends_with(']') || spelled.find(':') == std::string::npos) spelled += ":0";
  try {
    return net::address::parse(spelled);
  } catch (const exception&) {
    return std::nullopt;
  }
}

origin trace_back(const request& incoming, const trust_proxies_options& options) {
  origin found = origin_of(incoming);
  const auto is_trusted = [&] {
    return std::ranges::any_of(options.trusted_peers, [&](const auto& range) { return range.contains(found.client); });
  };
  if (!is_trusted()) return found;
  const bool is_standard = options.fields == forwarding_fields::forwarded;
  for (const hop& each : is_standard ? forwarded_hops(incoming.headers()) : x_forwarded_hops(incoming.headers())) {
    if (!each.scheme.empty()) found.secure = detail::list_contains("https,wss", each.scheme);
    if (!each.host.empty() && detail::is_authority(each.host)) found.host = each.host;
    const std::optional<net::address> client = hop_address(each.client);
    if (client) found.client = *client;
    if (!client || !is_trusted()) break;
  }
  return found;
}

}  // namespace

origin origin_of(const request& incoming) {
  if (const origin* found = incoming.find<origin>()) return *found;
  return {incoming.peer(), incoming.tls().has_value(), std::string(incoming.host())};
}

middleware trust_proxies(trust_proxies_options options) {
  detail::require_option(!options.trusted_peers.empty(), "trust_proxies", "trusted_peers is empty");
  return [trust = std::move(options)](request incoming, next rest) {
    if (incoming.find<origin>() == nullptr) incoming.set(trace_back(incoming, trust));
    return rest(std::move(incoming));
  };
}

}  // namespace xf::http
