#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>

// Prometheus's text format.
namespace xf::detail {

/// The upper bounds of a histogram of seconds.
inline constexpr std::array<double, 15> usual_bounds = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                        0.25,   0.5,   1,      2.5,   5,    10,    60};

/// `name="value"`. Prometheus refuses a whole page for one byte that is not UTF-8, so `value` must be.
std::string metric_label(std::string_view name, std::string_view value);

class exposition {
 public:
  /// Starts the metric that the following samples belong to.
  void begin(std::string_view name, std::string_view type, std::string_view help);
  /// `labels` are joined by commas, and may be empty.
  void sample(std::string_view labels, double value) { line("", labels, value); }
  /// Of a histogram. `counts` has one for each bound, and one for what lies past them all.
  void sample(std::string_view labels, std::span<const double> bounds, std::span<const double> counts, double sum);

  std::string take() noexcept { return std::move(text_); }

 private:
  void line(std::string_view suffix, std::string_view labels, double value);

  std::string text_;
  std::string name_;
};

}  // namespace xf::detail
