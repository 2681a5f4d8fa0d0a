#pragma once

#include <optional>
#include <string_view>

#include "http/src/message/json_trials.hpp"

namespace xf::http::detail {

/// A value of a document that converting accepts and does not keep.
struct json_loss {
  const nlohmann::json* value;  // null if the trials ran out before it was found
  std::string_view problem;
};

/// The value for which converting threw `mismatch`. Null if the trials ran out before it was found.
const nlohmann::json* find_mismatch(json_trials& trials, const nlohmann::json::exception& mismatch);
/// A number or a boolean that a cast would change. It may throw what converting the document throws.
std::optional<json_loss> find_changed_number(json_trials& trials);
/// A name that its enum does not have, or an array that is longer than its tuple.
std::optional<json_loss> find_dropped_value(json_trials& trials);

}  // namespace xf::http::detail
