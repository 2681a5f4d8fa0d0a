#include "http/src/server/connection_count.hpp"

#include <netinet/in.h>

#include <cstring>
#include <new>

#include "net/internal/native_address.hpp"

namespace xf::http::detail {
namespace {

// One customer has a whole /64 of IPv6.
std::pair<net::address_family, std::uint64_t> key_of(const net::address& client) noexcept {
  net::detail::native_address native(client);
  const char* const start = reinterpret_cast<const char*>(native.data());
  std::uint64_t prefix = 0;
  if (client.family() == net::address_family::ipv6) {
    std::memcpy(&prefix, start + offsetof(sockaddr_in6, sin6_addr), sizeof(prefix));
  } else {
    std::memcpy(&prefix, start + offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
  }
  return {client.family(), prefix};
}

}  // namespace

bool connection_count::counts(const net::address& client) const noexcept {
  return most_for_one_ != 0 &&
         (client.family() == net::address_family::ipv4 || client.family() == net::address_family::ipv6);
}

bool connection_count::has_its_share(const net::address& client) const noexcept {
  if (!counts(client)) return false;
  const std::lock_guard guard(mutex_);
  const auto found = by_client_.find(key_of(client));
  return found != by_client_.end() && found->second >= most_for_one_;
}

void connection_count::add(const net::address& client) noexcept {
  total_.fetch_add(1, std::memory_order_relaxed);
  if (!counts(client)) return;
  const std::lock_guard guard(mutex_);
  try {
    ++by_client_[key_of(client)];
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): this client may have one more
  }
}

void connection_count::remove(const net::address& client) noexcept {
  total_.fetch_sub(1, std::memory_order_relaxed);
  if (!counts(client)) return;
  const std::lock_guard guard(mutex_);
  const auto found = by_client_.find(key_of(client));
  if (found != by_client_.end() && --found->second == 0) by_client_.erase(found);
}

}  // namespace xf::http::detail
