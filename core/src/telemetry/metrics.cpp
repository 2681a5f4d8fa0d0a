#include <xfuture/core/metrics.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include <xfuture/core/error.hpp>

#include "core/src/telemetry/metric_family.hpp"

namespace xf {
namespace detail {
namespace {

constexpr std::size_t most_bounds = 64;

[[noreturn]] void refuse_metric(std::string_view name, std::string_view fault) {
  throw exception(error_kind::argument, "the metric " + std::string(name), fault);
}

bool is_metric_word(std::string_view name) noexcept {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  return !name.empty() && !is_digit(name.front()) && !name.starts_with("__") &&
         std::ranges::all_of(name, [&](char letter) {
           return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
                  (letter >= 'A' && letter <= 'Z');
         });
}

std::string listed(const std::vector<std::string>& labels) {
  std::string all;
  for (const std::string& each : labels) all.append(all.empty() ? "" : ", ").append(each);
  return '{' + all + '}';
}

void check_name(const metric_shape& shape) {
  const std::string& name = shape.name;
  if (!is_metric_word(name)) {
    refuse_metric(name, "a name has only letters, digits and underscores, and starts with no digit and no __");
  }
  if (name.ends_with("_total") != (shape.type == metric_type::counter)) {
    refuse_metric(name, "a counter's name must end in _total, and no other may");
  }
  if (name.ends_with("_bucket") || name.ends_with("_sum") || name.ends_with("_count")) {
    refuse_metric(name, "a name that ends in _bucket, _sum or _count would be read as a part of a histogram");
  }
}

void check_labels(const metric_shape& shape) {
  for (const std::string& each : shape.labels) {
    if (!is_metric_word(each) || each == "le" || each == "quantile") {
      refuse_metric(shape.name, '"' + each + "\" cannot be the name of a label");
    }
    if (std::ranges::count(shape.labels, each) != 1) refuse_metric(shape.name, "it has the label " + each + " twice");
  }
}

void check_bounds(const metric_shape& shape) {
  const std::vector<double>& bounds = shape.bounds;
  if (shape.type != metric_type::histogram && !bounds.empty()) refuse_metric(shape.name, "only a histogram has bounds");
  if (bounds.size() > most_bounds) refuse_metric(shape.name, "it has more than 64 bounds");
  if (!std::ranges::all_of(bounds, [](double each) { return std::isfinite(each); }) ||
      std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end()) {
    refuse_metric(shape.name, "its bounds must be finite, and each above the one before");
  }
}

void check_same(const metric_shape& earlier, const metric_shape& wanted) {
  if (earlier.type != wanted.type) refuse_metric(wanted.name, "it exists as a " + std::string(name_of(earlier.type)));
  if (earlier.labels != wanted.labels)
    refuse_metric(wanted.name, "it exists with the labels " + listed(earlier.labels));
  if (earlier.bounds != wanted.bounds) refuse_metric(wanted.name, "it exists with other bounds");
}

// Null for a default handle.
metric_series* series_of(const metric_handle& handle) {
  if (handle.series == nullptr && handle.family != nullptr) {
    const metric_shape& shape = handle.family->shape;
    refuse_metric(shape.name, "first give values for its labels " + listed(shape.labels) + " by calling with()");
  }
  return handle.series;
}

double value_of(const metric_handle& handle) {
  const metric_series* const series = series_of(handle);
  return series != nullptr ? series->sum(0) : 0;
}

}  // namespace

class metric_families {
 public:
  metric_families(std::vector<std::string> taken_names, std::weak_ptr<series_budget> budget) noexcept
      : taken_names_(std::move(taken_names)), budget_(std::move(budget)) {}

  metric_handle find_or_make(metric_shape shape, std::string_view help, std::size_t max_series) {
    check_name(shape);
    check_labels(shape);
    check_bounds(shape);
    if (help.empty() || !is_printable(help)) refuse_metric(shape.name, "its help is empty, or is not printable UTF-8");
    if (max_series == 0) refuse_metric(shape.name, "max_series is zero");
    if (std::ranges::count(taken_names_, shape.name) != 0)
      refuse_metric(shape.name, "the library has one of that name");

    const std::lock_guard guard(mutex_);
    const auto found = by_name_.find(shape.name);
    if (found != by_name_.end()) check_same(found->second.family->shape, shape);
    metric_handle handle = found != by_name_.end() ? found->second : metric_family::make(std::move(shape), budget_);
    handle.family->set_description(help, max_series);
    by_name_.try_emplace(handle.family->shape.name, handle);
    return handle;
  }

  std::vector<std::shared_ptr<metric_family>> all() const {
    std::vector<std::shared_ptr<metric_family>> families;
    const std::lock_guard guard(mutex_);
    families.reserve(by_name_.size());
    for (const auto& [name, handle] : by_name_) families.push_back(handle.family);
    return families;
  }

 private:
  const std::vector<std::string> taken_names_;
  const std::weak_ptr<series_budget> budget_;
  mutable std::mutex mutex_;
  std::map<std::string, metric_handle> by_name_;
};

metric_handle metric_handle::with(std::initializer_list<std::string_view> values) const {
  if (family == nullptr) return {};
  const metric_shape& shape = family->shape;
  if (series != nullptr && values.size() == 0) return *this;
  if (series != nullptr && !shape.labels.empty()) refuse_metric(shape.name, "its labels already have their values");
  if (values.size() != shape.labels.size()) {
    refuse_metric(shape.name, "with() needs one value for each of its labels " + listed(shape.labels) + ", and got " +
                                  std::to_string(values.size()));
  }
  return family->series_for(values);
}

}  // namespace detail

void counter::add(double amount) const {
  detail::metric_series* const series = detail::series_of(handle_);
  if (series == nullptr) return;
  if (amount < 0 || std::isnan(amount)) {
    detail::refuse_metric(handle_.family->shape.name, "a counter can only rise: use a gauge");
  }
  series->cell(0).fetch_add(amount, std::memory_order_relaxed);
}

double counter::value() const { return detail::value_of(handle_); }

void gauge::set(double level) const {
  if (auto* const series = detail::series_of(handle_)) series->cell(0).store(level, std::memory_order_relaxed);
}

void gauge::add(double amount) const {
  if (auto* const series = detail::series_of(handle_)) series->cell(0).fetch_add(amount, std::memory_order_relaxed);
}

double gauge::value() const { return detail::value_of(handle_); }

void histogram::observe(double value) const {
  detail::metric_series* const series = detail::series_of(handle_);
  if (series == nullptr) return;
  const detail::metric_shape& shape = handle_.family->shape;
  if (std::isnan(value)) detail::refuse_metric(shape.name, "the value is not a number");
  const auto bucket = static_cast<std::size_t>(std::ranges::lower_bound(shape.bounds, value) - shape.bounds.begin());
  series->cell(bucket).fetch_add(1, std::memory_order_relaxed);
  series->cell(shape.bounds.size() + 1).fetch_add(value, std::memory_order_relaxed);
}

metric_registry::metric_registry() : metric_registry({}, nullptr) {}

metric_registry::metric_registry(std::vector<std::string> taken_names,
                                 const std::shared_ptr<detail::series_budget>& budget)
    : families_(std::make_shared<detail::metric_families>(std::move(taken_names), budget)) {}

counter metric_registry::counter(std::string_view name, std::string_view help, const std::vector<std::string>& labels,
                                 const metric_options& options) const {
  return xf::counter(families_->find_or_make({std::string(name), detail::metric_type::counter, labels, options.bounds},
                                             help, options.max_series));
}

gauge metric_registry::gauge(std::string_view name, std::string_view help, const std::vector<std::string>& labels,
                             const metric_options& options) const {
  return xf::gauge(families_->find_or_make({std::string(name), detail::metric_type::gauge, labels, options.bounds},
                                           help, options.max_series));
}

histogram metric_registry::histogram(std::string_view name, std::string_view help,
                                     const std::vector<std::string>& labels, const metric_options& options) const {
  detail::metric_shape shape{std::string(name), detail::metric_type::histogram, labels, options.bounds};
  if (shape.bounds.empty()) shape.bounds.assign(detail::usual_bounds.begin(), detail::usual_bounds.end());
  return xf::histogram(families_->find_or_make(std::move(shape), help, options.max_series));
}

std::string metric_registry::text() const {
  detail::exposition page;
  for (const auto& each : families_->all()) each->expose(page);
  return page.take();
}

}  // namespace xf
