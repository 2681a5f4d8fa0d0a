#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace xf::conf::detail {

/// The whole content. Throws an error that names the path and the cause, which is `range` past `most_mebibytes`.
std::string read_file(const std::string& path, std::size_t most_mebibytes);

/// The media type of its extension. That claims no UTF-8 for other content, so a page's own declaration counts.
std::string_view type_of_file(std::string_view path, std::string_view content);

/// Throws the error that opening `path` to append to would give, but neither creates nor changes it.
void check_appendable(const std::string& path);

}  // namespace xf::conf::detail
