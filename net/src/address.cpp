#include <xfuture/net/address.hpp>

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>

#include "net/internal/address_text.hpp"
#include "net/internal/native_address.hpp"

namespace xf::net {
namespace {

constexpr std::string_view unix_prefix = "unix:";
constexpr std::size_t longest_path = sizeof(sockaddr_un::sun_path) - 1;

[[noreturn]] void refuse(std::string_view text, std::string_view reason) {
  throw exception(error_kind::argument, "address \"" + std::string(text) + '"', reason);
}

void refuse_nul(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) refuse(text.substr(0, text.find('\0')), "it holds a NUL");
}

}  // namespace

struct detail::socket_path {
  const std::string text;
  xf::detail::use_count users;
};

void detail::retain(socket_path& path) noexcept { path.users.add(); }

void detail::release(socket_path& path) noexcept {
  if (path.users.drop()) delete &path;
}

address address::of_path(std::string_view path) {
  address made;
  made.host_.path = new detail::socket_path{std::string(path)};
  made.family_ = address_family::unix_socket;
  return made;
}

std::string_view address::path() const noexcept { return has_path() ? host_.path->text : std::string_view(); }

const std::array<std::uint8_t, 16>& address::ip() const noexcept {
  static constexpr std::array<std::uint8_t, 16> none{};
  return has_path() ? none : host_.ip;
}

address address::parse(std::string_view text) {
  refuse_nul(text);
  address parsed;
  if (text.starts_with(unix_prefix)) {
    parsed = of_path(text.substr(unix_prefix.size()));
    if (parsed.path().empty()) refuse(text, "the path is empty");
    if (parsed.path().size() > longest_path) {
      refuse(text, "a socket's path may have " + std::to_string(longest_path) + " bytes at most");
    }
    return parsed;
  }

  const detail::host_and_port parts = detail::split_host_and_port(text);
  parsed.port_ = parts.port;
  std::string host(parts.host);
  if (host.starts_with('[') && host.ends_with(']')) {
    parsed.family_ = address_family::ipv6;
    host = host.substr(1, host.size() - 2);
    if (const std::size_t percent = host.find('%'); percent != std::string::npos) {
      const std::string zone = host.substr(percent + 1);
      parsed.scope_ = detail::whole_number<std::uint32_t>(zone).value_or(::if_nametoindex(zone.c_str()));
      if (parsed.scope_ == 0) refuse(text, "there is no interface " + zone);
      host.resize(percent);
    }
    if (::inet_pton(AF_INET6, host.c_str(), parsed.host_.ip.data()) != 1) refuse(text, "the IPv6 address is malformed");
    return detail::native_address(parsed).to_address();  // as a peer's is, so that ::ffff:1.2.3.4 is 1.2.3.4
  }

  parsed.family_ = address_family::ipv4;
  if (::inet_pton(AF_INET, host == "localhost" ? "127.0.0.1" : host.c_str(), parsed.host_.ip.data()) != 1) {
    refuse(text, "the host is neither an IP address nor localhost");
  }
  return parsed;
}

std::string address::host() const {
  if (family_ == address_family::none || family_ == address_family::unix_socket) return std::string(path());
  detail::ip_room room;
  std::string text(detail::ip_text(*this, room));
  if (scope_ != 0) text.append("%").append(std::to_string(scope_));
  return text;
}

address address::with_port(std::uint16_t port) const noexcept {
  address changed = *this;
  if (family_ == address_family::ipv4 || family_ == address_family::ipv6) changed.port_ = port;
  return changed;
}

std::string address::text() const {
  switch (family_) {
    case address_family::ipv4: return host() + ':' + std::to_string(port_);
    case address_family::ipv6: return '[' + host() + "]:" + std::to_string(port_);
    case address_family::unix_socket: return std::string(unix_prefix) + host();
    case address_family::none: break;
  }
  return "memory";
}

namespace detail {

host_and_port split_host_and_port(std::string_view text) {
  refuse_nul(text);
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) refuse(text, "it has no port, as in 127.0.0.1:8080");
  if (text.find("://") != std::string_view::npos) refuse(text, "it is a URL: write only HOST:PORT");
  const auto port = whole_number<std::uint16_t>(text.substr(colon + 1));
  if (!port) refuse(text, "the port is not a number from 0 to 65535");

  const std::string_view host = text.substr(0, colon);
  if (host.empty()) refuse(text, "it has no host: 127.0.0.1 is this machine alone, and 0.0.0.0 every interface");
  if (host.find(':') != std::string_view::npos && !(host.starts_with('[') && host.ends_with(']'))) {
    refuse(text, "an IPv6 address needs brackets, as in [::1]:8080");
  }
  return {host, *port};
}

// Not inet_ntop, whose sprintf is too slow for each request. The form is that of RFC 5952.
std::string_view ip_text(const address& from, ip_room& room) noexcept {
  const std::array<std::uint8_t, 16>& ip = native_address::ip_of(from);
  char* at = room.data();
  if (from.family() == address_family::ipv4) {
    for (std::size_t index = 0; index < 4; ++index) {
      if (index != 0) *at++ = '.';
      at = std::to_chars(at, at + 3, ip[index]).ptr;
    }
  } else if (from.family() == address_family::ipv6) {
    const auto group = [&](std::size_t index) { return (unsigned{ip[2 * index]} << 8) | ip[(2 * index) + 1]; };
    std::size_t gap_start = 8;
    std::size_t gap_size = 1;
    for (std::size_t index = 0, zeros = 0; index < 8; ++index) {
      zeros = group(index) == 0 ? zeros + 1 : 0;
      if (zeros <= gap_size) continue;
      gap_start = index + 1 - zeros;
      gap_size = zeros;
    }
    for (std::size_t index = 0; index < 8; ++index) {
      if (index == gap_start) {
        at = std::copy_n("::", 2, at);
        index += gap_size - 1;
        continue;
      }
      if (index != 0 && index != gap_start + gap_size) *at++ = ':';
      at = std::to_chars(at, at + 4, group(index), 16).ptr;
    }
  }
  return {room.data(), at};
}

std::optional<address> parse_ip(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool is_ipv6 = text.find(':') != std::string_view::npos;
  if (is_ipv6 && text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (is_ipv6 && text.find('%') != std::string_view::npos) {
    try {
      return address::parse('[' + std::string(text) + "]:0");
    } catch (const exception&) {
      return std::nullopt;
    }
  }
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.copy(terminated.data(), terminated.size() - 1) != text.size()) return std::nullopt;
  native_address native;
  const sa_family_t family = is_ipv6 ? AF_INET6 : AF_INET;
  std::memcpy(&native.data()->sa_family, &family, sizeof(family));
  void* const ip = reinterpret_cast<char*>(native.data()) +
                   (is_ipv6 ? offsetof(sockaddr_in6, sin6_addr) : offsetof(sockaddr_in, sin_addr));
  if (::inet_pton(family, terminated.data(), ip) != 1) return std::nullopt;
  return native.to_address();
}

bool is_wildcard(const address& where) noexcept {
  const bool is_ip = where.family() == address_family::ipv4 || where.family() == address_family::ipv6;
  return is_ip && native_address::ip_of(where) == std::array<std::uint8_t, 16>{};
}

}  // namespace detail
}  // namespace xf::net
