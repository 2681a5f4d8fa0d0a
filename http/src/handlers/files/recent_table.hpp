#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

namespace xf::http::detail {

/// Values for up to 65,536 keys, in memory that is touched only as it is used. A new key takes the place of the one
/// that was used longest ago among a few. It never allocates, and any number of threads may use it.
template <class Value>
class recent_table {
 public:
  using key_type = std::array<std::uint64_t, 2>;

  static constexpr std::size_t hash_of(const key_type& key) noexcept {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (((key[0] * golden_ratio) + key[1]) * golden_ratio) >> 32;
  }

  /// Calls `use` under a lock with the key's value, which for a new key is `Value()`.
  template <class F>
  auto with(const key_type& key, F use) {
    bucket& nearby = buckets_[hash_of(key) % buckets_.size()];
    const std::lock_guard guard(nearby.mutex);
    entry* chosen = nearby.entries.data();
    for (entry& each : nearby.entries) {
      if (each.key == key || each.last_use < chosen->last_use) chosen = &each;
      if (each.key == key) break;
    }
    if (chosen->key != key) *chosen = {key};
    chosen->last_use = ++nearby.uses;
    return use(chosen->value);
  }

 private:
  struct entry {
    key_type key{};
    std::uint64_t last_use = 0;
    Value value{};
  };
  struct bucket {
    std::mutex mutex;
    std::uint64_t uses = 0;
    std::array<entry, 8> entries{};
  };

  std::array<bucket, 8192> buckets_{};
};

}  // namespace xf::http::detail
