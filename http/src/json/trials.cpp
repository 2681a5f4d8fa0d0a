#include "http/src/json/trials.hpp"

#include <algorithm>
#include <new>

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

json_trials::json_trials(nlohmann::json& tried, std::size_t text_size, json_target& type, token stop) noexcept
    : document(tried),
      target(type),
      stop_(std::move(stop)),
      allowed_(std::clamp<std::size_t>(bytes_in_all_trials / std::max<std::size_t>(text_size, 1), 16, 128)) {}

std::string json_trials::complaint() {
  if (stop_.requested()) xf::error::cancelled().raise();
  ++made_;
  try {
    target.convert(document);
    return {};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const nlohmann::json::exception& refusal) {
    return refusal.what();
  } catch (...) {
    return "refused";
  }
}

std::optional<nlohmann::json> json_trials::written() { return complaint().empty() ? written_by(target) : std::nullopt; }

std::optional<nlohmann::json> written_by(const json_target& target) {
  try {
    return target.write();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    return std::nullopt;
  }
}

nlohmann::json::json_pointer json_trials::place_of(const nlohmann::json* value) const {
  nlohmann::json::json_pointer place;
  find_place(document, value, place);
  return place;
}

}  // namespace xf::http::detail
