#include "http/src/message/json_culprit.hpp"

#include <string_view>
#include <utility>

#include "http/src/message/json_trials.hpp"

// The library says what was wrong with a value but not where it is, unless a macro changes its types for the whole
// program. So this changes one value at a time, and looks at how the complaint changes.
namespace xf::http::detail {
namespace {

using document_type = nlohmann::json;

class culprit_search {
 public:
  culprit_search(const document_type& document, std::size_t trials, std::string_view complaint,
                 void (*convert)(const document_type&))
      : document_(document), trials_left_(trials), complaint_(complaint), convert_(convert) {
    constexpr std::string_view before = "] key '";
    constexpr std::string_view after = "' not found";
    const std::size_t start = complaint.find(before);
    if (start == std::string_view::npos || !complaint.ends_with(after)) return;
    complaint.remove_prefix(start + before.size());
    missing_key_ = complaint.substr(0, complaint.size() - after.size());
  }

  // On success, leaves the way to the culprit in `place`.
  bool search(document_type& node, document_type::json_pointer& place) {
    if (trials_left_ == 0) return false;
    if (missing_key_.empty() ? has_wrong_type(node) : lacks_the_key(node)) return true;
    const auto descend = [&](document_type& child, const std::string& name) {
      place.push_back(name);
      if (search(child, place)) return true;
      place.pop_back();
      return false;
    };
    if (node.is_array() && !node.empty()) {
      const std::size_t index = last_reached(node);
      return descend(node[index], std::to_string(index));
    }
    if (!node.is_object()) return false;
    for (auto member = node.begin(); member != node.end() && trials_left_ != 0; ++member) {
      if (descend(*member, member.key())) return true;
    }
    return false;
  }

 private:
  // A value that was accepted would be refused for another reason, and one that was never reached changes nothing.
  bool has_wrong_type(document_type& node) {
    const std::string_view type = node.type_name();
    return complaint_.ends_with(type) &&
           complaint_without(node) == std::string(complaint_.substr(0, complaint_.size() - type.size())) + "binary";
  }

  // The second trial tells a structure from a map, which any new key would upset.
  bool lacks_the_key(document_type& node) {
    if (!node.is_object() || node.contains(missing_key_)) return false;
    node[missing_key_] = json_marker();
    const bool was_wanted = complaint_now() != complaint_;
    node.erase(missing_key_);
    return was_wanted && complaint_without(node).ends_with("at() with binary");
  }

  // Elements are converted in order, and none after the one that fails.
  std::size_t last_reached(document_type& array) {
    std::size_t low = 0;
    for (std::size_t high = array.size(); high - low > 1;) {
      const std::size_t middle = low + ((high - low) / 2);
      (complaint_without(array[middle]) != complaint_ ? low : high) = middle;
    }
    return low;
  }

  std::string complaint_without(document_type& node) {
    document_type kept = std::exchange(node, json_marker());
    std::string complaint = complaint_now();
    node = std::move(kept);
    return complaint;
  }

  std::string complaint_now() {
    if (trials_left_ == 0) return std::string(complaint_);
    --trials_left_;
    try {
      convert_(document_);
      return "";
    } catch (const std::exception& refusal) {
      return refusal.what();
    }
  }

  const document_type& document_;
  std::size_t trials_left_;
  std::string_view complaint_;
  std::string missing_key_;
  void (*convert_)(const document_type&);
};

}  // namespace

std::string find_culprit(nlohmann::json& document, std::size_t text_size, const nlohmann::json::exception& mismatch,
                         void (*convert)(const nlohmann::json&)) {
  nlohmann::json::json_pointer place;
  culprit_search(document, json_trials_for(text_size), mismatch.what(), convert).search(document, place);
  return place.to_string();
}

}  // namespace xf::http::detail
