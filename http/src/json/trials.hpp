#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <xfuture/core/token.hpp>
#include <xfuture/http/json.hpp>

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

/// Changes a value of a document, and puts it back when it goes. Pointers into the document stay valid.
class json_change {
 public:
  json_change(nlohmann::json& value, nlohmann::json replacement) noexcept
      : value_(value), other_(std::move(replacement)) {
    value_.swap(other_);
  }
  json_change(const json_change&) = delete;
  json_change& operator=(const json_change&) = delete;
  ~json_change() { value_.swap(other_); }

 private:
  nlohmann::json& value_;
  nlohmann::json other_;
};

/// Converts a document as it is at the moment, and counts how often. Each trial replaces the target's value.
class json_trials {
 public:
  /// The larger the text, the fewer conversions a search may make.
  json_trials(nlohmann::json& tried, std::size_t text_size, json_target& type, token stop) noexcept;

  /// What the conversion throws, or else an empty text. Throws `cancelled` once that is requested.
  std::string complaint();
  /// What the target writes after it, or nothing if it throws.
  std::optional<nlohmann::json> written();

  bool were_made() const noexcept { return made_ != 0; }
  /// Whether a search should end. A trial can still be made.
  bool are_spent() const noexcept { return made_ >= allowed_; }
  /// The root's if it is not in the document.
  nlohmann::json::json_pointer place_of(const nlohmann::json* value) const;

  nlohmann::json& document;
  json_target& target;

 private:
  token stop_;
  std::size_t allowed_;
  std::size_t made_ = 0;
};

/// Nothing if its `to_json` throws.
std::optional<nlohmann::json> written_by(const json_target& target);

}  // namespace xf::http::detail
