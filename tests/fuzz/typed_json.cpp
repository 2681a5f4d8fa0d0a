// The typed reader against nlohmann/json: both take the same texts for JSON, and find the same values in them.
#include <cmath>
#include <set>

#include <nlohmann/json.hpp>
#include <xfuture/api/json.hpp>

#include "tests/api/samples.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace xf::fuzz {
namespace {

using nlohmann::json;

struct second_opinion {
  explicit second_opinion(std::string_view input) {
    std::vector<std::set<std::string>> open;
    const auto watch = [&](int depth, json::parse_event_t event, json& parsed) {
      using event_type = json::parse_event_t;
      if (event == event_type::object_start || event == event_type::array_start) is_deep |= depth >= 128;
      if (event == event_type::object_start) open.emplace_back();
      if (event == event_type::object_end) open.pop_back();
      if (event == event_type::key) has_repeats |= !open.back().insert(parsed.get<std::string>()).second;
      return true;
    };
    try {
      value = json::parse(input, watch);
    } catch (const json::parse_error&) {
      is_malformed = true;
    } catch (const json::out_of_range&) {
      has_none = true;  // it stops at a number that no double can hold
    }
    is_malformed |= input.find('\0') != std::string_view::npos;  // it takes one for the end
  }

  json value;
  bool is_malformed = false;
  bool is_deep = false;
  bool has_repeats = false;
  bool has_none = false;
};

template <class T>
std::optional<T> try_to_read(std::string_view input) {
  try {
    return api::from_json<T>(exact_copy(input).view());
  } catch (const api::invalid& refusal) {
    expect(!refusal.faults().empty() && refusal.faults().size() <= 100);
    expect(json::accept(api::to_json(refusal.faults())));
    return std::nullopt;
  }
}

bool is_same_number(const json& ours, const json& theirs, std::string_view key) {
  if (key == "weights")
    return std::abs(ours.get<double>() - theirs.get<double>()) <= (std::abs(theirs.get<double>()) / 1e6) + 2e-45;
  if (key == "real" || theirs.is_number_float()) return ours.get<double>() == theirs.get<double>();
  return ours.dump() == theirs.dump();
}

// Whether what we would write of a sample says what was sent.
bool agrees(const json& ours, const json& theirs, std::string_view key = "") {
  if (ours.is_number() && theirs.is_number()) return is_same_number(ours, theirs, key);
  if (ours.type() != theirs.type()) return false;
  if (!ours.is_structured()) return key == "at" || ours == theirs;
  if ((ours.is_array() || key == "weights") && ours.size() != theirs.size()) return false;
  std::size_t index = 0;
  for (auto each = ours.begin(); each != ours.end(); ++each) {
    const bool holds = ours.is_array() ? agrees(*each, theirs[index++])
                                       : agrees(*each, theirs.value(each.key(), json()),
                                                key == "weights" ? key : std::string_view(each.key()));
    if (!holds) return false;
  }
  return true;
}

}  // namespace

void typed_json(std::string_view input) {
  const second_opinion theirs(input);
  const std::optional<api::raw_json> any = try_to_read<api::raw_json>(input);
  const std::optional<samples::sample> typed = try_to_read<samples::sample>(input);
  const std::optional<json> tree = try_to_read<json>(input);
  expect(any || (!typed && !tree));
  if (typed) expect(api::from_json<samples::sample>(api::to_json(*typed)) == *typed);
  if (theirs.has_none) return;

  expect(any.has_value() == (!theirs.is_malformed && !theirs.is_deep && !theirs.has_repeats));
  if (any) expect(json::parse(any->text) == theirs.value);
  if (tree) expect(*tree == theirs.value);
  if (typed) expect(agrees(json::parse(api::to_json(*typed)), theirs.value));
}

}  // namespace xf::fuzz
