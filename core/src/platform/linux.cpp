#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include <xfuture/core/error.hpp>

#include "core/internal/platform.hpp"

namespace xf::detail::platform {
namespace {

constexpr int madv_guard_install = 102;  // since Linux 6.13, and not yet in every libc

[[noreturn]] void refuse_stack(std::string_view step, int number) {
  const error cause = error::from_errno(step, number);
  throw exception(error(error_kind::memory, "make a stack", "the system has no room for another", cause));
}

}  // namespace

pipe_ends open_pipe() noexcept {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return {};
  return {descriptor(ends[0]), descriptor(ends[1])};
}

char* map_stack(std::size_t size, std::size_t guard_size) {
  void* const memory = ::mmap(nullptr, guard_size + size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) refuse_stack("mmap", errno);
  // The second way splits the mapping, and a process may have only some 65,000 pieces.
  if (::madvise(memory, guard_size, madv_guard_install) != 0 && ::mprotect(memory, guard_size, PROT_NONE) != 0) {
    const int number = errno;
    ::munmap(memory, guard_size + size);
    refuse_stack("mprotect", number);
  }
  return static_cast<char*>(memory) + guard_size;
}

// Neighbouring stacks are one mapping, which the kernel refuses to split past its limit. The memory can still go back.
void unmap_stack(char* bottom, std::size_t size, std::size_t guard_size) noexcept {
  if (::munmap(bottom - guard_size, guard_size + size) != 0) ::madvise(bottom, size, MADV_DONTNEED);
}

// The directory has a link for each thread, beside its own two.
bool is_only_thread() noexcept {
  struct stat threads{};
  return ::stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
}

}  // namespace xf::detail::platform
