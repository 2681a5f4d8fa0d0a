#pragma once

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Counters, gauges and histograms are copyable handles for any thread, which keep their figures alive. Changing one
// takes no lock. A default one counts nothing, for code whose metrics are optional.
namespace xf {
namespace detail {

class metric_family;
class metric_families;
struct metric_series;
class series_budget;

/// A whole metric, or one of its series.
struct metric_handle {
  metric_handle with(std::initializer_list<std::string_view> values) const;

  std::shared_ptr<metric_family> family;
  metric_series* series = nullptr;  // null while its labels have no values
};

// A conversion to a string happens in the caller's expression, so the string outlasts the view.
inline std::string_view label_text(std::string_view text) noexcept { return text; }
inline std::string_view label_text(const std::string& text) noexcept { return text; }
inline std::string_view label_text(const char* text) noexcept { return text; }

}  // namespace detail

struct metric_options {
  /// How many sets of label values it may have. Further ones count under the one whose values are all "(other)", and so
  /// does a set with a value of more than 256 bytes, or one that is not printable UTF-8. The series of `http::metrics`
  /// also count in the server's `max_memory`, and get at most an eighth of it.
  std::size_t max_series = 2000;
  /// The upper bounds of a histogram's buckets: at most 64, in rising order. The default is for seconds, from 0.5 ms to
  /// a minute.
  std::vector<double> bounds = {};
};

/// A sum that only rises.
class counter {
 public:
  counter() noexcept = default;

  /// The series with those values, in the order of the labels. Only its first use takes a lock.
  /// Throws an `argument` error if there are more or fewer values than labels, as the other methods do without `with`.
  template <class... Values>
  [[nodiscard]] counter with(const Values&... values) const {
    return counter(handle_.with({detail::label_text(values)...}));
  }

  /// Throws an `argument` error unless `amount` is zero or more.
  void add(double amount = 1) const;
  double value() const;

 private:
  friend class metric_registry;

  explicit counter(detail::metric_handle handle) noexcept : handle_(std::move(handle)) {}

  detail::metric_handle handle_;
};

/// A level that rises and falls.
class gauge {
 public:
  gauge() noexcept = default;

  /// As `counter::with`.
  template <class... Values>
  [[nodiscard]] gauge with(const Values&... values) const {
    return gauge(handle_.with({detail::label_text(values)...}));
  }

  void set(double level) const;
  /// `amount` may be negative.
  void add(double amount) const;
  double value() const;

 private:
  friend class metric_registry;

  explicit gauge(detail::metric_handle handle) noexcept : handle_(std::move(handle)) {}

  detail::metric_handle handle_;
};

/// How many values fell into each of a fixed set of ranges, and their sum.
class histogram {
 public:
  histogram() noexcept = default;

  /// As `counter::with`.
  template <class... Values>
  [[nodiscard]] histogram with(const Values&... values) const {
    return histogram(handle_.with({detail::label_text(values)...}));
  }

  /// Throws an `argument` error if `value` is not a number.
  void observe(double value) const;
  /// In seconds.
  template <class Rep, class Period>
  void observe(std::chrono::duration<Rep, Period> time) const {
    observe(std::chrono::duration<double>(time).count());
  }

 private:
  friend class metric_registry;

  explicit histogram(detail::metric_handle handle) noexcept : handle_(std::move(handle)) {}

  detail::metric_handle handle_;
};

/// Metrics by their names. A copyable handle for any thread. `http::metrics` is one, with a page that shows them.
class metric_registry {
 public:
  metric_registry();
  // Never moved from, so that no handle is ever empty.
  metric_registry(const metric_registry&) noexcept = default;
  metric_registry& operator=(const metric_registry&) noexcept = default;
  ~metric_registry() = default;

  /// Each makes the metric, or gives the one that has that name, which then takes the new `help` and `max_series`.
  /// They throw an `argument` error if that has another type, other labels or other bounds, if `help` is empty, and for
  /// a name that Prometheus would refuse or misread. A counter's name ends in `_total`, and no other does.
  xf::counter counter(std::string_view name, std::string_view help, const std::vector<std::string>& labels = {},
                      const metric_options& options = {}) const;
  xf::gauge gauge(std::string_view name, std::string_view help, const std::vector<std::string>& labels = {},
                  const metric_options& options = {}) const;
  xf::histogram histogram(std::string_view name, std::string_view help, const std::vector<std::string>& labels = {},
                          const metric_options& options = {}) const;

  /// The figures, in Prometheus's text format.
  std::string text() const;

 protected:
  /// For a registry whose page has further metrics, under names that nobody else may take. It does not keep
  /// the budget alive.
  metric_registry(std::vector<std::string> taken_names, const std::shared_ptr<detail::series_budget>& budget);

 private:
  std::shared_ptr<detail::metric_families> families_;
};

}  // namespace xf
