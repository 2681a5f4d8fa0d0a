#include "core/src/job/stack.hpp"

#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <string>
#include <utility>

#include <xfuture/core/error.hpp>

namespace xf::detail {
namespace {

// A multiple of every page size, and more than one page so that a large frame cannot step over it.
constexpr std::size_t guard_size = std::size_t{64} * 1024;
constexpr std::size_t size_step = std::size_t{16} * 1024;
constexpr std::size_t largest_stack = std::size_t{1} << 30;
constexpr std::size_t largest_pooled_stack = std::size_t{1} << 20;
constexpr int madv_guard_install = 102;  // since Linux 6.13, and not yet in every libc

struct mapping {
  char* bottom;
  std::size_t size;
};

// Neighbouring stacks are one mapping, which the kernel refuses to split past its limit. The memory can still go back.
void unmap(mapping gone) noexcept {
  if (::munmap(gone.bottom - guard_size, guard_size + gone.size) != 0) ::madvise(gone.bottom, gone.size, MADV_DONTNEED);
}

// Plain data, so that it can still be asked while the thread's other objects are being destroyed.
struct stack_pool {
  std::array<mapping, 128> idle;
  std::size_t count;
  bool closed;
};
constinit thread_local stack_pool pool{};

struct pool_closer {
  ~pool_closer() {
    while (pool.count != 0) unmap(pool.idle[--pool.count]);
    pool.closed = true;
  }
};

[[noreturn]] void refuse(std::string_view step) {
  const error cause = error::from_errno(step, errno);
  throw exception(error(error_kind::memory, "make a stack", "the system has no room for another", cause));
}

char* map(std::size_t size) {
  void* const memory = ::mmap(nullptr, guard_size + size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) refuse("mmap");
  // The second way splits the mapping, and a process may have only some 65,000 pieces.
  if (::madvise(memory, guard_size, madv_guard_install) != 0 && ::mprotect(memory, guard_size, PROT_NONE) != 0) {
    const int number = errno;
    ::munmap(memory, guard_size + size);
    errno = number;
    refuse("mprotect");
  }
  return static_cast<char*>(memory) + guard_size;
}

char* take(std::size_t size) {
  for (std::size_t index = pool.count; index-- != 0;) {
    if (pool.idle[index].size == size) return std::exchange(pool.idle[index], pool.idle[--pool.count]).bottom;
  }
  return map(size);
}

std::size_t checked(std::size_t size) {
  if (size < size_step || size > largest_stack) {
    throw exception(error_kind::argument, "make a stack", std::to_string(size) + " bytes is not from 16 KiB to 1 GiB");
  }
  return (size + size_step - 1) / size_step * size_step;
}

}  // namespace

stack::stack(std::size_t size) : size_(checked(size)), bottom_(take(size_)) {}

stack::~stack() {
  if (pool.closed || pool.count == pool.idle.size() || size_ > largest_pooled_stack) {
    unmap({bottom_, size_});
    return;
  }
  static thread_local const pool_closer closer;
  pool.idle[pool.count++] = {bottom_, size_};
}

}  // namespace xf::detail
