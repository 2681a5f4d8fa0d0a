#pragma once

#include <optional>

#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http::detail {

/// For a handler that gives the path to something with its own way to read it: an upstream or a file system.
/// A 400 if some reading leads out of the request's route, or to a route with middleware that it has not passed.
std::optional<response> refusal_of_path(const request& incoming);

/// Whether some reading of `raw_path` climbs above the place where `pattern`, which it has matched, leaves it free.
bool climbs_out(std::string_view pattern, std::string_view raw_path);

}  // namespace xf::http::detail
