#pragma once

#include <memory>
#include <vector>

#include <xfuture/api/jwt.hpp>
#include <xfuture/http/client.hpp>

#include "api/src/auth/jws_key.hpp"

namespace xf::api::detail {

using key_list = std::shared_ptr<const std::vector<jws_key>>;

/// The keys that an issuer publishes as a JWKS. It has one fetch at a time, and rests between two. Any thread.
class key_cache {
 public:
  struct snapshot {
    key_list keys;    ///< null if there are none that may still be used
    bool is_failing;  ///< whether the last fetch failed, so that the issuer may have others
  };

  /// Throws an `argument` error for a URL whose answer a third party could forge.
  explicit key_cache(const jwt_options& options);
  /// Cancels a fetch that is under way.
  ~key_cache();

  key_cache(const key_cache&) = delete;
  key_cache& operator=(const key_cache&) = delete;

  /// The keys that may be used without waiting, or null. If they are due, it starts a fetch.
  key_list current() const;
  /// What it has after the fetch that is under way, or after a new one unless it rests. Cancelling only ends the wait.
  xfuture<snapshot> refreshed() const;

 private:
  class state;

  void fetch() const;

  std::string url_;
  http::client client_;
  std::shared_ptr<state> state_;
};

}  // namespace xf::api::detail
