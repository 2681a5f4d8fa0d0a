#include "exposition.hpp"

#include <algorithm>
#include <charconv>

namespace xf::http::detail {
namespace {

std::string decimal(double value) {
  std::array<char, 64> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::fixed).ptr};
}

}  // namespace

void histogram::add(clock::duration time) noexcept {
  const double seconds = std::chrono::duration<double>(time).count();
  ++counts_[std::ranges::lower_bound(upper_bounds, seconds) - upper_bounds.begin()];
  seconds_ += seconds;
}

histogram& histogram::operator+=(const histogram& other) noexcept {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus());
  seconds_ += other.seconds_;
  return *this;
}

// Prometheus refuses a whole page for one byte that is not UTF-8, so all but printable ASCII is written as in a URL.
std::string metric_label(std::string_view name, std::string_view value) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string label = std::string(name) + "=\"";
  for (const char letter : value) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code >= 0x7f || letter == '%' || letter == '"' || letter == '\\') {
      label.append({'%', digits[code >> 4], digits[code & 15]});
    } else {
      label += letter;
    }
  }
  return label + '"';
}

void exposition::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  text_.append("# HELP ").append(name).append(" ").append(help).append("\n");
  text_.append("# TYPE ").append(name).append(" ").append(type).append("\n");
}

void exposition::sample(std::string_view labels, const histogram& times) {
  const std::string before_bound = std::string(labels) + (labels.empty() ? "" : ",");
  std::uint64_t count = 0;
  for (std::size_t index = 0; index < times.counts_.size(); ++index) {
    count += times.counts_[index];
    const bool is_last = index == histogram::upper_bounds.size();
    const std::string bound = is_last ? "+Inf" : decimal(histogram::upper_bounds[index]);
    line("_bucket", before_bound + metric_label("le", bound), static_cast<double>(count));
  }
  line("_sum", labels, times.seconds_);
  line("_count", labels, static_cast<double>(count));
}

void exposition::line(std::string_view suffix, std::string_view labels, double value) {
  text_.append(name_).append(suffix);
  if (!labels.empty()) text_.append("{").append(labels).append("}");
  text_.append(" ").append(decimal(value)).append("\n");
}

}  // namespace xf::http::detail
