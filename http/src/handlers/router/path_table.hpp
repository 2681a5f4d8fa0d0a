#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace xf::http::detail {

/// A hash table from paths to objects, and it owns neither. The standard one divides twice for each lookup, which was
/// a tenth of all that a small request costs outside the kernel. The keys are the program's own, so none is hostile.
template <class T>
class path_table {
 public:
  const T* find(std::string_view path) const noexcept { return entries_[place_of(entries_, path)].value; }

  /// A path that it has keeps its first key.
  void add(std::string_view path, const T& value) {
    if (find(path) != nullptr) return;
    if (4 * (size_ + 1) > entries_.size()) {
      std::vector<entry> larger(2 * entries_.size());
      for (const entry& each : entries_) {
        if (each.value != nullptr) larger[place_of(larger, each.path)] = each;
      }
      entries_.swap(larger);
    }
    entries_[place_of(entries_, path)] = {path, &value};
    ++size_;
  }

 private:
  struct entry {
    std::string_view path;
    const T* value = nullptr;
  };

  static std::size_t hash_of(std::string_view path) noexcept {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    std::uint64_t hash = path.size();
    if (path.size() < 8) {
      for (const char letter : path) hash = (hash << 8U) | static_cast<std::uint8_t>(letter);
    } else {
      for (std::size_t at = 0; at < path.size(); at += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, path.data() + std::min(at, path.size() - 8), 8);
        hash = (hash * golden_ratio) ^ word ^ (word >> 32U);
      }
    }
    return (hash * golden_ratio) >> 32U;
  }

  static std::size_t place_of(const std::vector<entry>& entries, std::string_view path) noexcept {
    const std::size_t mask = entries.size() - 1;
    std::size_t place = hash_of(path) & mask;
    while (entries[place].value != nullptr && entries[place].path != path) place = (place + 1) & mask;
    return place;
  }

  std::vector<entry> entries_ = std::vector<entry>(8);  // a power of two, and at most a quarter full
  std::size_t size_ = 0;
};

}  // namespace xf::http::detail
