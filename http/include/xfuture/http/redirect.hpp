#pragma once

#include <string_view>

#include <xfuture/http/response.hpp>

namespace xf::http {

/// Sends the client to a URL or a path, in which spaces, backslashes and bytes past ASCII are percent-encoded.
/// Throws an `argument` error if that is empty or holds a control character, or the status is not 301, 302, 303, 307
/// or 308.
response redirect(std::string_view location, int status = 302);

}  // namespace xf::http
