#include "core/src/telemetry/metric_family.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <functional>
#include <new>
#include <thread>

#include <xfuture/core/log.hpp>

#include "core/internal/thread_number.hpp"
#include "core/internal/utf8.hpp"

namespace xf::detail {
namespace {

constexpr std::size_t longest_label_value = 256;
constexpr std::size_t smallest_table = 16;
constexpr std::string_view overflow_value = "(other)";

std::size_t usual_stripes() noexcept {
  static const std::size_t count =
      std::min(std::bit_ceil<std::size_t>(std::thread::hardware_concurrency()), metric_family::most_stripes);
  return count;
}

// The high bits, since those are the ones that a multiplication mixes.
std::size_t first_place(std::uint64_t hash, std::size_t table_size) noexcept {
  return static_cast<std::size_t>(hash >> (64 - std::countr_zero(table_size)));
}

}  // namespace

std::string_view name_of(metric_type type) noexcept {
  return type == metric_type::counter ? "counter" : type == metric_type::gauge ? "gauge" : "histogram";
}

bool is_printable(std::string_view text) noexcept {
  while (!text.empty()) {
    const std::size_t size = first_character_size(text);
    const auto code = static_cast<unsigned char>(text.front());
    if (size == 0 || code == 0x7f || (code < 0x20 && code != '\t' && code != '\n')) return false;
    text.remove_prefix(size);
  }
  return true;
}

metric_series::metric_series(std::span<const std::string_view> label_values, std::size_t stripes, std::size_t cells)
    : values(label_values.begin(), label_values.end()),
      stripes_(stripes),
      lines_in_a_stripe_((cells + 7) / 8),
      lines_(stripes * lines_in_a_stripe_) {}

std::atomic<double>& metric_series::cell(std::size_t index) noexcept {
  return lines_[((thread_number() & (stripes_ - 1)) * lines_in_a_stripe_) + (index / 8)].cells[index % 8];
}

double metric_series::sum(std::size_t index) const noexcept {
  double all = 0;
  for (std::size_t stripe = 0; stripe < stripes_; ++stripe) {
    all += lines_[(stripe * lines_in_a_stripe_) + (index / 8)].cells[index % 8].load(std::memory_order_relaxed);
  }
  return all;
}

std::size_t metric_series::footprint() const noexcept {
  std::size_t all = sizeof(*this) + (lines_.size() * sizeof(cache_line));
  for (const std::string& each : values) all += sizeof(std::string) + each.size();
  return all;
}

/// The handles of the whole metric own this. That of a series holds the anchor of its thread's stripe instead, so that
/// threads which call `with` do not all count on one cache line.
struct metric_family::anchors {
  struct alignas(64) anchor {
    std::shared_ptr<metric_family> family;
  };

  std::array<std::shared_ptr<anchor>, most_stripes> of_stripe;
};

metric_handle metric_family::make(metric_shape given, std::weak_ptr<series_budget> budget) {
  const auto family = std::make_shared<metric_family>(std::move(given), std::move(budget));
  if (family->shape.labels.empty()) return {family, family->overflow_.get()};
  const auto all = std::make_shared<anchors>();
  for (auto& each : all->of_stripe) {
    each = std::make_shared<anchors::anchor>();
    each->family = family;
  }
  family->anchors_ = all.get();
  return {std::shared_ptr<metric_family>(all, family.get())};
}

// With a seed that a client cannot know, it cannot choose values that crowd into one part of the table.
metric_family::metric_family(metric_shape given, std::weak_ptr<series_budget> budget)
    : shape(std::move(given)),
      seed_((reinterpret_cast<std::uintptr_t>(this) ^
             static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count())) *
            0x9e3779b97f4a7c15U),
      budget_(std::move(budget)),
      overflow_(make_series(std::vector(shape.labels.size(), overflow_value))) {
  index_ = tables_.emplace_back(std::make_unique<table>(smallest_table)).get();
}

std::unique_ptr<metric_series> metric_family::make_series(std::span<const std::string_view> values) const {
  // A histogram has a cell for each bound, one for what lies past them, and one for the sum.
  const std::size_t cells = shape.type == metric_type::histogram ? shape.bounds.size() + 2 : 1;
  return std::make_unique<metric_series>(values, shape.type == metric_type::gauge ? 1 : usual_stripes(), cells);
}

void metric_family::set_description(std::string_view help, std::size_t max_series) {
  const std::lock_guard guard(mutex_);
  help_ = help;
  max_series_ = max_series;
  is_full_ = series_.size() >= max_series_;
}

std::uint64_t metric_family::hash_of(std::span<const std::string_view> values) const noexcept {
  std::uint64_t hash = 0;
  for (const std::string_view each : values) hash = (hash ^ std::hash<std::string_view>()(each)) * (seed_ | 1);
  return hash;
}

metric_series* metric_family::find(std::span<const std::string_view> values, std::uint64_t hash) const noexcept {
  const table& places = *index_.load(std::memory_order_acquire);
  for (std::size_t place = first_place(hash, places.size());; place = (place + 1) & (places.size() - 1)) {
    metric_series* const found = places[place].load(std::memory_order_acquire);
    if (found == nullptr || (found->hash == hash && std::ranges::equal(found->values, values))) return found;
  }
}

void metric_family::insert(table& into, metric_series& added) noexcept {
  std::size_t place = first_place(added.hash, into.size());
  while (into[place].load(std::memory_order_relaxed) != nullptr) place = (place + 1) & (into.size() - 1);
  into[place].store(&added, std::memory_order_release);
}

// Null if the metric is full, or its budget is.
metric_series* metric_family::add(std::span<const std::string_view> values, std::uint64_t hash) {
  // The thread that has just filled the metric may have done so with these very values.
  if (is_full_) return find(values, hash);
  const std::lock_guard guard(mutex_);
  if (metric_series* const found = find(values, hash); found != nullptr || is_full_) return found;
  std::unique_ptr<metric_series> made = make_series(values);
  if (const auto budget = budget_.lock(); budget != nullptr && !budget->admit(made->footprint())) return nullptr;
  if (2 * (series_.size() + 1) > tables_.back()->size()) {
    table& larger = *tables_.emplace_back(std::make_unique<table>(2 * tables_.back()->size()));
    for (const auto& each : series_) insert(larger, *each);
    index_.store(&larger, std::memory_order_release);
  }
  metric_series& added = *series_.emplace_back(std::move(made));
  added.hash = hash;
  insert(*tables_.back(), added);
  is_full_ = series_.size() >= max_series_;
  return &added;
}

metric_series& metric_family::overflow(std::string_view cause) noexcept {
  if (!has_overflowed_.load(std::memory_order_relaxed) && !has_overflowed_.exchange(true)) {
    log_warning("a metric counts some values under (other)", {{"metric", shape.name}, {"cause", cause}});
  }
  return *overflow_;
}

metric_handle metric_family::series_for(std::span<const std::string_view> values) {
  const auto choose = [&]() -> metric_series& {
    if (std::ranges::any_of(values, [](std::string_view each) { return each.size() > longest_label_value; })) {
      return overflow("a label's value has more than 256 bytes");
    }
    const std::uint64_t hash = hash_of(values);
    if (metric_series* const found = find(values, hash)) return *found;
    if (!std::ranges::all_of(values, is_printable)) return overflow("a label's value is not printable UTF-8");
    if (std::ranges::equal(overflow_->values, values)) return overflow("the values are all (other)");
    try {
      metric_series* const added = add(values, hash);
      if (added != nullptr) return *added;
      return overflow(is_full_ ? "it has max_series series" : "max_memory has no room for another series");
    } catch (const std::bad_alloc&) {
      return overflow("out of memory");
    }
  };
  metric_series& chosen = choose();
  return {std::shared_ptr<metric_family>(anchors_->of_stripe[thread_number() % most_stripes], this), &chosen};
}

// It formats outside the lock, so that a large page holds up no loop that adds a series.
void metric_family::expose(exposition& page) const {
  std::vector<const metric_series*> shown;
  {
    const std::lock_guard guard(mutex_);
    page.begin(shape.name, name_of(shape.type), help_);
    shown.reserve(series_.size() + 1);
    for (const auto& each : series_) shown.push_back(each.get());
  }
  if (shape.labels.empty() || has_overflowed_) shown.push_back(overflow_.get());

  std::vector<double> counts(shape.bounds.size() + 1);
  for (const metric_series* const each : shown) {
    std::string labels;
    for (std::size_t index = 0; index < shape.labels.size(); ++index) {
      labels.append(index == 0 ? "" : ",").append(metric_label(shape.labels[index], each->values[index]));
    }
    for (std::size_t index = 0; index < counts.size(); ++index) counts[index] = each->sum(index);
    shape.type == metric_type::histogram ? page.sample(labels, shape.bounds, counts, each->sum(counts.size()))
                                         : page.sample(labels, counts.front());
  }
}

}  // namespace xf::detail
