#pragma once

#include <xfuture/http/request.hpp>

namespace xf::http::detail {

/// Sends an answer with a status from 102 to 199 ahead of the response, under the terms of `request::send_early_hints`.
void send_interim(const request& incoming, int status, headers fields);

}  // namespace xf::http::detail
