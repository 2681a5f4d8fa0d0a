#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/detail/byte_buffer.hpp>

// Servers disagree about what a path means. They variously decode it once or twice, with or without "%2F", resolve dot
// segments, merge slashes, take a backslash for a slash, drop ";parameters", and ignore letter case.
namespace xf::http::detail {

/// What any of those steps but the last, in any order, make of an encoded path. It is empty for an ordinary path, and
/// then allocates nothing. Gives nothing if a reading climbs above the path's start, or if there are too many to try.
std::optional<std::vector<std::string>> other_readings(std::string_view raw_path);

/// The same for all texts that differ only in letter case, in any alphabet.
xf::detail::byte_buffer fold_case(std::string_view text);

}  // namespace xf::http::detail
