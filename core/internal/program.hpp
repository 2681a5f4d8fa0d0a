#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

namespace xf::detail::platform {

/// The path that this process was started by. Its links are not followed, so it names whatever is installed there now.
std::string program_path();

/// Starts `program_path()` in `folder`, with this process's arguments, and returns its id. It inherits the descriptors
/// in `passed` under their numbers. Blocks until the file has been executed, and throws an error that names it.
pid_t start_program_again(const std::string& folder, std::vector<std::string> environment, std::span<const int> passed);

}  // namespace xf::detail::platform
