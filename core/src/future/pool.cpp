#include <xfuture/core/detail/pool.hpp>

#include <new>
#include <utility>

#if defined(__SANITIZE_ADDRESS__)
#define XFUTURE_POOL_DISABLED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define XFUTURE_POOL_DISABLED
#endif
#endif

namespace xf::detail {

constinit thread_local std::array<pool_bin, pool_bin_of(pool_largest) + 1> pool_bins{};

namespace {

#ifdef XFUTURE_POOL_DISABLED
constexpr bool pool_enabled = false;
#else
constexpr bool pool_enabled = true;
#endif

constexpr std::size_t kept_per_stepped_bin = std::size_t{512} * 1024;
constexpr std::size_t kept_per_large_bin = std::size_t{2} * 1024 * 1024;

constinit thread_local bool bins_were_opened = false;

// A loop that frees a turn's blocks only to take them again in the next would have the system map and clear their pages
// each time. So a bin grows when it runs out after blocks have been turned away. A single burst does not do that.
constexpr std::size_t most_growth = std::size_t{16} * 1024 * 1024;
constinit thread_local std::size_t growth_left = 0;
constinit thread_local std::size_t turned_away = 0;
constinit thread_local std::array<std::uint32_t, std::tuple_size_v<decltype(pool_bins)>> added_room{};

void grow_bin_of(std::size_t size) noexcept {
  if (size <= pool_largest_stepped || size > pool_largest || pool_capacity_for(size) > growth_left) return;
  --turned_away;
  growth_left -= pool_capacity_for(size);
  ++pool_bins[pool_bin_of(size)].room;
  ++added_room[pool_bin_of(size)];
}

// When a coroutine cannot get its future, unoptimised code from clang reads the frame just after freeing it. So once
// memory has run out, each block reaches the system only when the next one is freed.
constinit thread_local bool frees_lag = false;
constinit thread_local void* last_freed = nullptr;

// Gives the bins their room, and takes it away when the thread ends, so that later frees go straight to the system.
struct open_bins {
  open_bins() noexcept {
    if (!pool_enabled) return;
    growth_left = most_growth;
    for (std::size_t size = pool_smallest; size <= pool_largest; size = pool_capacity_for(size + 1)) {
      const std::size_t kept = size <= pool_largest_stepped ? kept_per_stepped_bin : kept_per_large_bin;
      pool_bins[pool_bin_of(size)].room = static_cast<std::uint32_t>(kept / size);
    }
  }
  open_bins(const open_bins&) = delete;
  open_bins& operator=(const open_bins&) = delete;
  ~open_bins() {
    pool_trim();
    pool_bins = {};
    growth_left = 0;
  }
};

}  // namespace

void* pool_allocate_fresh(std::size_t size) {
  if (!bins_were_opened) {
    bins_were_opened = true;
    static thread_local const open_bins opened;
  }
  if (turned_away != 0) grow_bin_of(size);
  try {
    return ::operator new(pool_capacity_for(size));
  } catch (const std::bad_alloc&) {
    frees_lag = true;
    throw;
  }
}

void pool_free_unbinned(void* block) noexcept {
  ++turned_away;
  ::operator delete(frees_lag ? std::exchange(last_freed, block) : block);
}

void pool_trim() noexcept {
  frees_lag = false;
  ::operator delete(std::exchange(last_freed, nullptr));
  for (pool_bin& bin : pool_bins) {
    while (void* block = bin.first) {
      bin.first = *static_cast<void**>(block);
      ++bin.room;
      ::operator delete(block);
    }
  }
  turned_away = 0;
  for (std::size_t size = pool_capacity_for(pool_largest_stepped + 1); size <= pool_largest; size *= 2) {
    const std::uint32_t added = std::exchange(added_room[pool_bin_of(size)], 0);
    pool_bins[pool_bin_of(size)].room -= added;
    growth_left += added * size;
  }
}

}  // namespace xf::detail
