#include "http/src/server/connection_count.hpp"

#include <new>

namespace xf::http::detail {

std::optional<client_network> connection_count::counted_as(const net::address& client) const noexcept {
  return most_for_one_ != 0 ? network_of(client) : std::nullopt;
}

bool connection_count::has_its_share(const net::address& client) const noexcept {
  const std::optional<client_network> network = counted_as(client);
  if (!network) return false;
  const std::lock_guard guard(mutex_);
  const auto found = by_client_.find(*network);
  return found != by_client_.end() && found->second >= most_for_one_;
}

void connection_count::add(const net::address& client) noexcept {
  total_.fetch_add(1, std::memory_order_relaxed);
  const std::optional<client_network> network = counted_as(client);
  if (!network) return;
  const std::lock_guard guard(mutex_);
  try {
    ++by_client_[*network];
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): this client may have one more
  }
}

void connection_count::remove(const net::address& client) noexcept {
  total_.fetch_sub(1, std::memory_order_relaxed);
  const std::optional<client_network> network = counted_as(client);
  if (!network) return;
  const std::lock_guard guard(mutex_);
  const auto found = by_client_.find(*network);
  if (found != by_client_.end() && --found->second == 0) by_client_.erase(found);
}

}  // namespace xf::http::detail
