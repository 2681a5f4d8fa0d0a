#include "core/internal/exposition.hpp"

#include <charconv>
#include <cmath>

namespace xf::detail {
namespace {

std::string decimal(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  const bool is_moderate = value == 0 || (std::abs(value) >= 1e-9 && std::abs(value) < 1e21);
  const std::chars_format format = is_moderate ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 64> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value, format).ptr};
}

// A line feed, a backslash and any of `others` get a backslash.
void append_escaped(std::string& out, std::string_view text, std::string_view others) {
  for (const char letter : text) {
    if (letter == '\n' || letter == '\\' || others.find(letter) != std::string_view::npos) out += '\\';
    out += letter == '\n' ? 'n' : letter;
  }
}

}  // namespace

std::string metric_label(std::string_view name, std::string_view value) {
  std::string label = std::string(name) + "=\"";
  append_escaped(label, value, "\"");
  return label + '"';
}

void exposition::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  text_.append("# HELP ").append(name).append(" ");
  append_escaped(text_, help, "");
  text_.append("\n# TYPE ").append(name).append(" ").append(type).append("\n");
}

void exposition::sample(std::string_view labels, std::span<const double> bounds, std::span<const double> counts,
                        double sum) {
  const std::string before_bound = std::string(labels) + (labels.empty() ? "" : ",");
  double count = 0;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    count += counts[index];
    line("_bucket", before_bound + metric_label("le", index == bounds.size() ? "+Inf" : decimal(bounds[index])), count);
  }
  line("_sum", labels, sum);
  line("_count", labels, count);
}

void exposition::line(std::string_view suffix, std::string_view labels, double value) {
  text_.append(name_).append(suffix);
  if (!labels.empty()) text_.append("{").append(labels).append("}");
  text_.append(" ").append(decimal(value)).append("\n");
}

}  // namespace xf::detail
