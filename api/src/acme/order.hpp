#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/src/acme/authority.hpp"
#include "api/src/acme/challenge_board.hpp"

namespace xf::api::detail {

/// As RFC 8555 spells it.
std::string_view name_of(acme_challenge kind) noexcept;

struct issued_certificate {
  tls::certificate certificate;
  std::string key_and_chain;  ///< as PEM
  acme_challenge proven_by;
};

/// Orders a certificate for a new key. After a challenge that fails, it orders again with the next one. It borrows
/// `issuer` and `board`. However it ends, its challenges are no longer answered.
xfuture<issued_certificate> order_certificate(authority& issuer, challenge_board& board, std::string name,
                                              std::vector<acme_challenge> challenges);

}  // namespace xf::api::detail
