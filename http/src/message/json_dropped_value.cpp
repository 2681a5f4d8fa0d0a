#include <algorithm>
#include <map>
#include <set>

#include "http/src/message/json_faults.hpp"

// A value is a suspect if `to_json` does not write it back. That is also true of one that the program's own code
// ignores or tidies, so each suspect is then tried.
namespace xf::http::detail {
namespace {

class drop_search {
 public:
  drop_search(json_trials& trials, nlohmann::json written) : trials_(trials), written_(std::move(written)) {}

  std::optional<json_loss> run() { return compare(trials_.document, written_, {}); }

 private:
  using field_values = std::map<json_field, std::multiset<nlohmann::json>>;

  std::optional<json_loss> compare(nlohmann::json& sent, const nlohmann::json& kept, json_field field) {
    if (kept.is_primitive()) {
      if (kept.is_number_float() || sent == kept || !is_unknown_name(sent, kept, field)) return std::nullopt;
      return json_loss{&sent, "the value is not one of those that its field can have"};
    }
    if (sent.type() != kept.type() || kept.empty()) return std::nullopt;
    if (sent.is_array() && sent.size() > kept.size() && is_too_long(sent, kept.size(), field)) {
      return json_loss{&sent, "the array has too many elements"};
    }
    std::optional<json_loss> loss;
    for (std::size_t at = 0; sent.is_array() && at < sent.size() && !loss; ++at) {
      loss = compare(sent[at], kept[std::min(at, kept.size() - 1)], element_of(field));
    }
    if (!sent.is_object()) return loss;
    // A trial takes a member out and puts it back, so this goes by the keys that were kept.
    for (auto member = kept.begin(); member != kept.end() && !loss; ++member) {
      const auto found = sent.find(member.key());
      if (found != sent.end()) loss = compare(*found, *member, member_of(field, member.key()));
    }
    return loss;
  }

  bool is_first_trial(json_field field) { return !trials_.are_spent() && tried_.insert(field).second; }

  // A set also comes back shorter, but it reads every element and needs none.
  bool is_too_long(nlohmann::json& array, std::size_t kept, json_field field) {
    const auto converts = [&](std::size_t size, bool with_marker) {
      nlohmann::json start(array.begin(), array.begin() + static_cast<std::ptrdiff_t>(size));
      if (with_marker) start.push_back(json_marker());
      const json_changes replaced(array, std::move(start));
      return trials_.complaint().empty();
    };
    return is_first_trial(field) && converts(kept, true) && !converts(kept - 1, false);
  }

  // NLOHMANN_JSON_SERIALIZE_ENUM gives its first value for anything that it does not know.
  bool is_unknown_name(nlohmann::json& sent, const nlohmann::json& kept, json_field field) {
    if (!values_) values_ = values_in(written_);
    const std::multiset<nlohmann::json>& values = (*values_)[field];
    if (values.contains(sent) || !is_first_trial(field)) return false;  // a set has an order of its own
    const auto changes_nothing = [&] {
      const std::optional<nlohmann::json> written = trials_.written();
      return written && values_in(*written)[field] == values;
    };
    if (const json_changes replaced(sent, json_marker()); !changes_nothing()) return false;

    // Anything is taken there, unless nothing is read there at all.
    const nlohmann::json::json_pointer place = trials_.place_of(&sent);
    if (place.empty()) return true;
    nlohmann::json& parent = trials_.document.at(place.parent_pointer());
    if (parent.is_array()) return true;
    auto& members = parent.get_ref<nlohmann::json::object_t&>();
    auto member = members.extract(place.back());
    const bool is_missed = !changes_nothing();
    members.insert(std::move(member));
    return is_missed || (kept.is_string() && !kept.get_ref<const std::string&>().empty() && has_only_defaults(parent));
  }

  // As the macros that end in WITH_DEFAULT read an object. They read each key that they write, and an enum's default
  // is mostly its first value, so that no trial tells an unknown name from a missing one.
  bool has_only_defaults(nlohmann::json& object) {
    if (const json_changes replaced(object, nlohmann::json::object()); !trials_.complaint().empty()) return false;
    const json_changes replaced(object, json_marker());
    return trials_.complaint().ends_with("value() with binary");
  }

  static field_values values_in(const nlohmann::json& written) {
    field_values values;
    for_each_leaf(written, [&](const nlohmann::json& leaf, json_field field) {
      if (!leaf.is_number_float()) values[field].insert(leaf);
    });
    return values;
  }

  json_trials& trials_;
  const nlohmann::json written_;
  std::optional<field_values> values_;
  std::set<json_field> tried_;
};

}  // namespace

std::optional<json_loss> find_dropped_value(json_trials& trials) {
  if (trials.target.round_trip == nullptr || !trials.may_drop_values()) return std::nullopt;
  trials.begin_search();
  std::optional<nlohmann::json> written = trials.written();
  return written ? drop_search(trials, std::move(*written)).run() : std::nullopt;
}

}  // namespace xf::http::detail
