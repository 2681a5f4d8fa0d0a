#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/api/detail/shape.hpp>
#include <xfuture/api/invalid.hpp>

namespace xf::api::detail {

/// Where a value is, as a list on the stack. The whole value is a null pointer to one.
struct place {
  static constexpr std::size_t by_key = SIZE_MAX;

  const place* above;
  std::string_view key = {};
  std::size_t index = by_key;
};

/// The faults of one request or one text.
class fault_list {
 public:
  static constexpr std::size_t most_listed = 100;

  /// Where the faults that follow are.
  std::string_view in;

  /// With those that are not listed.
  std::size_t count() const noexcept { return count_; }
  /// Then there is no use in looking for more.
  bool has_overflowed() const noexcept { return count_ > most_listed; }

  void add(const place* where, std::string problem) { add(where, "", std::move(problem)); }
  /// Calls a user's `validate()` or codec, and adds what that refuses.
  template <class F>
  void guard(const place* where, const F& call) {
    try {
      call();
    } catch (const invalid& refusal) {
      for (const fault& each : refusal.faults()) add(where, each.pointer, each.detail);
      if (refusal.faults().empty()) add(where, "is not valid");
    }
  }

  /// Asks `is_crowded` of a container that has it, and adds a fault if it is. A table spreads its keys anew as it
  /// grows, so ask for each key and then for the whole.
  bool add_if_crowded(const place* where, const shape& type, const void* table, const void* key) {
    if (type.is_crowded == nullptr || !type.is_crowded(table, key)) return false;
    add(where, "has more than " + std::to_string(most_keys_in_a_bucket) + " keys whose hashes collide");
    return true;
  }

  /// Each throws `invalid`: as a 422, or with no status.
  [[noreturn]] void refuse_request();
  [[noreturn]] void refuse_text();

 private:
  void add(const place* where, std::string_view below, std::string problem);

  std::vector<fault> listed_;
  std::size_t count_ = 0;
};

}  // namespace xf::api::detail
