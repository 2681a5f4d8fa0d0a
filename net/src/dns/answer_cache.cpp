#include "net/src/dns/answer_cache.hpp"

namespace xf::net::detail {

std::optional<cached_answer> answer_cache::find(const dns_question& question) {
  const std::lock_guard guard(mutex_);
  const auto found = index_.find(question);
  if (found == index_.end()) return std::nullopt;
  if (found->second->answer.expiry <= clock::now()) {
    forget(question);
    return std::nullopt;
  }
  by_last_use_.splice(by_last_use_.end(), by_last_use_, found->second);
  return found->second->answer;
}

void answer_cache::keep(const dns_question& question, cached_answer answer) {
  const dns_question other = question.for_other_family();
  std::list<entry> added{{question, std::move(answer)}};
  const cached_answer& kept = added.front().answer;
  const std::lock_guard guard(mutex_);
  if (const auto found = index_.find(other);
      found != index_.end() && found->second->answer.full_name != kept.full_name) {
    forget(other);
  }
  if (kept.expiry <= clock::now()) return;
  forget(question);
  index_.emplace(question, added.begin());
  by_last_use_.splice(by_last_use_.end(), added);
  if (index_.size() > capacity_) forget(by_last_use_.front().question);
}

void answer_cache::forget(const dns_question& question) noexcept {
  if (const auto node = index_.extract(question)) by_last_use_.erase(node.mapped());
}

}  // namespace xf::net::detail
