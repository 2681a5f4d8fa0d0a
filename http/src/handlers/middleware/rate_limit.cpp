#include <arpa/inet.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>
#include <xfuture/http/origin.hpp>

#include "parts.hpp"

namespace xf::http {
namespace {

constexpr std::size_t longest_stored_key = 32;
constexpr clock::duration longest_refill = std::chrono::hours(24 * 365 * 10);

// Whoever has one IPv6 address has the whole of its network.
std::string client_key(const request& incoming) {
  std::string host = origin_of(incoming).client.host();
  in6_addr ipv6{};
  if (::inet_pton(AF_INET6, host.c_str(), &ipv6) != 1) return host;
  return std::string(reinterpret_cast<const char*>(&ipv6), 8) + "/64";
}

// A token bucket for each key, kept as the time when it will be full again.
class buckets {
 public:
  buckets(clock::duration interval, std::size_t burst, std::size_t max_keys)
      : interval_(interval), slack_(interval * static_cast<clock::rep>(burst - 1)), max_keys_(max_keys) {}

  /// Takes a token, or else says how long it is until there is one.
  clock::duration take(std::string key) {
    const clock::time_point now = clock::now();
    const std::lock_guard guard(mutex_);
    clock::time_point& full_at = find(std::move(key), now);
    full_at = std::max(full_at, now);
    const clock::duration wait = std::max(full_at - now - slack_, clock::duration::zero());
    if (wait == clock::duration::zero()) full_at += interval_;
    return wait;
  }

 private:
  struct bucket {
    std::string key;
    clock::time_point full_at;
  };

  clock::time_point& find(std::string key, clock::time_point now) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      by_last_use_.splice(by_last_use_.end(), by_last_use_, found->second);
      return found->second->full_at;
    }
    // A full bucket is as good as none. Two go for each that comes, so the list shrinks again after a crowd.
    for (int count = 0; count < 2 && !by_key_.empty(); ++count) {
      if (by_key_.size() < max_keys_ && by_last_use_.front().full_at > now) break;
      by_key_.erase(by_last_use_.front().key);
      by_last_use_.pop_front();
    }
    std::list<bucket> added = {{std::move(key), now}};
    by_key_.emplace(added.front().key, added.begin());
    by_last_use_.splice(by_last_use_.end(), added);
    return by_last_use_.back().full_at;
  }

  const clock::duration interval_;
  const clock::duration slack_;
  const std::size_t max_keys_;
  std::mutex mutex_;
  std::list<bucket> by_last_use_;
  std::map<std::string_view, std::list<bucket>::iterator> by_key_;  // no hash, which a client could make collide
};

}  // namespace

middleware rate_limit(rate_limit_options options) {
  detail::require_option(options.requests != 0 && options.max_keys != 0 && options.period > clock::duration::zero(),
                         "rate_limit", "requests, period and max_keys must be positive");
  const std::size_t burst = options.burst != 0 ? options.burst : options.requests;
  const clock::duration interval(static_cast<std::size_t>(options.period.count()) / options.requests);
  detail::require_option(interval > clock::duration::zero(), "rate_limit", "that is more than one a nanosecond");
  detail::require_option(burst <= static_cast<std::size_t>(longest_refill / interval), "rate_limit",
                         "the burst would take more than ten years to refill");
  if (!options.key) options.key = client_key;

  return [all = std::make_shared<buckets>(interval, burst, options.max_keys), key_of = std::move(options.key)](
             request incoming, next rest) {
    std::string key = key_of(incoming);
    const clock::duration wait = all->take(key.size() < longest_stored_key ? std::move(key) : detail::digest_of(key));
    if (wait == clock::duration::zero()) return rest(std::move(incoming));
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(wait);
    return resolved(response(error(429)).with_header("Retry-After", std::to_string(seconds.count())));
  };
}

}  // namespace xf::http
