#include <xfuture/http/origin.hpp>

#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/field_lines.hpp"
#include "http/src/message/target.hpp"
#include "net/internal/address_text.hpp"
#include "net/internal/stream_core.hpp"
#include "parts.hpp"
#include "recycled_slot.hpp"

namespace xf::http {
namespace {

constexpr std::size_t most_hops = 32;
constexpr std::size_t longest_recycled_host = 260;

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

/// The items of all fields of one name, from the right, so that the nearest proxy's comes first.
class items_from_the_right {
 public:
  items_from_the_right(const headers& fields, std::string_view lower_name) noexcept
      : lines_(detail::headers_access::wire(fields)), name_(lower_name) {}

  /// Empty when there are no more.
  std::string_view take() noexcept {
    for (;;) {
      while (!list_.empty()) {
        if (const std::string_view item = take_last(list_, ','); !item.empty()) return item;
      }
      if (lines_.empty()) return {};
      const std::string_view line = lines_.substr(lines_.rfind('\n', lines_.size() - 2) + 1);
      lines_.remove_suffix(line.size());
      if (detail::is_line_of(line, name_)) list_ = detail::value_of(line, name_.size());
    }
  }

 private:
  std::string_view lines_;  // those before the field that `list_` is of
  std::string_view name_;
  std::string_view list_;
};

hop forwarded_hop(std::string_view pairs) noexcept {
  hop found;
  while (!pairs.empty()) {
    std::string_view value = take_last(pairs, ';');
    const std::string_view name = detail::take_until(value, '=');
    if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"')) value = value.substr(1, value.size() - 2);
    if (detail::equals_ignoring_case(name, "for")) found.client = value;
    if (detail::equals_ignoring_case(name, "proto")) found.scheme = value;
    if (detail::equals_ignoring_case(name, "host")) found.host = value;
  }
  return found;
}

// Proxies write "1.2.3.4", "1.2.3.4:5", "::1", "[::1]" and "[::1]:5", and words such as "unknown".
std::optional<net::address> hop_address(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789abcdefABCDEF.:[]") != std::string_view::npos)
    return std::nullopt;
  const bool is_bare_ipv6 = !text.starts_with('[') && std::ranges::count(text, ':') > 1;
  std::uint16_t port = 0;
  if (!is_bare_ipv6 && !text.ends_with(']') && text.find(':') != std::string_view::npos) {
    const auto given = net::detail::whole_number<std::uint16_t>(text.substr(text.rfind(':') + 1));
    if (!given) return std::nullopt;
    port = *given;
    text = text.substr(0, text.rfind(':'));
  }
  const std::optional<net::address> ip = net::detail::parse_ip(text);
  return ip ? std::optional(ip->with_port(port)) : std::nullopt;
}

class trust_filter final : public detail::filter {
 public:
  explicit trust_filter(trust_proxies_options options) noexcept : options_(std::move(options)) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& /*steps*/) override {
    if (incoming.find<origin>() == nullptr) trace_back(incoming);
    return std::nullopt;
  }

 private:
  bool trusts(const net::address& peer) const noexcept {
    return std::ranges::any_of(options_.trusted_peers, [&](const auto& range) { return range.contains(peer); });
  }

  void trace_back(request& incoming) const {
    net::address client = incoming.peer();
    bool secure = detail::is_secure(incoming);
    std::string_view host = incoming.host();

    const headers& fields = std::as_const(incoming).headers();
    const bool is_standard = options_.fields == forwarding_fields::forwarded;
    items_from_the_right clients(fields, is_standard ? "forwarded" : "x-forwarded-for");
    items_from_the_right schemes(fields, "x-forwarded-proto");
    items_from_the_right hosts(fields, "x-forwarded-host");
    for (std::size_t count = 0; count < most_hops && trusts(client); ++count) {
      const hop each = is_standard ? forwarded_hop(clients.take()) : hop{clients.take(), schemes.take(), hosts.take()};
      if (!each.scheme.empty()) secure = detail::list_contains("https,wss", each.scheme);
      if (!each.host.empty() && detail::is_authority(each.host)) host = each.host;
      const std::optional<net::address> earlier = hop_address(each.client);
      if (!earlier) break;
      client = *earlier;
    }

    // A client chooses the host's length, and a long one must not stay in memory after its request.
    if (host.size() > longest_recycled_host) {
      incoming.set(origin{std::move(client), secure, std::string(host)});
      return;
    }
    origin& found = detail::recycled_slot<origin>::set_in(incoming);
    found.client = std::move(client);
    found.secure = secure;
    found.host = host;
  }

  trust_proxies_options options_;
};

}  // namespace

const net::address& detail::client_of(const request& incoming) {
  static const net::address none;
  if (const origin* found = incoming.find<origin>()) return found->client;
  const net::stream& connection = access::data_of(incoming).connection;
  return connection.valid() ? net::detail::core_of(connection).peer() : none;
}

bool detail::is_secure(const request& incoming) {
  const origin* const found = incoming.find<origin>();
  return found != nullptr ? found->secure : incoming.tls().has_value();
}

origin origin_of(const request& incoming) {
  if (const origin* found = incoming.find<origin>()) return *found;
  return {incoming.peer(), incoming.tls().has_value(), std::string(incoming.host())};
}

middleware trust_proxies(trust_proxies_options options) {
  detail::require_option(!options.trusted_peers.empty(), "trust_proxies", "trusted_peers is empty");
  return detail::make_filter<trust_filter>(std::move(options));
}

}  // namespace xf::http
