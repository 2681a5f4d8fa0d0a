#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/metrics.hpp>

#include "core/internal/exposition.hpp"
#include "core/internal/series_budget.hpp"

namespace xf::detail {

enum class metric_type : std::uint8_t { counter, gauge, histogram };

std::string_view name_of(metric_type type) noexcept;
/// Whether it is UTF-8 with no control character but a tab or a line feed.
bool is_printable(std::string_view text) noexcept;

/// What a metric keeps for as long as it lives.
struct metric_shape {
  std::string name;
  metric_type type;
  std::vector<std::string> labels;
  std::vector<double> bounds;
};

/// The figures for one set of label values. Threads are spread over several stripes, each on cache lines of its own,
/// and a figure is the sum of its cells in them all.
struct metric_series {
  metric_series(std::span<const std::string_view> label_values, std::size_t stripes, std::size_t cells);

  /// That of this thread's stripe.
  std::atomic<double>& cell(std::size_t index) noexcept;
  double sum(std::size_t index) const noexcept;
  /// The bytes that it holds.
  std::size_t footprint() const noexcept;

  const std::vector<std::string> values;
  std::uint64_t hash = 0;

 private:
  struct alignas(64) cache_line {
    std::array<std::atomic<double>, 8> cells{};
  };

  const std::size_t stripes_;
  const std::size_t lines_in_a_stripe_;
  std::vector<cache_line> lines_;
};

/// One metric with all its series. None is ever removed, so finding one needs no lock. Any thread.
class metric_family {
 public:
  static constexpr std::size_t most_stripes = 8;

  /// Gives the handle of the whole metric.
  static metric_handle make(metric_shape given, std::weak_ptr<series_budget> budget);
  metric_family(metric_shape given, std::weak_ptr<series_budget> budget);

  void set_description(std::string_view help, std::size_t max_series);
  /// Only through a handle of the whole metric.
  metric_handle series_for(std::span<const std::string_view> values);
  void expose(exposition& page) const;

  const metric_shape shape;

 private:
  /// At most half full, with open addressing.
  using table = std::vector<std::atomic<metric_series*>>;
  struct anchors;

  std::uint64_t hash_of(std::span<const std::string_view> values) const noexcept;
  metric_series* find(std::span<const std::string_view> values, std::uint64_t hash) const noexcept;
  metric_series* add(std::span<const std::string_view> values, std::uint64_t hash);
  metric_series& overflow(std::string_view cause) noexcept;
  std::unique_ptr<metric_series> make_series(std::span<const std::string_view> values) const;
  static void insert(table& into, metric_series& added) noexcept;

  const std::uint64_t seed_;
  const std::weak_ptr<series_budget> budget_;
  const anchors* anchors_ = nullptr;
  std::unique_ptr<metric_series> overflow_;  // without labels, the only series
  std::atomic<const table*> index_{nullptr};
  std::atomic<bool> is_full_{false};
  std::atomic<bool> has_overflowed_{false};

  mutable std::mutex mutex_;
  std::string help_;
  std::size_t max_series_ = 0;
  std::vector<std::unique_ptr<metric_series>> series_;
  std::vector<std::unique_ptr<table>> tables_;  // a reader may still be in an earlier one
};

}  // namespace xf::detail
