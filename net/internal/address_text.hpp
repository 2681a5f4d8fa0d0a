#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <xfuture/net/address.hpp>

namespace xf::net::detail {

template <class Number>
std::optional<Number> whole_number(std::string_view digits) noexcept {
  Number value = 0;
  const auto [end, fault] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (fault != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

struct host_and_port {
  std::string_view host;
  std::uint16_t port;
};

/// Takes "HOST:PORT" apart. An IPv6 address keeps its brackets. Throws an `argument` error that says what is wrong.
host_and_port split_host_and_port(std::string_view text);

using ip_room = std::array<char, 40>;
/// Writes an IP address, with no brackets, zone or port, into `room`. Empty for any other address.
std::string_view ip_text(const address& from, ip_room& room) noexcept;

/// An IP address with no port. The brackets of IPv6 are optional.
std::optional<address> parse_ip(std::string_view text);

/// Whether it is 0.0.0.0 or [::], with any port.
bool is_wildcard(const address& where) noexcept;

constexpr char lower_case(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// `host` in lower case. Throws an `argument` error if DNS could not hold such a name.
std::string checked_host_name(std::string_view host);

}  // namespace xf::net::detail
