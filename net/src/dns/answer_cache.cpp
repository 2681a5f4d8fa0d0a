#include "net/src/dns/answer_cache.hpp"

namespace xf::net::detail {

std::optional<dns_answer> answer_cache::find(const dns_question& question) {
  const std::lock_guard guard(mutex_);
  const auto found = index_.find(question);
  if (found == index_.end()) return std::nullopt;
  if (found->second->expiry <= clock::now()) {
    forget(question);
    return std::nullopt;
  }
  by_last_use_.splice(by_last_use_.end(), by_last_use_, found->second);
  return dns_answer{.addresses = found->second->addresses};
}

void answer_cache::keep(const dns_question& question, const std::vector<address>& addresses, clock::duration ttl) {
  if (ttl <= clock::duration::zero()) return;
  std::list<entry> added{{question, addresses, clock::after(ttl)}};
  const std::lock_guard guard(mutex_);
  forget(question);
  index_.emplace(question, added.begin());
  by_last_use_.splice(by_last_use_.end(), added);
  if (index_.size() > capacity_) forget(by_last_use_.front().question);
}

void answer_cache::forget(const dns_question& question) noexcept {
  if (const auto node = index_.extract(question)) by_last_use_.erase(node.mapped());
}

}  // namespace xf::net::detail
