#pragma once

#include <string_view>

#include <xfuture/http/process.hpp>

namespace xf::http::detail {

/// Sends one message of the sd_notify protocol, if `NOTIFY_SOCKET` is set. Any thread. It logs a failure.
/// `main_process` is the id of the process that serves, if that is news.
void notify_systemd(process_state state, int main_process = 0) noexcept;

}  // namespace xf::http::detail
