#include <algorithm>

#include <xfuture/core/error.hpp>

#include "net/internal/address_text.hpp"

namespace xf::net::detail {
namespace {

constexpr std::size_t longest_name = 253;
constexpr std::size_t longest_label = 63;

std::string_view fault_in_name(std::string_view name) noexcept {
  if (name.ends_with('.')) name.remove_suffix(1);
  if (name.empty()) return "it is empty";
  if (name.size() > longest_name) return "it is longer than 253 bytes";
  if (std::ranges::any_of(name, [](unsigned char each) { return each > 127; })) {
    return "it is not ASCII: write it in Punycode";
  }
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string_view::npos) {
    return "it may hold only letters, digits, '-', '_' and '.'";
  }
  for (;;) {
    const std::string_view label = name.substr(0, name.find('.'));
    if (label.empty() || label.size() > longest_label) return "a part between dots is empty or longer than 63 bytes";
    if (label.size() == name.size()) break;
    name.remove_prefix(label.size() + 1);
  }
  // Other programs would read "127.1" as an address, so it must not mean something else here.
  if (name.find_first_not_of("0123456789") == std::string_view::npos) return "it is a malformed IPv4 address";
  return {};
}

}  // namespace

std::string checked_host_name(std::string_view host) {
  std::string name(host.substr(0, longest_name + 2));
  std::ranges::transform(name, name.begin(), lower_case);
  const std::string_view fault = fault_in_name(host.size() > name.size() ? host : name);
  if (fault.empty()) return name;
  std::ranges::replace_if(name, [](unsigned char each) { return each < ' ' || each > '~'; }, '?');
  throw exception(error_kind::argument, "host name \"" + name + '"', fault);
}

}  // namespace xf::net::detail
