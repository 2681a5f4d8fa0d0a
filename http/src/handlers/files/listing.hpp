#pragma once

#include <string>
#include <string_view>

#include "http/src/handlers/files/folder.hpp"

namespace xf::http::detail {

/// A page that links to what `opened` holds. `relative` is its path in the visit's root, which is empty or ends in a
/// slash, and `title` its path in the site. It blocks.
std::string list_folder(const open_file& opened, const std::string& relative, std::string_view title,
                        folder_visit& visit);

}  // namespace xf::http::detail
