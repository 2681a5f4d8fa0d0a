#include <string_view>

#include "http/src/json/document.hpp"
#include "http/src/json/faults.hpp"

// The watch knows where a number, a boolean or a string was wanted. Of an object or an array, the library says what was
// wrong but not where. So this changes one value at a time, and looks at how the complaint changes.
namespace xf::http::detail {
namespace {

bool is_about_length(std::string_view complaint) noexcept {
  return complaint.starts_with("[json.exception.out_of_range.401]");
}

class mismatch_search {
 public:
  mismatch_search(json_trials& trials, std::string_view complaint) : trials_(trials), complaint_(complaint) {
    constexpr std::string_view before = "] key '";
    constexpr std::string_view after = "' not found";
    const std::size_t start = complaint.find(before);
    if (start == std::string_view::npos || !complaint.ends_with(after)) return;
    complaint.remove_prefix(start + before.size());
    missing_key_ = complaint.substr(0, complaint.size() - after.size());
  }

  nlohmann::json* search(nlohmann::json& node) {
    if (trials_.are_spent()) return nullptr;
    if (missing_key_.empty() ? has_wrong_type(node) || is_too_short(node) : lacks_the_key(node)) return &node;
    if (node.is_array() && !node.empty()) return search(node[last_reached(node)]);
    if (!node.is_object()) return nullptr;
    for (nlohmann::json& member : node) {
      if (nlohmann::json* const found = search(member)) return found;
    }
    return nullptr;
  }

 private:
  // A value that was accepted would be refused for another reason, and one that was never reached changes nothing.
  bool has_wrong_type(nlohmann::json& node) {
    const std::string_view type = node.type_name();
    return complaint_.ends_with(type) &&
           complaint_without(node) == std::string(complaint_.substr(0, complaint_.size() - type.size())) + "binary";
  }

  bool is_too_short(nlohmann::json& node) {
    if (!node.is_array() || !complaint_.ends_with("index " + std::to_string(node.size()) + " is out of range"))
      return false;
    nlohmann::json longer = node;
    longer.push_back(json_marker());
    const json_change replaced(node, std::move(longer));
    return complaint_now() != complaint_;
  }

  // The second trial tells a structure from a map, which any new key would upset.
  bool lacks_the_key(nlohmann::json& node) {
    if (!node.is_object() || node.contains(missing_key_)) return false;
    node[missing_key_] = json_marker();
    const bool was_wanted = complaint_now() != complaint_;
    node.erase(missing_key_);
    return was_wanted && complaint_without(node).ends_with("at() with binary");
  }

  // Elements are converted in order, and none after the one that fails.
  std::size_t last_reached(nlohmann::json& array) {
    std::size_t low = 0;
    for (std::size_t high = array.size(); high - low > 1;) {
      const std::size_t middle = low + ((high - low) / 2);
      (complaint_without(array[middle]) != complaint_ ? low : high) = middle;
    }
    return low;
  }

  std::string complaint_without(nlohmann::json& node) {
    const json_change replaced(node, json_marker());
    return complaint_now();
  }

  std::string complaint_now() { return trials_.are_spent() ? std::string(complaint_) : trials_.complaint(); }

  json_trials& trials_;
  std::string_view complaint_;
  std::string missing_key_;
};

// A `from_json` may have converted a copy, which is known only by its value.
const nlohmann::json* find_refused(const nlohmann::json& document, const json_watch::refusal& refusal) {
  const nlohmann::json* same = nullptr;
  const nlohmann::json* equal = nullptr;
  std::size_t equals = 0;
  for_each_leaf(document, [&](const nlohmann::json& leaf, json_field /*field*/) {
    if (&leaf == refusal.place) same = &leaf;
    if (leaf.is_null() || leaf.type() != refusal.value.type() || leaf != refusal.value) return;
    equal = &leaf;
    ++equals;
  });
  return same != nullptr || equals != 1 ? same : equal;
}

// The library names the call that failed, such as "cannot use at() with null", where a client needs the type.
std::string wanted_type(json_trials& trials, nlohmann::json* value, std::string_view explanation) {
  bool wants_array = explanation.ends_with("object") || explanation.find("numeric argument") != std::string_view::npos;
  if (value != nullptr && !value->is_structured() && explanation.starts_with("cannot use at()")) {
    const json_change replaced(*value, nlohmann::json::object());
    wants_array = trials.complaint().ends_with("at() with object");
  }
  return std::string("type must be ") + (wants_array ? "array" : "object") + ", but is" +
         std::string(explanation.substr(explanation.rfind(' ')));
}

}  // namespace

json_fault find_mismatch(json_trials& trials, const json_watch& watch, const nlohmann::json::exception& mismatch) {
  const std::string explanation(explanation_of(mismatch));
  if (watch.last_refusal && watch.last_refusal->complaint == mismatch.what()) {
    if (const nlohmann::json* const found = find_refused(trials.document, *watch.last_refusal))
      return {found, explanation};
  }
  nlohmann::json* const found = mismatch_search(trials, mismatch.what()).search(trials.document);
  if (explanation.starts_with("cannot use ")) return {found, wanted_type(trials, found, explanation)};
  return {found, is_about_length(mismatch.what()) ? "the array has too few elements" : explanation};
}

}  // namespace xf::http::detail
