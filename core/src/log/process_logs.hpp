#pragma once

#include <string_view>

#include "core/internal/log_writer.hpp"

// What the log writers of a process share.
namespace xf::detail {

/// Has `writer` flushed at the exit, if it is still alive then.
void remember_for_exit(const std::shared_ptr<log_writer>& writer);

void count_lost_lines(log_kind kind, std::uint64_t count) noexcept;

/// Sends an error to the log sink. During the exit, when what a sink uses may be gone, it goes to standard error.
void log_loss(std::string_view report);

}  // namespace xf::detail
