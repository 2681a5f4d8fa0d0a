#include <xfuture/net/address_range.hpp>

#include <algorithm>

#include <xfuture/core/error.hpp>

#include "net/internal/address_text.hpp"

namespace xf::net {

address_range::address_range(std::string_view text) {
  if (text == "unix") return;
  const auto bad = [&](std::string_view reason) {
    return exception(error_kind::argument, "address range \"" + std::string(text) + '"', reason);
  };
  const std::size_t slash = text.find('/');
  const std::optional<address> first = detail::parse_ip(text.substr(0, slash));
  if (!first) throw bad("it is not an IP address with an optional prefix, as in 10.0.0.0/8");
  family_ = first->family();

  const std::uint8_t bits = family_ == address_family::ipv4 ? 32 : 128;
  const auto prefix =
      slash == std::string_view::npos ? bits : detail::whole_number<std::uint8_t>(text.substr(slash + 1));
  if (!prefix || *prefix > bits) throw bad("the prefix is not a number from 0 to " + std::to_string(bits));
  prefix_ = *prefix;
  first_ = masked(*first);
  if (first_ != first->ip()) throw bad("the address has bits past the prefix");
}

bool address_range::contains(const address& peer) const noexcept {
  return peer.family() == family_ && masked(peer) == first_;
}

std::array<std::uint8_t, 16> address_range::masked(const address& from) const noexcept {
  std::array<std::uint8_t, 16> kept = from.ip();
  int bits_left = prefix_;
  for (std::uint8_t& part : kept) {
    part &= static_cast<std::uint8_t>(0xff00U >> std::clamp(bits_left, 0, 8));
    bits_left -= 8;
  }
  return kept;
}

}  // namespace xf::net
