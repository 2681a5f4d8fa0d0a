#pragma once

#include <cstddef>

#include "core/internal/descriptor.hpp"

// What the module needs beyond POSIX. `src/platform/` has Linux's way to do each.
namespace xf::detail::platform {

struct pipe_ends {
  descriptor read;
  descriptor write;
};

/// A pipe that never blocks and that no child program inherits. Both ends are empty, and `errno` is set, if it fails.
pipe_ends open_pipe() noexcept;

/// Maps `size` bytes above a guard of `guard_size`, and returns the lowest of them. Throws a `memory` error.
char* map_stack(std::size_t size, std::size_t guard_size);
void unmap_stack(char* bottom, std::size_t size, std::size_t guard_size) noexcept;

/// Whether the calling thread is known to be the only one in its process.
bool is_only_thread() noexcept;

}  // namespace xf::detail::platform
