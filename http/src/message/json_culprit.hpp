#pragma once

#include <cstddef>
#include <string>

#include <nlohmann/json.hpp>

namespace xf::http::detail {

/// Where in `document` the value is that made `convert` throw `mismatch`, such as "/items/2/price". Empty if that is
/// the root or cannot be told in a time that suits a text of `text_size` bytes. It calls `convert` many times.
std::string find_culprit(nlohmann::json& document, std::size_t text_size, const nlohmann::json::exception& mismatch,
                         void (*convert)(const nlohmann::json&));

}  // namespace xf::http::detail
