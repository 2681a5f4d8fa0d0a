#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <xfuture/http/detail/json_readers.hpp>

namespace xf::http::detail {

/// The numbers of a document that parsing has made whole, such as 2.0000000000000000001 and 1e-400.
class rounded_numbers {
 public:
  /// For each floating-point number, once it has its place.
  void note(const nlohmann::json& value, std::string_view text);
  /// After the last.
  void sort() noexcept;
  bool contains(const nlohmann::json& value) const noexcept;

 private:
  // A member that replaces one of the same key may take its address, so the latest note of a place is what counts.
  struct noted {
    const nlohmann::json* place;
    std::uint32_t order;
    bool is_rounded;
  };

  std::vector<noted> notes_;  // from the first rounded number on
  bool has_exact_ = false;
};

/// Of a number or a boolean, in a type that holds each exactly.
long double number_in(const nlohmann::json& value) noexcept;

/// What a cast of the number or boolean `value` to `type` would lose. Empty if nothing.
std::string_view loss_in_cast(const nlohmann::json& value, json_number_type type, const rounded_numbers& rounded);

}  // namespace xf::http::detail
