#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <xfuture/http/detail/json_target.hpp>

// A `from_json` is code that cannot be looked into. What it does with a value shows when that value is changed.
namespace xf::http::detail {

/// No text parses to this, so only a reader that takes anything accepts it.
inline nlohmann::json json_marker() { return nlohmann::json::binary({}); }

/// Hashes of the keys that lead to a value. The elements of an array share them, as they mostly share a type.
struct json_field {
  std::size_t parent = 0;
  std::size_t key = 0;

  friend auto operator<=>(const json_field&, const json_field&) = default;
};

inline json_field member_of(json_field object, const std::string& key) noexcept {
  return {(object.parent * 31) + object.key, std::hash<std::string>()(key)};
}
inline json_field element_of(json_field array) noexcept { return {(array.parent * 31) + 1, array.key}; }

/// Calls `visit` with each value that is neither an object nor an array, and its field.
template <class Json, class F>
void for_each_leaf(Json& node, const F& visit, json_field field = {}) {
  if (!node.is_structured()) return visit(node, field);
  for (auto child = node.begin(); child != node.end(); ++child) {
    for_each_leaf(*child, visit, node.is_object() ? member_of(field, child.key()) : element_of(field));
  }
}

/// Changes values of a document, and puts them back when it goes. Pointers into the document stay valid.
class json_changes {
 public:
  json_changes() = default;
  json_changes(nlohmann::json& value, nlohmann::json replacement) { set(value, std::move(replacement)); }
  json_changes(const json_changes&) = delete;
  json_changes& operator=(const json_changes&) = delete;
  ~json_changes() { undo(); }

  void set(nlohmann::json& value, nlohmann::json replacement) {
    originals_.emplace_back(&value, std::move(replacement)).second.swap(value);
  }
  bool empty() const noexcept { return originals_.empty(); }
  void undo() noexcept {
    for (auto& [value, original] : originals_) value->swap(original);
    keep();
  }
  void keep() noexcept { originals_.clear(); }

 private:
  std::vector<std::pair<nlohmann::json*, nlohmann::json>> originals_;
};

/// Converts a document as it is at the moment, and counts how often.
class json_trials {
 public:
  /// The larger the text, the fewer conversions a search may make.
  json_trials(nlohmann::json& tried, std::size_t text_size, const json_target& type) noexcept;

  /// Each gives nothing if the conversion throws.
  std::optional<std::vector<long double>> numbers();
  std::optional<nlohmann::json> written();
  /// What the conversion throws, or else an empty text.
  std::string complaint();

  /// Whether a search should end. A trial can still be made.
  bool are_spent() const noexcept { return made_ >= allowed_; }
  void begin_search() noexcept { made_ = 0; }
  bool may_drop_values() const noexcept { return may_drop_values_; }
  /// The root's if it is not in the document.
  nlohmann::json::json_pointer place_of(const nlohmann::json* value) const;

  nlohmann::json& document;
  const json_target& target;

 private:
  template <class F>
  auto attempt(F convert) -> std::optional<decltype(convert())>;

  std::size_t allowed_;
  std::size_t made_ = 0;
  bool may_drop_values_ = true;  // until a conversion has shown otherwise
  std::string complaint_;
};

}  // namespace xf::http::detail
