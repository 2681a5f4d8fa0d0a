#pragma once

#include <optional>
#include <string>

#include "http/src/json/trials.hpp"
#include "http/src/json/watch.hpp"

namespace xf::http::detail {

struct json_fault {
  const nlohmann::json* value;  // null if it could not be found in the document
  std::string problem;
};

/// The value for which converting threw `mismatch`.
json_fault find_mismatch(json_trials& trials, const json_watch& watch, const nlohmann::json::exception& mismatch);

/// Whether the document has a value that the watch was not shown.
bool has_unwatched_value(const nlohmann::json& value, const json_watch& watch);
/// Among those, one that converting accepts and does not keep: a name that its enum does not have, an element too many
/// for a tuple, or a number that was cast out of the watch's sight. The target must hold the document's value.
std::optional<json_fault> find_unwatched_loss(json_trials& trials, const json_watch& watch);

}  // namespace xf::http::detail
