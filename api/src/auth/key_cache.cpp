#include "api/src/auth/key_cache.hpp"

#include <mutex>

#include <xfuture/core/event.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task_local.hpp>
#include <xfuture/net/address_range.hpp>

#include "api/src/auth/parts.hpp"

namespace xf::api::detail {

struct published_keys {
  std::vector<raw_json> keys;
};

namespace {

constexpr std::size_t largest_key_set = std::size_t{256} * 1024;
constexpr std::size_t most_published_keys = 256;
constexpr std::chrono::seconds fetch_timeout(10);
constexpr std::chrono::seconds rest_between_fetches(5);
constexpr std::chrono::minutes least_time_away(1);
constexpr std::chrono::hours longest_outage(24);

bool is_loopback(std::string_view authority) {
  if (!authority.ends_with(']')) authority = authority.substr(0, authority.rfind(':'));
  try {
    const net::address place = net::address::parse(std::string(authority) + ":80");
    return net::address_range("127.0.0.0/8").contains(place) || net::address_range("::1").contains(place);
  } catch (const exception&) {
    return false;  // it is a name, which could lead anywhere
  }
}

http::client client_for(const jwt_options& options) {
  std::string url;
  try {
    url = http::resolve_url(options.jwks_url, "/");
  } catch (const exception& refusal) {
    error(error_kind::argument, "jwt options", "jwks_url", refusal.error()).raise();
  }
  const bool is_local = is_loopback(http::request("GET", url).host());
  const bool is_secure = url.starts_with("https:");
  require_argument(is_secure || is_local, "jwt options", "jwks_url is neither HTTPS nor on loopback");
  // Without TLS, neither a proxy nor a redirect may take the request off this machine.
  return http::client({.headers = {{"Accept", "application/jwk-set+json, application/json"}},
                       .tls = options.jwks_tls,
                       .proxy = is_local ? std::optional<std::string>("") : std::nullopt,
                       .timeout = fetch_timeout,
                       .max_idle = 0,
                       .max_buffered_body = largest_key_set,
                       .max_redirects = is_secure ? 5U : 0U});
}

key_list keys_in(const http::response& answer) {
  if (answer.status() != 200) {
    throw exception(error_kind::protocol, "", "the answer's status is " + std::to_string(answer.status()));
  }
  const auto document = from_json<published_keys>(answer.text());
  if (document.keys.size() > most_published_keys) {
    throw exception(error_kind::range, "", "it has more than " + std::to_string(most_published_keys) + " keys");
  }
  auto keys = std::make_shared<std::vector<jws_key>>();
  for (const raw_json& each : document.keys) {
    try {
      if (std::optional<jws_key> key = jws_key::from_jwk(from_json<jwk>(each.text))) keys->push_back(std::move(*key));
    } catch (const invalid&) {
      continue;  // RFC 7517 has a key that is not understood left out
    }
  }
  if (keys->empty()) log_warning("the JWKS has no key for RS256, ES256 or EdDSA");
  return keys;
}

}  // namespace

// A fetch shares it, and may outlast the cache by the time that its cancellation takes.
class key_cache::state {
 public:
  struct decision {
    key_list keys;
    bool must_fetch;
  };

  explicit state(clock::duration period) noexcept : period_(period) {}

  // Keys that are just due serve while their successors come. Older ones may have been withdrawn long ago, and serve
  // only while the issuer is known to be away.
  decision use_cached() {
    const std::lock_guard guard(mutex_);
    if (keys_ == nullptr) return {nullptr, false};
    const clock::duration late = overdue();
    if (late < clock::duration::zero()) return {keys_, false};
    if (late >= longest_outage || (late >= period_ && clock::now() >= away_until_)) return {nullptr, false};
    return {keys_, claim_fetch()};
  }

  /// Whether the caller must fetch, and what to wait for if anyone does.
  std::pair<bool, std::optional<event>> ask_for_fetch() {
    const std::lock_guard guard(mutex_);
    const bool claimed = claim_fetch();
    return {claimed, fetched_};
  }

  snapshot now() {
    const std::lock_guard guard(mutex_);
    return {keys_ != nullptr && overdue() < longest_outage ? keys_ : nullptr, is_failing_};
  }

  void store(key_list keys) {
    const std::lock_guard guard(mutex_);
    keys_ = std::move(keys);
    stored_at_ = clock::now();
    away_until_ = clock::time_point::min();
    has_stored_ = true;
  }

  // A failure says little about a later time, and a fetch that ends with its loop says nothing about the issuer.
  void note_issuer_away() noexcept {
    const std::lock_guard guard(mutex_);
    away_until_ = clock::after(std::max<clock::duration>(period_, least_time_away));
  }

  void end_fetch() noexcept {
    std::unique_lock guard(mutex_);
    is_failing_ = !std::exchange(has_stored_, false);
    rests_until_ = clock::after(std::min<clock::duration>(rest_between_fetches, period_));
    const std::optional<event> waiters = std::exchange(fetched_, std::nullopt);
    guard.unlock();
    if (waiters) waiters->set();
  }

  void note_fetch(const any_future& fetch) {
    const std::lock_guard guard(mutex_);
    if (!fetch.done()) fetch_ = fetch.canceller();
  }

  canceller take_fetch() noexcept {
    const std::lock_guard guard(mutex_);
    return std::exchange(fetch_, {});
  }

 private:
  clock::duration overdue() const noexcept {
    return std::max(clock::now() - stored_at_, clock::duration::zero()) - period_;
  }

  bool claim_fetch() {
    if (fetched_ || clock::now() < rests_until_) return false;
    fetched_.emplace();
    return true;
  }

  const clock::duration period_;
  std::mutex mutex_;  // for all below
  key_list keys_;
  clock::time_point stored_at_;
  clock::time_point rests_until_ = clock::time_point::min();
  clock::time_point away_until_ = clock::time_point::min();
  std::optional<event> fetched_;  // while a fetch is under way
  canceller fetch_;
  bool has_stored_ = false;  // by that fetch
  bool is_failing_ = false;
};

key_cache::key_cache(const jwt_options& options)
    : url_(options.jwks_url), client_(client_for(options)), state_(std::make_shared<state>(options.jwks_refresh)) {}

key_cache::~key_cache() { state_->take_fetch().cancel(); }

key_list key_cache::current() const {
  auto [keys, must_fetch] = state_->use_cached();
  if (must_fetch) fetch();
  return std::move(keys);
}

xfuture<key_cache::snapshot> key_cache::refreshed() const {
  const auto [must_fetch, fetched] = state_->ask_for_fetch();
  if (must_fetch) fetch();
  return fetched ? fetched->wait().then([kept = state_] { return kept->now(); }) : resolved(state_->now());
}

// The fetch belongs to no request. If it did, a client could start one and leave as often as it liked.
void key_cache::fetch() const {
  const local_scope fresh = task_locals().enter();
  try {
    state_->note_fetch(client_.get(url_)
                           .then([kept = state_](const http::response& answer) { kept->store(keys_in(answer)); })
                           .on_error([kept = state_](const error& why) {
                             kept->note_issuer_away();
                             log_error("cannot fetch the JWKS", {{"error", why}});
                           })
                           .finally([kept = state_] { kept->end_fetch(); }));
  } catch (...) {
    state_->end_fetch();
    throw;
  }
}

}  // namespace xf::api::detail
