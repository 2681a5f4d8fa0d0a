#pragma once

#include <cstddef>
#include <string>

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

/// `RLIMIT_AS`, or `SIZE_MAX` if there is none.
std::size_t address_space_limit() noexcept;
/// The least of the machine's memory, the cgroup's limit and `RLIMIT_AS`.
std::size_t memory_limit();
/// By the files of a process's memberships and of the cgroups' mount, in version 1 or 2. `SIZE_MAX` if there is none.
std::size_t cgroup_memory_limit(const std::string& memberships, const std::string& mount);
/// Under `RLIMIT_AS`, keeps the allocator from reserving address space for each thread, which would use up the limit.
void spare_address_space() noexcept;
/// Has the allocator give its free pages back to the system. It may take milliseconds.
void return_free_memory() noexcept;

/// Whether the calling thread is known to be the only one in its process.
bool is_only_thread() noexcept;

}  // namespace xf::detail::platform
