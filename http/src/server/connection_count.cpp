#include "http/src/server/connection_count.hpp"

#include <new>

namespace xf::http::detail {

bool connection_count::has_its_share(const net::address& client) const noexcept {
  const std::size_t most = most_for_one_;
  const std::optional<client_network> network = most != 0 ? network_of(client) : std::nullopt;
  if (!network) return false;
  const std::lock_guard guard(mutex_);
  const auto found = by_client_.find(*network);
  return found != by_client_.end() && found->second >= most;
}

void connection_count::add_client(const net::address& client) noexcept {
  const std::optional<client_network> network = network_of(client);
  if (!network) return;
  const std::lock_guard guard(mutex_);
  try {
    ++by_client_[*network];
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): this client may have one more
  }
}

void connection_count::remove_client(const net::address& client) noexcept {
  const std::optional<client_network> network = network_of(client);
  if (!network) return;
  const std::lock_guard guard(mutex_);
  const auto found = by_client_.find(*network);
  if (found != by_client_.end() && --found->second == 0) by_client_.erase(found);
}

}  // namespace xf::http::detail
