#include <xfuture/core/log.hpp>

#include "http/src/client/call_state.hpp"

namespace xf::http::detail {

void call_state::report_phase(const client_connection* granted) const noexcept {
  try {
    const connection_info info = granted != nullptr ? granted->info() : connection_info();
    settings.on_phase({phase, clock::now() - settings.began, message.method, message.where.text().view(),
                       message.fields, granted != nullptr ? &info : nullptr});
  } catch (...) {
    xf::detail::log_without_waiting(log_level::error, "a request's on_phase threw",
                                    xf::detail::current_error().message());
  }
}

}  // namespace xf::http::detail
