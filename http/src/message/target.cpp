#include "http/src/message/target.hpp"

#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::detail {
namespace {

constexpr std::uint64_t largest_port = 65535;

// Zero if `text` does not start with an IPv6 address in brackets. Only the alphabet is checked, which is what keeps
// the address from being read as anything else.
[[gnu::noinline]] std::size_t bracketed_address_size(std::string_view text) noexcept {
  const std::size_t close = text.find(']');
  if (close == std::string_view::npos) return 0;
  std::string_view zone = text.substr(1, close - 1);
  const std::string_view address = take_until(zone, '%');
  const bool valid = address.find(':') != std::string_view::npos &&
                     address.find_first_not_of("0123456789abcdefABCDEF:.") == std::string_view::npos &&
                     span_of<char_class::host>(zone) == zone.size();
  return valid ? close + 1 : 0;
}

}  // namespace

bool is_absolute_target(std::string_view target) noexcept {
  return equals_ignoring_case(target.substr(0, 7), "http://") || equals_ignoring_case(target.substr(0, 8), "https://");
}

target_parts split_target(std::string_view target) noexcept {
  target_parts parts;
  if (!target.starts_with('/') && target != "*") {
    if (!is_absolute_target(target)) return {.authority = target};
    target.remove_prefix(target.find('/') + 2);
    parts.authority = target.substr(0, target.find_first_of("/?"));
    target.remove_prefix(parts.authority.size());
  }
  parts.path = take_until(target, '?');
  parts.query = target;
  if (parts.path.empty()) parts.path = "/";
  return parts;
}

bool is_authority(std::string_view text, port_rule port) noexcept {
  std::size_t digits_start = text.size();
  while (digits_start != 0 && is_digit(text[digits_start - 1])) --digits_start;
  const bool has_colon = digits_start != 0 && text[digits_start - 1] == ':';
  const std::string_view host(text.data(), has_colon ? digits_start - 1 : text.size());
  const std::string_view digits(text.data() + digits_start, has_colon ? text.size() - digits_start : 0);
  if (host.empty() || (digits.empty() && port == port_rule::required)) return false;
  const bool is_small = digits.size() < 5 || (digits.size() == 5 && digits.front() < '6');
  if (!is_small && parse_decimal(digits).value_or(largest_port + 1) > largest_port) return false;
  return host.front() == '[' ? bracketed_address_size(host) == host.size() : is_all<char_class::host>(host);
}

}  // namespace xf::http::detail
