#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/error.hpp>
#include <xfuture/core/runtime.hpp>

// What servers and clients both do with the arguments of their constructors.
namespace xf::http::detail {

/// A size or a time among the options, under its name.
struct named_limit {
  template <class Amount>
  named_limit(std::string_view called, Amount value) noexcept : name(called), is_positive(value > Amount{}) {}

  std::string_view name;
  bool is_positive;
};

/// Throws an `argument` error that names the first of them which is not positive.
inline void require_positive(std::string_view whose, std::initializer_list<named_limit> limits) {
  for (const named_limit& each : limits) {
    if (!each.is_positive) throw exception(error_kind::argument, whose, std::string(each.name) + " is not positive");
  }
}

inline std::vector<loop_handle> loops_of(const runtime& workers) {
  std::vector<loop_handle> loops;
  loops.reserve(workers.size());
  for (std::size_t index = 0; index < workers.size(); ++index) loops.push_back(workers.at(index));
  return loops;
}

}  // namespace xf::http::detail
