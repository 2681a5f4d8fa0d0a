#pragma once

#include <cstdint>

namespace xf::net::detail {

/// The SplitMix64 generator. The standard distributions differ between libraries, and a seed must mean the same in all.
class seeded_random {
 public:
  explicit seeded_random(std::uint64_t seed) noexcept : state_(seed) {}

  std::uint64_t next() noexcept {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }
  std::uint64_t below(std::uint64_t limit) noexcept { return next() % limit; }
  bool happens(double chance) noexcept { return static_cast<double>(next() >> 11) * 0x1p-53 < chance; }

 private:
  std::uint64_t state_;
};

}  // namespace xf::net::detail
