#pragma once

#include <string>

#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

#include "http/src/handlers/files/folder.hpp"

namespace xf::http::detail {

/// A page that links to what `opened` holds. `relative` is its path in the visit's root, which is empty or ends in a
/// slash. It blocks. Throws if the request's account has no room, and `cancelled` once the visit is to stop.
response list_folder(const request& asked, const open_file& opened, const std::string& relative, folder_visit& visit);

}  // namespace xf::http::detail
