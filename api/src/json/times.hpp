#pragma once

#include <string>
#include <string_view>

#include <xfuture/api/detail/shape.hpp>

// Times and dates as RFC 3339 has them.
namespace xf::api::detail {

/// Gives what is wrong with `content`, or an empty string once it has stored the value.
std::string read_time(const shape& type, std::string_view content, void* value);
/// In UTC. Throws an `argument` error for a year that does not have four digits.
std::string write_time(const shape& type, const void* value);

}  // namespace xf::api::detail
