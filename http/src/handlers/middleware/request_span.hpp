#pragma once

#include <string_view>

#include "core/internal/current_span.hpp"
#include "http/src/handlers/router/reply_steps.hpp"

namespace xf::http::detail {

/// Starts the span that `own` names, with OpenTelemetry's attributes for a server. It ends when the response has gone
/// out, or the request is cancelled.
void record_span(request& incoming, const xf::detail::current_span& own, std::string_view parent_id,
                 reply_steps& steps);

}  // namespace xf::http::detail
