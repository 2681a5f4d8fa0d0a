#pragma once

#include <cstdint>
#include <optional>

#include <xfuture/core/clock.hpp>

namespace xfetch {

/// One line on the terminal of standard error, which is ended when this is destroyed.
class progress_bar {
 public:
  static constexpr auto time_between_frames = std::chrono::milliseconds(100);

  explicit progress_bar(std::optional<std::uint64_t> total);
  progress_bar(const progress_bar&) = delete;
  progress_bar& operator=(const progress_bar&) = delete;
  ~progress_bar();

  /// With zero, only the time and the rate move on.
  void add(std::uint64_t count);

 private:
  void draw();

  const std::optional<std::uint64_t> total_;
  const xf::clock::time_point start_ = xf::clock::now();
  xf::clock::time_point drawn_;
  std::uint64_t done_ = 0;
};

}  // namespace xfetch
