#pragma once

#include <xfuture/http/request.hpp>

namespace xf::http::detail {

/// Gives another attempt at a request what the library's own middleware has left with it: who asks and from where,
/// its ids, and the changes to its fields, both those that are made and those that wait for the handler.
void copy_middleware_notes(const request& original, request& copy);

}  // namespace xf::http::detail
