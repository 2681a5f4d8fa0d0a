#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/core/error.hpp>
#include <xfuture/net/address.hpp>

namespace xf::net::detail {

struct dns_question {
  std::string name;
  address_family family;

  dns_question for_other_family() const {
    return {name, family == address_family::ipv4 ? address_family::ipv6 : address_family::ipv4};
  }

  friend auto operator<=>(const dns_question&, const dns_question&) = default;
};

/// With neither addresses nor a failure, it says that the name has no address of the family.
struct dns_answer {
  std::vector<address> addresses = {};  ///< with port zero
  std::optional<error> failure = {};    ///< names no operation
};

/// Why the answers for a name's two families hold no address. It names no operation.
inline error why_no_address(const dns_answer& ipv6, const dns_answer& ipv4) noexcept {
  return ipv4.failure.value_or(ipv6.failure.value_or(error(error_kind::not_found, "", "no such name")));
}

}  // namespace xf::net::detail
