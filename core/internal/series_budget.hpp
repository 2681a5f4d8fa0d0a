#pragma once

#include <cstddef>

namespace xf::detail {

/// Decides whether the series of a registry's metrics may take more memory. They never give any back. Any thread.
class series_budget {
 public:
  /// Is called under a metric's lock.
  virtual bool admit(std::size_t bytes) noexcept = 0;

 protected:
  ~series_budget() = default;
};

}  // namespace xf::detail
