#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xf::api::detail {

/// The name in each `{name}` or `{name...}` of a pattern.
std::vector<std::string> parameters_of(std::string_view pattern);

/// A path with `%XX` for each byte that a URL would not take as itself, apart from those in `kept`.
std::string encode_path(std::string_view path, std::string_view kept = {});

}  // namespace xf::api::detail
