#include "core/src/job/stack.hpp"

#include <array>
#include <string>
#include <utility>

#include <xfuture/core/error.hpp>

#include "core/internal/platform.hpp"

namespace xf::detail {
namespace {

// A multiple of every page size, and more than one page so that a large frame cannot step over it.
constexpr std::size_t guard_size = std::size_t{64} * 1024;
constexpr std::size_t size_step = std::size_t{16} * 1024;
constexpr std::size_t largest_stack = std::size_t{1} << 30;
constexpr std::size_t largest_pooled_stack = std::size_t{1} << 20;

struct mapping {
  char* bottom;
  std::size_t size;
};

void unmap(mapping gone) noexcept { platform::unmap_stack(gone.bottom, gone.size, guard_size); }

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

char* take(std::size_t size) {
  for (std::size_t index = pool.count; index-- != 0;) {
    if (pool.idle[index].size == size) return std::exchange(pool.idle[index], pool.idle[--pool.count]).bottom;
  }
  return platform::map_stack(size, guard_size);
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
