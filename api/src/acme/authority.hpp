#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/api/acme.hpp>
#include <xfuture/api/json.hpp>
#include <xfuture/api/jwt.hpp>
#include <xfuture/http/client.hpp>

namespace xf::api::detail {

/// An error as an authority writes it (RFC 8555, 6.7).
struct acme_problem {
  std::optional<std::string> type, detail;
};

std::string describe(const acme_problem& problem);
/// What `Retry-After` asks for, up to a day, or else zero.
std::chrono::seconds asked_pause(const http::response& answer);

/// An answer that is no success.
struct acme_refusal : exception {
  acme_refusal(const xf::error& cause, std::chrono::seconds asked) noexcept : exception(cause), pause(asked) {}

  std::chrono::seconds pause;
};

/// Throws a `protocol` error if the body is no `T`.
template <class T>
T read_answer(const http::response& answer) {
  try {
    return from_json<T>(answer.text());
  } catch (const invalid& failure) {
    throw exception(error_kind::protocol, "read the answer of " + std::string(answer.url()), failure.error().message());
  }
}

/// Signed requests to an authority, for one account and on one loop. Each future borrows this object, and several may
/// be pending. It borrows the options.
class authority {
 public:
  authority(const acme_options& options, const jwt_key& account_key);

  /// Reads the directory, and finds the account or opens it. It comes before the other requests.
  xfuture<void> sign_in();
  /// An empty payload makes it a POST-as-GET. Fails with an `acme_refusal` for any status but a 2xx.
  xfuture<http::response> post(std::string url, std::string payload);

  const std::string& new_order_url() const noexcept { return new_order_url_; }
  std::string key_authorization(const std::string& token) const { return token + '.' + std::string(key_.id()); }

 private:
  xfuture<std::string> take_nonce();
  std::string signed_request(const std::string& url, const std::string& nonce, std::string_view payload) const;

  const acme_options& options_;
  const jwt_key key_;
  const http::client client_;
  std::string new_nonce_url_;
  std::string new_order_url_;
  std::string account_url_;
  std::vector<std::string> nonces_;
};

}  // namespace xf::api::detail
