#include <string_view>

#include "http/src/message/json_faults.hpp"

// The library says what was wrong with a value but not where it is, unless a macro changes its types for the whole
// program. So this changes one value at a time, and looks at how the complaint changes.
namespace xf::http::detail {
namespace {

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

  const nlohmann::json* search(nlohmann::json& node) {
    if (trials_.are_spent()) return nullptr;
    if (missing_key_.empty() ? has_wrong_type(node) : lacks_the_key(node)) return &node;
    if (node.is_array() && !node.empty()) return search(node[last_reached(node)]);
    if (!node.is_object()) return nullptr;
    for (nlohmann::json& member : node) {
      if (const nlohmann::json* const found = search(member)) return found;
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
    const json_changes replaced(node, json_marker());
    return complaint_now();
  }

  std::string complaint_now() { return trials_.are_spent() ? std::string(complaint_) : trials_.complaint(); }

  json_trials& trials_;
  std::string_view complaint_;
  std::string missing_key_;
};

}  // namespace

const nlohmann::json* find_mismatch(json_trials& trials, const nlohmann::json::exception& mismatch) {
  return mismatch_search(trials, mismatch.what()).search(trials.document);
}

}  // namespace xf::http::detail
