#include "http/src/handlers/proxy/forwarding.hpp"

#include <algorithm>
#include <string>

#include <xfuture/http/origin.hpp>

#include "http/internal/access.hpp"
#include "http/internal/interim.hpp"
#include "http/internal/status_error.hpp"
#include "http/internal/websocket_key.hpp"
#include "http/src/handlers/middleware/own_fields.hpp"
#include "http/src/handlers/router/path_check.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"
#include "http/src/message/pairs.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_hops = 32;
// What the proxy usually adds to a head.
constexpr std::size_t size_of_via = 20;
constexpr std::size_t size_of_forwarded_fields = 160;

bool less_ignoring_case(std::string_view left, std::string_view right) noexcept {
  return std::ranges::lexicographical_compare(left, right, {}, to_lower, to_lower);
}

/// Tells which fields of one message concern only the connection that it came over. It borrows the fields.
class hop_fields {
 public:
  explicit hop_fields(const headers& fields) {
    if (!headers_access::has_any(fields, known::connection)) return;
    for (const field each : fields) {
      for (std::string_view list = is_word(each.name, "connection") ? each.value : ""; !list.empty();) {
        const std::string_view name = trim(take_until(list, ','));
        if (!equals_ignoring_case(name, "keep-alive")) named_.push_back(name);
      }
    }
    std::ranges::sort(named_, less_ignoring_case);
  }

  bool contains(std::string_view name) const noexcept {
    return is_word(name, "connection") || is_word(name, "keep-alive") || is_word(name, "transfer-encoding") ||
           is_word(name, "upgrade") || is_word(name, "proxy-connection") || is_word(name, "proxy-authorization") ||
           is_word(name, "proxy-authenticate") || equals_ignoring_case(name, "te") ||
           std::ranges::binary_search(named_, name, less_ignoring_case);
  }

 private:
  std::vector<std::string_view> named_;
};

/// Copies the fields that are meant for the far end, and whose names `keeps` accepts, with room for `more` bytes.
template <class Keeps>
headers end_to_end_fields(const headers& from, const hop_fields& dropped, std::size_t more, Keeps keeps) {
  std::string_view rest = headers_access::wire(from);
  xf::detail::byte_buffer room;
  if (more != 0) room.prepare(rest.size() + more);
  headers kept;
  headers_access::adopt(kept, std::move(room), known::none);
  while (!rest.empty()) {
    const std::string_view line = take_line(rest);
    const std::string_view name = name_of(line);
    if (!dropped.contains(name) && keeps(name, line)) headers_access::append(kept, {line, classify(name)});
  }
  return kept;
}

headers end_to_end_fields(const headers& from, std::size_t more) {
  return end_to_end_fields(from, hop_fields(from), more, [](std::string_view, std::string_view) { return true; });
}

bool tells_of_the_client(std::string_view name) noexcept {
  return reads_as_starting_with(name, "x-forwarded-") || reads_as(name, "forwarded") || reads_as(name, "x-real-ip");
}

void add_via(headers& fields, std::string_view version) {
  const std::string_view line = version == "HTTP/1.0" ? "Via: 1.0 xfuture\r\n"
                                : version == "HTTP/2" ? "Via: 2 xfuture\r\n"
                                                      : "Via: 1.1 xfuture\r\n";
  headers_access::append(fields, {line});
}

std::optional<std::uint64_t> forwards_left(const request& incoming) {
  if (incoming.method() != "OPTIONS" && incoming.method() != "TRACE") return std::nullopt;
  return parse_decimal(incoming.header("max-forwards").value_or(""));
}

void add_upgrade(headers& fields, std::string_view protocol) {
  fields.add("Connection", "Upgrade");
  fields.add("Upgrade", protocol);
  // HTTP/2 has no key, and an HTTP/1.1 server insists on one.
  if (equals_ignoring_case(protocol, "websocket") && !fields.contains(websocket_key_field)) {
    fields.add(websocket_key_field, make_websocket_key());
  }
}

std::string ip_or_unknown(const net::address& peer) {
  const bool has_ip = peer.family() == net::address_family::ipv4 || peer.family() == net::address_family::ipv6;
  return has_ip ? peer.host() : "unknown";
}

bool is_trusted(const net::address& peer, const proxy_options& options) {
  return std::ranges::any_of(options.trusted_peers, [&](const auto& each) { return each.contains(peer); });
}

headers request_fields(const request& incoming, bool streams_body, const proxy_options& options) {
  const net::address peer = incoming.peer();
  const bool trusted = is_trusted(peer, options);
  const bool may_continue = streams_body && incoming.version() != "HTTP/1.0";
  const own_fields* const own = incoming.find<own_fields>();
  const auto is_own = [own](std::string_view name) { return own != nullptr && own->contains(name); };
  std::string chain;
  const auto keeps = [&](std::string_view name, std::string_view line) {
    if (is_word(name, "host") || (!may_continue && is_word(name, "expect"))) return false;
    if (is_own(name)) return true;
    if (!trusted || !is_word(name, "x-forwarded-for")) return trusted || !tells_of_the_client(name);
    const std::string_view earlier = trim(line.substr(name.size() + 1, line.size() - name.size() - 3));
    if (!earlier.empty()) chain.append(earlier).append(", ");
    return false;
  };
  headers fields = end_to_end_fields(incoming.headers(), hop_fields(incoming.headers()),
                                     size_of_via + size_of_forwarded_fields, keeps);

  const std::string_view host = incoming.host();
  if (!host.empty() && !options.rewrite_host) fields.add("Host", host);
  // What `trust_proxies` has found out stands in for the fields that were dropped.
  const origin* const traced = trusted ? nullptr : incoming.find<origin>();
  const auto offer = [&](std::string_view name, std::string_view value) {
    if (!value.empty() && !is_own(name) && !(trusted && fields.contains(name))) fields.add(name, value);
  };
  offer("X-Forwarded-For", chain.append(ip_or_unknown(traced != nullptr ? traced->client : peer)));
  offer("X-Forwarded-Proto", (traced != nullptr ? traced->secure : incoming.tls().has_value()) ? "https" : "http");
  offer("X-Forwarded-Host", traced != nullptr ? traced->host : host);
  add_via(fields, incoming.version());

  if (lists_token(incoming.headers(), "te", "trailers")) fields.add("TE", "trailers");
  if (const auto left = forwards_left(incoming)) fields.set("Max-Forwards", std::to_string(*left - 1));
  if (const std::string_view protocol = upgrade_to_forward(incoming); !protocol.empty()) add_upgrade(fields, protocol);
  return fields;
}

}  // namespace

forwarded_body::forwarded_body(body streamed, const headers& head, bool from_untrusted_client)
    : wrapping_source(std::move(streamed)), from_untrusted_client_(from_untrusted_client) {
  if (!headers_access::has_any(head, known::connection)) return;
  for (const std::string_view names : head.get_all("connection")) connection_fields_.add("Connection", names);
}

// Some servers merge trailers into the head.
headers forwarded_body::trailers() const {
  return end_to_end_fields(
      wrapping_source::trailers(), hop_fields(connection_fields_), 0,
      [&](std::string_view name, std::string_view) { return !from_untrusted_client_ || !tells_of_the_client(name); });
}

// Through a tunnel of cleartext HTTP/2, a client could send requests that the proxy and its routes never see.
std::string_view upgrade_to_forward(const request& incoming) {
  const std::string_view protocol = incoming.upgrade_protocol();
  const std::string_view name = protocol.substr(0, protocol.find('/'));
  for (const std::string_view carries_http : {"h2c", "h2", "http", "tls"}) {
    if (equals_ignoring_case(name, carries_http)) return {};
  }
  return protocol;
}

std::optional<response> answer_without_upstream(const request& incoming, const proxy_options& options) {
  if (incoming.method() == "CONNECT" && access::data_of(incoming).protocol.empty()) {
    return plain_answer(501, "this is not a forward proxy");
  }
  if (forwards_left(incoming) == 0U) return incoming.method() == "OPTIONS" ? response(204) : plain_answer(501);
  if (std::optional<response> refusal = refusal_of_path(incoming)) return refusal;
  // The mounts' own parameters go on too, then.
  if (const request_data& data = access::data_of(incoming);
      !options.strip_prefix && data.raw_mounted != 0 && climbs_out(data.route.view(), data.raw_path)) {
    return plain_answer(400, "the path is ambiguous: it could also be read as one outside its mount");
  }
  std::size_t hops = 0;
  for (std::string_view rest = headers_access::wire(incoming.headers()); !rest.empty();) {
    if (equals_ignoring_case(take_line(rest).substr(0, 4), "via:")) ++hops;
  }
  if (hops >= most_hops) return plain_answer(508, "the request has passed too many proxies");
  return std::nullopt;
}

body forwarded_content(request& incoming, const proxy_options& options) {
  body content = std::move(incoming.body());
  if (content.in_memory()) return content;
  return access::adopt(
      new forwarded_body(std::move(content), incoming.headers(), !is_trusted(incoming.peer(), options)));
}

request forwarded_request(const request& incoming, body content, const proxy_options& options) {
  const request_data& data = access::data_of(incoming);
  const std::string_view path = data.raw_path.substr(options.strip_prefix ? data.raw_mounted : 0);
  xf::detail::byte_buffer target;
  target.append(path.empty() ? "/" : path);
  target.append(data.target.substr(std::min(data.target.find('?'), data.target.size())));
  headers fields = request_fields(incoming, !content.in_memory(), options);
  request outgoing(data.protocol.empty() ? data.method : "GET", target.view(), std::move(fields), std::move(content));
  access::data_of(outgoing).account = data.account;
  return outgoing;
}

// The server sends a 100 by itself once the body is asked for, and a 101 is the answer.
void pass_interim_on(const request& incoming, std::string_view status_line, const headers& fields) {
  take_until(status_line, ' ');
  const auto status = static_cast<int>(parse_decimal(take_until(status_line, ' ')).value_or(0));
  if (status < 102 || status >= 200) return;
  send_interim(incoming, status, end_to_end_fields(fields, 0));
}

headers forwarded_fields(const response& answer) {
  headers fields = end_to_end_fields(answer.headers(), size_of_via);
  add_via(fields, answer.version());
  return fields;
}

}  // namespace xf::http::detail
