// The strong definitions of the readers. So this file is never joined with others that include their header.
#define XFUTURE_JSON_READER_LINKAGE

#include "http/src/json/watch.hpp"

#include <algorithm>
#include <functional>

namespace xf::http::detail {
namespace {

constinit thread_local json_watch* current_watch = nullptr;

// The kind that nlohmann/json throws, so that a `from_json` which tries several types goes on to the next.
[[noreturn]] void refuse_value(const nlohmann::json& value, const std::string& problem) {
  const auto complain = [&] { return nlohmann::json::type_error::create(302, problem, &value); };
  if (current_watch != nullptr) {
    current_watch->last_refusal = {&value, value.is_structured() ? nlohmann::json() : value, complain().what()};
  }
  throw complain();
}

[[noreturn]] void refuse_type(const nlohmann::json& value, const std::string& wanted) {
  refuse_value(value, "type must be " + wanted + ", but is " + value.type_name());
}

}  // namespace

void require_json_number(const nlohmann::json& value, json_number_type type, bool takes_boolean) {
  if (!value.is_number() && !(takes_boolean && value.is_boolean())) refuse_type(value, "number");
  if (current_watch == nullptr) return;
  const std::string_view loss = loss_in_cast(value, type, current_watch->rounded);
  if (!loss.empty()) refuse_value(value, std::string(loss));
  current_watch->note_read(value);
}

void require_json_type(const nlohmann::json& value, nlohmann::json::value_t type) {
  if (value.type() != type) refuse_type(value, nlohmann::json(type).type_name());
  if (current_watch != nullptr) current_watch->note_read(value);
}

json_watch::json_watch(const rounded_numbers& numbers) noexcept
    : rounded(numbers), outer_(std::exchange(current_watch, this)) {}

json_watch::~json_watch() { current_watch = outer_; }

void json_watch::note_read(const nlohmann::json& value) {
  if (!is_noting_) return;
  if (runs_.empty() || runs_.back().second != &value) runs_.emplace_back(&value, &value);
  runs_.back().second = &value + 1;
}

// A value may have been read twice, so each run is made to reach as far as any before it.
void json_watch::stop_noting() noexcept {
  is_noting_ = false;
  std::ranges::sort(runs_, {}, [](const auto& run) { return run.first; });
  for (std::size_t at = 1; at < runs_.size(); ++at) {
    runs_[at].second = std::max(runs_[at].second, runs_[at - 1].second, std::less());
  }
}

bool json_watch::has_read(const nlohmann::json& value) const noexcept {
  const auto after = std::ranges::upper_bound(runs_, &value, {}, [](const auto& run) { return run.first; });
  return after != runs_.begin() && std::less()(&value, std::prev(after)->second);
}

}  // namespace xf::http::detail
