#pragma once

#include <cstddef>
#include <string>

namespace xf::conf::detail {

/// The whole content. Throws an error that names the path and the cause, which is `range` past `most_mebibytes`.
std::string read_file(const std::string& path, std::size_t most_mebibytes);

}  // namespace xf::conf::detail
