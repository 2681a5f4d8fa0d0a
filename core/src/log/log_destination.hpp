#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>
#include <utility>

#include "core/internal/descriptor.hpp"

namespace xf::detail {

/// The file, pipe, socket or terminal that a log goes to. It never changes the descriptor's flags, which a standard
/// stream shares with other processes.
class log_destination {
 public:
  struct outcome {
    std::size_t written = 0;
    int error_number = 0;
  };

  explicit log_destination(int borrowed) noexcept : number_(borrowed) {}
  explicit log_destination(descriptor file) noexcept : number_(file.get()), owned_(std::move(file)) {}

  /// Whether a write would be taken or refused at once. A file always says so. Any thread.
  bool is_ready(std::chrono::milliseconds patience = {}) const noexcept;

  /// Writes some of the first lines, or nothing if there is no room within `patience`. With `starts_a_line`, it first
  /// ends a line that an earlier failure has cut short. For one thread at a time.
  outcome write_some(std::string_view lines, bool starts_a_line, std::chrono::milliseconds patience) noexcept;

 private:
  outcome write_piece(std::string_view lines, std::chrono::milliseconds patience) noexcept;

  int number_;
  descriptor owned_;
  bool is_within_line_ = false;
};

}  // namespace xf::detail
