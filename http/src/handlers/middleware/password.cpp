#include <xfuture/http/password.hpp>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>

#include "http/src/handlers/middleware/hashing_queue.hpp"
#include "http/src/handlers/middleware/password_hash.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

xfuture<void> in_hashing_turn(unique_function<void()> hashing) {
  static const detail::hashing_queue queue;
  const bool ran = co_await queue.run(std::move(hashing));
  if (!ran) throw error(503, "too many passwords are waiting to be verified");
}

void check_cost(const password_options& options, std::string_view operation) {
  detail::require_option(options.cost >= 1 && options.cost <= 11, operation, "the cost is not from 1 to 11");
}

}  // namespace

xfuture<std::string> hash_password(std::string password, password_options options) {
  check_cost(options, "hash_password");
  if (!detail::password_hash::can_hash(password)) {
    throw error(422, "a password has at most " + std::to_string(detail::password_hash::longest_password) +
                         " bytes, and no NUL");
  }
  std::string hash;
  co_await in_hashing_turn([&] { hash = detail::new_hash_of(password, options.cost); });
  co_return hash;
}

xfuture<bool> verify_password(std::string password, std::optional<std::string> hash, password_options options) {
  check_cost(options, "verify_password");
  std::optional<detail::password_hash> known;
  if (hash) {
    detail::require_option(!detail::hash_scheme_of(*hash).empty(), "verify_password",
                           "what was given as the hash is not one");
    known.emplace(std::move(*hash));
  }
  if (!detail::password_hash::can_hash(password)) co_return false;
  bool is_right = false;
  co_await in_hashing_turn([&] {
    if (known) {
      is_right = known->matches(password);
    } else {
      detail::new_hash_of(password, options.cost);
    }
  });
  co_return is_right;
}

}  // namespace xf::http
