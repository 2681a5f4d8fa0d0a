#include "http/src/message/json_trials.hpp"

#include <algorithm>
#include <cmath>

namespace xf::http::detail {
namespace {

constexpr std::size_t bytes_in_all_trials = std::size_t{2} << 20;

bool find_place(const nlohmann::json& node, const nlohmann::json* wanted, nlohmann::json::json_pointer& place) {
  if (&node == wanted) return true;
  if (!node.is_structured()) return false;
  for (const auto& child : node.items()) {
    if (!find_place(child.value(), wanted, place)) continue;
    place = nlohmann::json::json_pointer() / child.key() / place;
    return true;
  }
  return false;
}

}  // namespace

void json_contents::add_written(const nlohmann::json& written) {
  for_each_leaf(written, [this](const nlohmann::json& leaf, json_field /*field*/) {
    if (leaf.is_number()) numbers.push_back(leaf.get<long double>());
  });
}

json_trials::json_trials(nlohmann::json& tried, std::size_t text_size, const json_target& type) noexcept
    : document(tried),
      target(type),
      allowed_(std::clamp<std::size_t>(bytes_in_all_trials / std::max<std::size_t>(text_size, 1), 16, 128)) {}

template <class F>
auto json_trials::attempt(F convert) -> std::optional<decltype(convert())> {
  ++made_;
  try {
    return convert();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& refusal) {
    complaint_ = refusal.what();
  } catch (...) {
    complaint_.clear();
  }
  return std::nullopt;
}

std::optional<std::vector<long double>> json_trials::numbers() {
  return attempt([this] {
    json_contents seen = target.inspect(document);
    may_drop_values_ = seen.may_drop_values;
    std::erase_if(seen.numbers, [](long double number) { return std::isnan(number); });
    return std::move(seen.numbers);
  });
}

std::optional<nlohmann::json> json_trials::written() {
  return attempt([this] { return target.round_trip(document); });
}

std::string json_trials::complaint() {
  const auto convert = [this] {
    target.convert(document);
    return true;
  };
  if (attempt(convert)) return {};
  return complaint_.empty() ? "refused" : complaint_;
}

nlohmann::json::json_pointer json_trials::place_of(const nlohmann::json* value) const {
  nlohmann::json::json_pointer place;
  find_place(document, value, place);
  return place;
}

}  // namespace xf::http::detail
