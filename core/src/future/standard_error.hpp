#pragma once

#include <string>
#include <string_view>

#include <xfuture/core/log.hpp>

// What joins the lines of the log to the threads that write them, which only a program with a loop has.
namespace xf::detail {

/// How whole lines reach standard error, which is through stdio in a program that has no loop.
struct standard_error_writer {
  void (*write)(log_level level, std::string_view line) noexcept;
  void (*wait_briefly)() noexcept;
};

/// `writer` must last for ever.
void set_standard_error_writer(const standard_error_writer& writer) noexcept;
/// The format of the line that the sink is being given.
log_format format_for_sink() noexcept;
/// A whole line for standard error, which belongs to no request, for the log's reports about itself.
std::string own_error_line(std::string_view message);

}  // namespace xf::detail
