#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "http/src/json/faults.hpp"

// A value is a suspect if the watch has not seen it and `to_json` does not write it back. That is also true of one that
// the program's own code ignores or tidies, so each suspect is then tried.
namespace xf::http::detail {
namespace {

class drop_search {
 public:
  drop_search(json_trials& trials, const json_watch& watch, nlohmann::json written)
      : trials_(trials), watch_(watch), written_(std::move(written)) {}

  std::optional<json_fault> run() { return compare(trials_.document, written_, {}); }

 private:
  using field_values = std::map<json_field, std::multiset<nlohmann::json>>;

  std::optional<json_fault> compare(nlohmann::json& sent, const nlohmann::json& kept, json_field field) {
    if (kept.is_primitive()) {
      if (watch_.has_read(sent)) return std::nullopt;
      if (kept.is_number() && (sent.is_number() || sent.is_boolean())) {
        const std::string_view loss = loss_in_unwatched_cast(sent, kept, field);
        if (!loss.empty() && is_read(sent, field)) return json_fault{&sent, std::string(loss)};
      }
      if (kept.is_number_float() || sent == kept || !is_unknown_name(sent, kept, field)) return std::nullopt;
      return json_fault{&sent, "the value is not one of those that its field can have"};
    }
    if (sent.type() != kept.type() || kept.empty()) return std::nullopt;
    if (sent.is_array() && sent.size() > kept.size() && is_too_long(sent, kept.size(), field)) {
      return json_fault{&sent, "the array has too many elements"};
    }
    std::optional<json_fault> loss;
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

  // An optimiser may have inlined nlohmann's own cast, in a file that lacks our header. A number is taken for cast if
  // its field holds just what a cast makes of it.
  std::string_view loss_in_unwatched_cast(const nlohmann::json& sent, const nlohmann::json& kept, json_field field) {
    const long double number = number_in(sent);
    if (sent.is_number_integer() && number == number_in(kept)) return {};
    if (kept.is_number_float()) {
      const bool is_double = number_in(kept) == static_cast<double>(number);
      if (!is_double && number_in(kept) != static_cast<float>(number)) return {};
      const int digits = is_double ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
      return loss_in_cast(sent, {false, true, digits}, watch_.rounded);
    }
    const std::multiset<nlohmann::json>& values = values_of(field);
    const auto holds = [&](long double whole) {
      return whole < 0 ? values.contains(static_cast<std::int64_t>(whole))
                       : values.contains(static_cast<std::uint64_t>(whole));
    };
    const bool is_whole = sent.is_number() && number == std::trunc(number) && !watch_.rounded.contains(sent);
    if (is_whole && number >= -0x1p63L && number < 0x1p64L && holds(number)) return {};
    // Past an integer's range, a cast of a floating-point number gives anything.
    if (sent.is_number_float() && std::fabs(number) >= 0x1p31L)
      return loss_in_cast(sent, {true, true, 31}, watch_.rounded);
    for (const int bits : {8, 16, 32, 64}) {
      const long double range = std::ldexp(1.0L, bits);
      const long double wrapped = std::trunc(number) - (std::floor(std::trunc(number) / range) * range);
      const bool as_signed = wrapped >= range / 2 && holds(wrapped - range);
      if (as_signed || holds(wrapped))
        return loss_in_cast(sent, {true, as_signed, bits - (as_signed ? 1 : 0)}, watch_.rounded);
    }
    return {};
  }

  bool is_read(nlohmann::json& sent, json_field field) {
    if (trials_.are_spent() || !tried_as_numbers_.insert(field).second) return false;
    const json_change replaced(sent, json_marker());
    return trials_.complaint().ends_with("type must be number, but is binary");
  }

  // A set also comes back shorter, but it reads every element and needs none.
  bool is_too_long(nlohmann::json& array, std::size_t kept, json_field field) {
    const auto converts = [&](std::size_t size, bool with_marker) {
      nlohmann::json start(array.begin(), array.begin() + static_cast<std::ptrdiff_t>(size));
      if (with_marker) start.push_back(json_marker());
      const json_change replaced(array, std::move(start));
      return trials_.complaint().empty();
    };
    return is_first_trial(field) && converts(kept, true) && !converts(kept - 1, false);
  }

  // NLOHMANN_JSON_SERIALIZE_ENUM gives its first value for anything that it does not know.
  bool is_unknown_name(nlohmann::json& sent, const nlohmann::json& kept, json_field field) {
    const std::multiset<nlohmann::json>& values = values_of(field);
    if (values.contains(sent) || !is_first_trial(field)) return false;  // a set has an order of its own
    const auto changes_nothing = [&] {
      const std::optional<nlohmann::json> written = trials_.written();
      return written && values_in(*written)[field] == values;
    };
    if (const json_change replaced(sent, json_marker()); !changes_nothing()) return false;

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
    if (const json_change replaced(object, nlohmann::json::object()); !trials_.complaint().empty()) return false;
    const json_change replaced(object, json_marker());
    return trials_.complaint().ends_with("value() with binary");
  }

  const std::multiset<nlohmann::json>& values_of(json_field field) {
    if (!values_) values_ = values_in(written_);
    return (*values_)[field];
  }

  static field_values values_in(const nlohmann::json& written) {
    field_values values;
    for_each_leaf(written, [&](const nlohmann::json& leaf, json_field field) {
      if (!leaf.is_number_float()) values[field].insert(leaf);
    });
    return values;
  }

  json_trials& trials_;
  const json_watch& watch_;
  const nlohmann::json written_;
  std::optional<field_values> values_;
  std::set<json_field> tried_;
  std::set<json_field> tried_as_numbers_;
};

}  // namespace

bool has_unwatched_value(const nlohmann::json& value, const json_watch& watch) {
  if (value.is_primitive() || value.empty()) return !watch.has_read(value);
  return std::any_of(value.begin(), value.end(),
                     [&](const nlohmann::json& each) { return has_unwatched_value(each, watch); });
}

std::optional<json_fault> find_unwatched_loss(json_trials& trials, const json_watch& watch) {
  std::optional<nlohmann::json> written = written_by(trials.target);
  return written ? drop_search(trials, watch, std::move(*written)).run() : std::nullopt;
}

}  // namespace xf::http::detail
