#include <array>
#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/detail/pool_allocator.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "http/internal/client_network.hpp"
#include "http/internal/random.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "parts.hpp"
#include "sha256.hpp"

namespace xf::http {
namespace {

using xf::detail::pool_allocator;

constexpr clock::duration longest_refill = std::chrono::hours(24 * 365 * 10);
constexpr clock::duration pause_after_store_failure = std::chrono::seconds(1);
constexpr std::size_t most_shares = 64;
constexpr std::size_t fewest_keys_in_a_share = 1024;

/// A short key with its length in the last byte, or most of a long key's digest with a larger number there.
using stored_key = std::array<std::uint64_t, 4>;

stored_key stored(std::string_view key) {
  std::array<char, sizeof(stored_key)> letters{};
  if (key.size() < letters.size()) {
    key.copy(letters.data(), key.size());
  } else {
    letters = detail::sha256({key});
  }
  letters.back() = static_cast<char>(std::min(key.size(), letters.size()));
  return std::bit_cast<stored_key>(letters);
}

stored_key client_key(const request& incoming) {
  const net::address& client = detail::client_of(incoming);
  const std::optional<detail::client_network> network = detail::network_of(client);
  return network ? stored({reinterpret_cast<const char*>(network->data()), network->size()}) : stored(client.host());
}

// A key may be a client's secret, so a store gets half of its digest, in hexadecimal.
std::string name_in_store(const stored_key& key) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string name;
  const detail::digest whole =
      detail::sha256({std::string_view(reinterpret_cast<const char*>(key.data()), sizeof(key))});
  for (const char each : std::string_view(whole.data(), whole.size() / 2)) {
    name += {digits[static_cast<unsigned char>(each) / 16], digits[static_cast<unsigned char>(each) % 16]};
  }
  return name;
}

response too_many_requests(clock::duration wait) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(wait);
  return response(error(429)).with_header("Retry-After", std::to_string(seconds.count()));
}

/// A token bucket for each of some keys, kept as the time when it will be full again.
struct alignas(64) buckets {
  struct bucket {
    stored_key key;
    clock::time_point full_at;
  };
  using bucket_list = std::list<bucket, pool_allocator<bucket>>;

  clock::time_point& find(const stored_key& key, clock::time_point now, std::size_t most) {
    if (const auto found = by_key.find(key); found != by_key.end()) {
      by_last_use.splice(by_last_use.end(), by_last_use, found->second);
      return found->second->full_at;
    }
    // A full bucket is as good as none. Two go for each that comes, so the list shrinks again after a crowd.
    for (int count = 0; count < 2 && !by_key.empty(); ++count) {
      if (by_key.size() < most && by_last_use.front().full_at > now) break;
      by_key.erase(by_last_use.front().key);
      by_last_use.pop_front();
    }
    bucket_list added = {{key, now}};
    by_key.emplace(key, added.begin());
    by_last_use.splice(by_last_use.end(), added);
    return by_last_use.back().full_at;
  }

  std::mutex mutex;
  bucket_list by_last_use;
  // No hash, which a client could make collide.
  std::map<stored_key, bucket_list::iterator, std::less<>,
           pool_allocator<std::pair<const stored_key, bucket_list::iterator>>>
      by_key;
};

/// The limit within one process. The keys are spread over several locks, so that threads with different clients seldom
/// wait for each other.
class local_limit {
 public:
  local_limit(rate_limit_options options, clock::duration interval, std::size_t burst)
      : key_of_(std::move(options.key)),
        interval_(interval),
        slack_(interval * static_cast<clock::rep>(burst - 1)),
        shares_(std::bit_floor(std::clamp<std::size_t>(options.max_keys / fewest_keys_in_a_share, 1, most_shares))),
        most_in_a_share_(options.max_keys / shares_.size()) {}

  stored_key key_of(const request& incoming) const {
    return key_of_ ? stored(key_of_(incoming)) : client_key(incoming);
  }

  /// Takes a token, or else says how long it is until there is one.
  clock::duration take(const stored_key& key) {
    const clock::time_point now = clock::now();
    buckets& share = share_of(key);
    const std::lock_guard guard(share.mutex);
    clock::time_point& full_at = share.find(key, now, most_in_a_share_);
    full_at = std::max(full_at, now);
    const clock::duration wait = std::max(full_at - now - slack_, clock::duration::zero());
    if (wait == clock::duration::zero()) full_at += interval_;
    return wait;
  }

  void give_back(const stored_key& key) {
    buckets& share = share_of(key);
    const std::lock_guard guard(share.mutex);
    if (const auto found = share.by_key.find(key); found != share.by_key.end()) found->second->full_at -= interval_;
  }

 private:
  // With secret factors, so that no client can choose which keys its own push out.
  buckets& share_of(const stored_key& key) noexcept {
    std::uint64_t sum = 0;
    for (std::size_t index = 0; index < key.size(); ++index) {
      sum += (factors_[2 * index] * (key[index] >> 32)) + (factors_[(2 * index) + 1] * (key[index] & UINT32_MAX));
    }
    return shares_[(sum >> 58) & (shares_.size() - 1)];
  }

  const std::function<std::string(const request&)> key_of_;
  const clock::duration interval_;
  const clock::duration slack_;
  const std::array<std::uint64_t, 8> factors_ = detail::random_value<std::array<std::uint64_t, 8>>();
  std::vector<buckets> shares_;
  const std::size_t most_in_a_share_;
};

class rate_filter final : public detail::filter {
 public:
  rate_filter(rate_limit_options options, clock::duration interval, std::size_t burst)
      : limit_(std::move(options), interval, burst) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& /*steps*/) override {
    const clock::duration wait = limit_.take(limit_.key_of(incoming));
    if (wait == clock::duration::zero()) return std::nullopt;
    return too_many_requests(wait);
  }

 private:
  local_limit limit_;
};

/// The limit in a store. This process also counts what it has let in. A client that has used up its share here alone is
/// thus refused without a question to the store, and the counts are at hand when the store is not.
class shared_limit : public std::enable_shared_from_this<shared_limit> {
 public:
  shared_limit(const rate_limit_options& options, clock::duration interval, std::size_t burst)
      : local_(options, interval, burst),
        store_(options.store),
        timeout_(options.store_timeout),
        interval_(interval),
        burst_(burst) {}

  xfuture<response> admit(request incoming, next rest) {
    const std::shared_ptr<shared_limit> kept = shared_from_this();
    const stored_key key = local_.key_of(incoming);
    clock::duration wait = local_.take(key);
    if (wait == clock::duration::zero() && may_ask_store()) {
      const result<clock::duration> verdict = co_await settle(xf::timeout(ask_store(key), timeout_));
      if (this_task::token().requested()) confirm_cancel();
      verdict ? note_answer() : note_failure(verdict.error());
      if (verdict) wait = *verdict;
      if (wait > clock::duration::zero()) local_.give_back(key);
    }
    if (wait > clock::duration::zero()) co_return too_many_requests(wait);
    co_return co_await rest(std::move(incoming));
  }

 private:
  static constexpr clock::time_point at_once = clock::time_point::min();

  // A coroutine, so that what a store throws is a failure like any other.
  xfuture<clock::duration> ask_store(const stored_key& key) const {
    co_return co_await store_(name_in_store(key), interval_, burst_);
  }

  // While the store is away, one request in each pause waits for it.
  bool may_ask_store() noexcept {
    clock::time_point due = next_try_.load();
    if (due == at_once) return true;
    return clock::now() >= due && next_try_.compare_exchange_strong(due, clock::after(pause_after_store_failure));
  }

  void note_answer() noexcept {
    if (next_try_.load() == at_once || next_try_.exchange(at_once) == at_once) return;
    log(log_level::info, "the store of a rate limit is back");
  }

  void note_failure(const xf::error& why) noexcept {
    if (next_try_.exchange(clock::after(pause_after_store_failure)) != at_once) return;
    log(log_level::warning, "a rate limit counts in this process alone until its store is back", why.message());
  }

  local_limit local_;
  const rate_store store_;
  const clock::duration timeout_;
  const clock::duration interval_;
  const std::size_t burst_;
  std::atomic<clock::time_point> next_try_{at_once};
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
  if (!options.store) return detail::make_filter<rate_filter>(std::move(options), interval, burst);

  detail::require_option(options.store_timeout > clock::duration::zero(), "rate_limit",
                         "store_timeout is not positive");
  return [limit = std::make_shared<shared_limit>(options, interval, burst)](request incoming, const next& rest) {
    return limit->admit(std::move(incoming), rest);
  };
}

}  // namespace xf::http
