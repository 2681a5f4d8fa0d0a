#include "api/src/acme/challenge_board.hpp"

namespace xf::api::detail {

challenge_board::posting::posting(challenge_board& board, acme_challenge kind, const std::string& name,
                                  const std::string& token, const std::string& key_authorization)
    : board_(board) {
  entry made{name, token, key_authorization, std::nullopt};
  if (kind == acme_challenge::tls_alpn_01) made.proof = tls::certificate::for_acme_challenge(name, key_authorization);
  const std::lock_guard guard(board_.mutex_);
  entry_ = board_.entries_.insert(board_.entries_.end(), std::move(made));
}

challenge_board::posting::~posting() {
  const std::lock_guard guard(board_.mutex_);
  board_.entries_.erase(entry_);
}

std::optional<std::string> challenge_board::http_answer(std::string_view token) const {
  const std::lock_guard guard(mutex_);
  for (const entry& each : entries_) {
    if (!each.proof && each.token == token) return each.key_authorization;
  }
  return std::nullopt;
}

std::optional<tls::certificate> challenge_board::tls_answer(std::string_view name) const {
  const std::lock_guard guard(mutex_);
  for (const entry& each : entries_) {
    if (each.proof && each.name == name) return each.proof;
  }
  return std::nullopt;
}

}  // namespace xf::api::detail
