#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <xfuture/api/jwt.hpp>

#include "api/src/auth/key_cache.hpp"

namespace xf::api::detail {

struct signed_token;

struct good_token {
  std::string claims;  ///< as JSON
  std::optional<std::string> subject;
};

/// What a `jwt_verifier` points to. Any thread.
class token_checker : public std::enable_shared_from_this<token_checker> {
 public:
  explicit token_checker(const jwt_options& options);

  const jwt_options& options() const noexcept { return options_; }
  /// As `jwt_verifier::verify`.
  xfuture<good_token> check(std::string_view text) const;

 private:
  xfuture<good_token> check_with_published_keys(signed_token token) const;
  good_token check_claims(const signed_token& token) const;

  jwt_options options_;
  std::optional<key_cache> published_;
};

}  // namespace xf::api::detail
