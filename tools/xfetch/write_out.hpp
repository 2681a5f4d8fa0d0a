#pragma once

#include <string>
#include <string_view>

#include "exit_code.hpp"
#include "record.hpp"

namespace xfetch {

/// How the transfer of one URL ended.
struct ending {
  exit_code code = exit_code::success;
  std::string message = {};
  std::string file = {};  ///< empty for standard output
};

/// Prints the format of -w, with its variables filled in.
void write_out(std::string_view format, const flags& given, std::size_t index, const record& seen, const ending& end);

}  // namespace xfetch
