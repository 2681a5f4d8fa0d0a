#include "tests/support/allocations.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <xfuture/core/detail/pool.hpp>

namespace {

struct ledger {
  std::size_t made = 0;
  std::size_t freed = 0;
  std::size_t refused = 0;
  std::size_t fail_at = SIZE_MAX;
  bool lasting = false;
};

constinit thread_local ledger counts;

}  // namespace

extern "C" void* xfuture_test_try_allocate(std::size_t size) noexcept {
  if (counts.made == counts.fail_at) {
    if (!counts.lasting) counts.fail_at = SIZE_MAX;
    ++counts.refused;
    return nullptr;
  }
  ++counts.made;
  return std::malloc(std::max<std::size_t>(size, 1));
}

extern "C" void* xfuture_test_allocate(std::size_t size) {
  if (void* block = xfuture_test_try_allocate(size)) return block;
  throw std::bad_alloc();
}

extern "C" void xfuture_test_deallocate(void* block) noexcept {
  if (block != nullptr) ++counts.freed;
  std::free(block);
}

#ifndef XFUTURE_OPERATORS_BY_LINKER
// Every form, since a sanitizer's own would not forward to the plain one. The over-aligned forms are left alone.
void* operator new(std::size_t size) { return xfuture_test_allocate(size); }
void* operator new[](std::size_t size) { return xfuture_test_allocate(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return xfuture_test_try_allocate(size); }
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return xfuture_test_try_allocate(size);
}
void operator delete(void* block) noexcept { xfuture_test_deallocate(block); }
void operator delete[](void* block) noexcept { xfuture_test_deallocate(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { xfuture_test_deallocate(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { xfuture_test_deallocate(block); }
void operator delete(void* block, const std::nothrow_t& /*tag*/) noexcept { xfuture_test_deallocate(block); }
void operator delete[](void* block, const std::nothrow_t& /*tag*/) noexcept { xfuture_test_deallocate(block); }
#endif

namespace xf::test {

allocation_counter::allocation_counter() noexcept : made_before_(counts.made) {
  detail::pool_trim();
  freed_before_ = counts.freed;
}

std::size_t allocation_counter::made() const noexcept { return counts.made - made_before_; }

std::ptrdiff_t allocation_counter::kept() const noexcept {
  detail::pool_trim();
  return static_cast<std::ptrdiff_t>(made() - (counts.freed - freed_before_));
}

failing_allocation::failing_allocation(std::size_t skipped, shortage kind) noexcept : refused_before_(counts.refused) {
  detail::pool_trim();
  counts.fail_at = counts.made + skipped;
  counts.lasting = kind == shortage::lasting;
}

failing_allocation::~failing_allocation() { counts.fail_at = SIZE_MAX; }

bool failing_allocation::happened() const noexcept { return counts.refused != refused_before_; }

}  // namespace xf::test
