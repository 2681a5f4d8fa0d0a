#include <array>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include <xfuture/core/detail/pool_allocator.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "http/internal/random.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "net/internal/native_address.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

using xf::detail::pool_allocator;

constexpr clock::duration longest_refill = std::chrono::hours(24 * 365 * 10);
constexpr std::size_t most_shares = 64;
constexpr std::size_t fewest_keys_in_a_share = 1024;

/// A short key with its length in the last byte, or most of a long key's digest with a larger number there.
using stored_key = std::array<std::uint64_t, 4>;

stored_key stored(std::string_view key) {
  std::array<char, sizeof(stored_key)> letters{};
  key.size() < letters.size() ? key.copy(letters.data(), key.size())
                              : detail::digest_of(key).copy(letters.data(), letters.size());
  letters.back() = static_cast<char>(std::min(key.size(), letters.size()));
  return std::bit_cast<stored_key>(letters);
}

// Whoever has one IPv6 address has the whole of its network.
stored_key client_key(const request& incoming) {
  const net::address& client = detail::client_of(incoming);
  const bool is_ipv4 = client.family() == net::address_family::ipv4;
  if (!is_ipv4 && client.family() != net::address_family::ipv6) return stored(client.host());
  const auto* const ip = reinterpret_cast<const char*>(net::detail::native_address::ip_of(client).data());
  return is_ipv4 ? stored({ip, 4}) : stored({ip, 8});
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

/// The keys are spread over several locks, so that threads with different clients seldom wait for each other.
class rate_filter final : public detail::filter {
 public:
  rate_filter(rate_limit_options options, clock::duration interval, std::size_t burst)
      : key_of_(std::move(options.key)),
        interval_(interval),
        slack_(interval * static_cast<clock::rep>(burst - 1)),
        shares_(std::bit_floor(std::clamp<std::size_t>(options.max_keys / fewest_keys_in_a_share, 1, most_shares))),
        most_in_a_share_(options.max_keys / shares_.size()) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& /*steps*/) override {
    const clock::duration wait = take(key_of_ ? stored(key_of_(incoming)) : client_key(incoming));
    if (wait == clock::duration::zero()) return std::nullopt;
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(wait);
    return response(error(429)).with_header("Retry-After", std::to_string(seconds.count()));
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

  const std::function<std::string(const request&)> key_of_;
  const clock::duration interval_;
  const clock::duration slack_;
  const std::array<std::uint64_t, 8> factors_ = detail::random_value<std::array<std::uint64_t, 8>>();
  std::vector<buckets> shares_;
  const std::size_t most_in_a_share_;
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
  return detail::make_filter<rate_filter>(std::move(options), interval, burst);
}

}  // namespace xf::http
