#include <map>
#include <memory>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/auth.hpp>
#include <xfuture/http/error.hpp>

#include "http/internal/base64.hpp"
#include "http/internal/random.hpp"
#include "http/src/handlers/middleware/hashed_users.hpp"
#include "http/src/message/ascii.hpp"
#include "parts.hpp"
#include "recycled_slot.hpp"
#include "sha256.hpp"

namespace xf::http {
namespace {

// Filed under their digests, so that how far a lookup gets says nothing about a secret.
class known_secrets {
 public:
  bool add(std::string_view secret, const std::string& name) {
    return names_.emplace(detail::sha256({secret}), name).second;
  }

  const std::string* holder_of(std::string_view secret) const noexcept {
    const auto found = names_.find(detail::sha256({secret}));
    return found == names_.end() ? nullptr : &found->second;
  }

 private:
  std::map<detail::digest, std::string> names_;
};

// Each thread notes the logins that a list has just admitted, so that a client's next request needs no decoding, and
// none of the lock around the hashes.
class recent_logins {
 public:
  const std::string* holder_of(std::string_view credentials) const noexcept {
    const detail::digest key = detail::sha256({salt_, credentials});
    const entry& found = entry_for(key);
    return found.key == key && detail::turn_began() < found.until ? &found.name : nullptr;
  }

  void add(std::string_view credentials, std::string_view name) const {
    const detail::digest key = detail::sha256({salt_, credentials});
    entry& replaced = entry_for(key);
    replaced.name = name;
    replaced.key = key;
    replaced.until = detail::turn_began() + std::chrono::seconds(1);
  }

 private:
  struct entry {
    detail::digest key{};
    clock::time_point until;
    std::string name;
  };

  static entry& entry_for(const detail::digest& key) noexcept {
    static thread_local std::array<entry, 64> entries;
    return entries[static_cast<unsigned char>(key.front()) % entries.size()];
  }

  std::string salt_ = detail::random_name();  // which also keeps the logins of two guards apart
};

void admit(request& incoming, std::string_view name) { detail::recycled_slot<principal>::set_in(incoming).name = name; }

std::string challenge_for(std::string_view scheme, std::string_view realm) {
  std::string challenge = std::string(scheme) + " realm=\"";
  for (const char letter : realm) challenge.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
  challenge += '"';
  headers().add("WWW-Authenticate", challenge);  // refuses a realm that cannot be sent
  return challenge;
}

// Empty unless there is exactly one, since two parties could pick different ones.
std::string_view credentials_in(const request& incoming, std::string_view scheme) {
  std::optional<std::string_view> sent;
  for (const field each : incoming.headers()) {
    if (detail::equals_ignoring_case(each.name, "authorization") && std::exchange(sent, each.value)) return {};
  }
  std::string_view rest = sent.value_or("");
  return detail::equals_ignoring_case(detail::take_until(rest, ' '), scheme) ? detail::trim(rest) : "";
}

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char code) { return code < ' ' || code == 0x7f; });
}

response unauthorized(std::string_view challenge) {
  return response(error(401)).with_header("WWW-Authenticate", challenge);
}

void add_hashed_user(detail::hashed_users& users, const std::string& name, const std::string& hash) {
  try {
    users.add(name, detail::password_hash(hash));
  } catch (const exception& refusal) {
    xf::error(error_kind::argument, "basic_auth", "the password of " + name, refusal.error()).raise();
  }
}

// Whoever is refused has been through both the hashes and `check`, so the time does not tell which names are listed.
// The order spares those who are admitted the step that is not for them. `is_listed` says that a hash has matched.
xfuture<detail::login_result> verify_login(detail::hashed_users& hashed,
                                           const decltype(basic_auth_options::check)& check, std::string name,
                                           std::string password, bool& is_listed) {
  using detail::login_result;
  const bool has_hash = hashed.has(name);
  if (has_hash) {
    const login_result result = co_await hashed.verify(name, password);
    is_listed = result == login_result::admitted;
    if (result != login_result::refused) co_return result;
  }
  if (check) {
    const bool admitted = co_await check(name, password);
    if (admitted) co_return login_result::admitted;
  }
  if (has_hash || hashed.empty()) co_return login_result::refused;
  co_return co_await hashed.verify(name, password);
}

}  // namespace

middleware basic_auth(basic_auth_options options) {
  detail::require_option(!options.users.empty() || options.check, "basic_auth", "there are no users and no check");
  auto known = std::make_shared<known_secrets>();
  auto hashed = std::make_shared<detail::hashed_users>();
  for (const auto& [name, password] : options.users) {
    detail::require_option(name.find(':') == std::string::npos, "basic_auth", "the name " + name + " has a colon");
    detail::require_option(!password.empty(), "basic_auth", "the password of " + name + " is empty");
    detail::require_option(!has_control_character(name + password), "basic_auth",
                           "the name or the password of " + name + " has a control character");
    if (detail::hash_scheme_of(password).empty()) {
      known->add(std::string(name).append(":").append(password), name);
    } else {
      add_hashed_user(*hashed, name, password);
    }
  }
  return [known, hashed, recent = recent_logins(), check = std::move(options.check),
          challenge = challenge_for("Basic", options.realm) + R"(, charset="UTF-8")"](request incoming,
                                                                                      next rest) -> xfuture<response> {
    const std::string_view credentials = credentials_in(incoming, "basic");
    if (const std::string* name = recent.holder_of(credentials)) {
      admit(incoming, *name);
      co_return co_await rest(std::move(incoming));
    }
    const std::string pair = detail::from_base64(credentials).value_or("");
    const std::size_t colon = pair.find(':');
    if (colon == std::string::npos || has_control_character(pair)) co_return unauthorized(challenge);
    bool is_listed = known->holder_of(pair) != nullptr;
    if (!is_listed) {
      const auto result =
          co_await verify_login(*hashed, check, pair.substr(0, colon), pair.substr(colon + 1), is_listed);
      if (result == detail::login_result::refused) co_return unauthorized(challenge);
      if (result == detail::login_result::busy) {
        co_return response(error(503, "too many passwords are waiting to be verified")).with_header("Retry-After", "1");
      }
    }
    if (is_listed) recent.add(credentials, pair.substr(0, colon));
    admit(incoming, pair.substr(0, colon));
    co_return co_await rest(std::move(incoming));
  };
}

middleware bearer_auth(bearer_auth_options options) {
  detail::require_option(!options.tokens.empty() || options.check, "bearer_auth", "there are no tokens and no check");
  auto known = std::make_shared<known_secrets>();
  for (const auto& [name, token] : options.tokens) {
    const bool sendable = !has_control_character(token) && token.find(' ') == std::string::npos;
    detail::require_option(!token.empty() && sendable, "bearer_auth",
                           "the token of " + name + " is empty, or has white space or a control character");
    // A token comes with no name to choose a hash by, so each request would have to try them all.
    const std::string scheme = detail::hash_scheme_of(token);
    detail::require_option(scheme.empty(), "bearer_auth",
                           std::string("the token of ")
                               .append(name)
                               .append(" looks like a ")
                               .append(scheme)
                               .append(" hash: give the token as clients send it"));
    detail::require_option(known->add(token, name), "bearer_auth", "the token of " + name + " is also another's");
  }
  return [known, check = std::move(options.check), challenge = challenge_for("Bearer", options.realm)](
             request incoming, next rest) -> xfuture<response> {
    const std::string_view token = credentials_in(incoming, "bearer");
    if (token.empty()) co_return unauthorized(challenge);
    const std::string* holder = known->holder_of(token);
    std::optional<std::string> checked;
    if (holder == nullptr && check) checked = co_await check(std::string(token));
    if (holder == nullptr && !checked) co_return unauthorized(challenge + R"(, error="invalid_token")");
    admit(incoming, checked ? *checked : *holder);
    co_return co_await rest(std::move(incoming));
  };
}

}  // namespace xf::http
