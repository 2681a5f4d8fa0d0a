#include <xfuture/api/jwt.hpp>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/auth.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/parsing.hpp>

#include "api/src/auth/parts.hpp"
#include "api/src/auth/token_checker.hpp"

namespace xf::api {
namespace {

// Empty unless there is exactly one, since two parties could pick different ones.
std::string_view bearer_token_in(const http::headers& fields) {
  constexpr std::string_view scheme = "bearer ";
  const std::vector<std::string_view> sent = fields.get_all("authorization");
  if (sent.size() != 1 || detail::in_lower_case(sent.front().substr(0, scheme.size())) != scheme) return {};
  return sent.front().substr(std::min(sent.front().find_first_not_of(' ', scheme.size()), sent.front().size()));
}

bool may_stand_in_challenge(char c) noexcept { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

std::string challenge_parameter(std::string_view name, std::string_view value) {
  constexpr std::size_t longest_value = 512;
  std::string safe(value.substr(0, longest_value));
  std::ranges::replace_if(safe, std::not_fn(may_stand_in_challenge), '?');
  return std::string(name) + "=\"" + safe + '"';
}

class bearer_guard {
 public:
  bearer_guard(std::shared_ptr<const detail::token_checker> checker, detail::claims_keeper keep)
      : checker_(std::move(checker)),
        keep_(keep),
        challenge_("Bearer " + challenge_parameter("realm", checker_->options().realm)) {
    detail::require_argument(std::ranges::all_of(checker_->options().realm, may_stand_in_challenge), "jwt options",
                             "the realm has a quote, a backslash or what is not printable ASCII");
  }

  xfuture<http::response> operator()(http::request incoming, http::next rest) const {
    const std::string_view token = bearer_token_in(std::as_const(incoming).headers());
    if (token.empty()) {
      co_return http::response(http::error(401, "a bearer token is required"))
          .with_header("WWW-Authenticate", challenge_);
    }
    // For its parts while it waits for keys, and then for its claims. One past the limit is never copied.
    http::memory_claim held(incoming);
    held.resize(2 * std::min(token.size(), checker_->options().max_token));
    held.leave_with_request();
    try {
      detail::good_token good = co_await checker_->check(token);
      if (good.subject) incoming.set(http::principal{std::move(*good.subject)});
      keep_(incoming, good.claims);
    } catch (const http::error& why) {
      co_return refusal(why);
    }
    co_return co_await rest(std::move(incoming));
  }

 private:
  // It stays an `http::error`, so that the routers' error hooks and formats write it.
  http::response refusal(const http::error& why) const {
    if (why.status() == 503) return http::response(why).with_header("Retry-After", "5");
    std::string challenge = challenge_ + ", " +
                            challenge_parameter("error", why.status() == 403 ? "insufficient_scope" : "invalid_token") +
                            ", " + challenge_parameter("error_description", why.what());
    if (why.status() == 403) {
      std::string wanted;
      for (const std::string& scope : checker_->options().scopes)
        wanted.append(wanted.empty() ? "" : " ").append(scope);
      challenge += ", scope=\"" + wanted + '"';
    }
    return http::response(why).with_header("WWW-Authenticate", challenge);
  }

  std::shared_ptr<const detail::token_checker> checker_;
  detail::claims_keeper keep_;
  std::string challenge_;
};

}  // namespace

jwt_verifier::jwt_verifier(const jwt_options& options)
    : core_(std::make_shared<const detail::token_checker>(options)) {}

xfuture<std::string> jwt_verifier::claims_of(std::string_view token) const {
  return core_->check(token).then([](detail::good_token good) { return std::move(good.claims); });
}

secured detail::make_jwt_auth(const jwt_verifier& verifier, claims_keeper keep) {
  return {bearer_guard(verifier.core_, keep), {.name = "jwt", .kind = security_kind::bearer, .format = "JWT"}};
}

}  // namespace xf::api
