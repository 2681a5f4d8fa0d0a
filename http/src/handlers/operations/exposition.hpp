#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/core/clock.hpp>

// Prometheus's text format.
namespace xf::http::detail {

/// How many times fell into each of a fixed set of ranges.
class histogram {
 public:
  static constexpr std::array<double, 15> upper_bounds = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                          0.25,   0.5,   1,      2.5,   5,    10,    60};

  void add(clock::duration time) noexcept;
  histogram& operator+=(const histogram& other) noexcept;

 private:
  friend class exposition;

  std::array<std::uint64_t, upper_bounds.size() + 1> counts_{};
  double seconds_ = 0;
};

/// `name="value"`, whatever bytes the value has.
std::string metric_label(std::string_view name, std::string_view value);

class exposition {
 public:
  /// Starts the metric that the following samples belong to.
  void begin(std::string_view name, std::string_view type, std::string_view help);
  /// `labels` are joined by commas, and may be empty.
  void sample(std::string_view labels, double value) { line("", labels, value); }
  void sample(std::string_view labels, const histogram& times);

  std::string take() noexcept { return std::move(text_); }

 private:
  void line(std::string_view suffix, std::string_view labels, double value);

  std::string text_;
  std::string name_;
};

}  // namespace xf::http::detail
