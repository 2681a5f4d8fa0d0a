#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace xf::http::detail {

struct byte_range {
  std::uint64_t offset;
  std::uint64_t size;
};

inline constexpr std::size_t most_ranges = 64;

/// The parts of a file of `size` bytes that a Range field asks for, which are none if all lie past its end.
/// Nothing if the whole file should go instead: the field is malformed, has too many, or asks for more than there is.
std::optional<std::vector<byte_range>> parse_ranges(std::string_view field, std::uint64_t size);

}  // namespace xf::http::detail
