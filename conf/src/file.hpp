#pragma once

#include <cstddef>
#include <string>

namespace xf::conf::detail {

/// The whole content. Throws an error that names the path and the cause, which is `range` past `most_mebibytes`.
std::string read_file(const std::string& path, std::size_t most_mebibytes);

/// Throws the error that opening `path` to append to would give, but neither creates nor changes it.
void check_appendable(const std::string& path);

}  // namespace xf::conf::detail
