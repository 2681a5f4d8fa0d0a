#pragma once

#include <array>

#include <xfuture/http/proxy.hpp>

#include "http/internal/random.hpp"
#include "http/src/balancing/balancer.hpp"
#include "http/src/handlers/middleware/parts.hpp"

namespace xf::http::detail {

/// What ties the client of one request to an upstream.
class affinity {
 public:
  affinity(const request& incoming, const proxy_options& options) {
    if (options.balance == balancing::cookie_hash) {
      const std::string_view value = incoming.cookie(options.cookie.empty() ? own_cookie : options.cookie).value_or("");
      is_new_ = value.empty() && options.cookie.empty();
      if (is_new_) fill_random_hex(new_value_);
      if (is_new_ || !value.empty()) hash_ = affinity_of(is_new_ ? new_value() : value);
    }
    if (!hash_ && (options.balance == balancing::client_hash || options.balance == balancing::cookie_hash)) {
      hash_ = affinity_of(client_of(incoming));
    }
  }

  std::optional<std::uint64_t> hash() const noexcept { return hash_; }

  /// Gives the client the proxy's own cookie, if it came without.
  void mark(response& answer, const request& incoming) const {
    if (!is_new_) return;
    std::string line(own_cookie);
    line.append("=").append(new_value()).append("; Path=/; HttpOnly; SameSite=Lax");
    answer.headers().add("Set-Cookie", line.append(is_secure(incoming) ? "; Secure" : ""));
  }

 private:
  static constexpr std::string_view own_cookie = "xf_upstream";

  std::string_view new_value() const noexcept { return {new_value_.data(), new_value_.size()}; }

  std::optional<std::uint64_t> hash_;
  std::array<char, 16> new_value_{};
  bool is_new_ = false;
};

}  // namespace xf::http::detail
