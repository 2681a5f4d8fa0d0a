#pragma once

#include <cstddef>
#include <new>

// Link `xfuture_test_allocations`, which replaces the global `operator new`. All of it concerns the calling thread
// only. Each measurement begins by emptying the thread's pool. A block that is freed to the pool and used again within
// one measurement is seen once, except under AddressSanitizer, where the pool is off.
namespace xf::test {

/// Counts from its construction on.
class allocation_counter {
 public:
  allocation_counter() noexcept;

  std::size_t made() const noexcept;
  /// Allocations less frees, not counting what lies idle in the pool.
  std::ptrdiff_t kept() const noexcept;

 private:
  std::size_t made_before_;
  std::size_t freed_before_;
};

/// While it lives, one allocation fails: the one after the first `skipped`. With `lasting`, so do all later ones.
class failing_allocation {
 public:
  enum class shortage : bool { once, lasting };

  explicit failing_allocation(std::size_t skipped, shortage kind = shortage::once) noexcept;
  ~failing_allocation();

  failing_allocation(const failing_allocation&) = delete;
  failing_allocation& operator=(const failing_allocation&) = delete;

  bool happened() const noexcept;

 private:
  std::size_t refused_before_;
};

/// Runs `scenario` with its first allocation failing, then its second, and so on, until a run meets no failure. It may
/// throw `std::bad_alloc`. After each run, `check(bool met_failure)` is called with allocation working, so assert
/// there. Returns how many runs met a failure.
template <class Scenario, class Check>
std::size_t fail_each_allocation(Scenario scenario, Check check,
                                 failing_allocation::shortage kind = failing_allocation::shortage::once) {
  for (std::size_t skipped = 0;; ++skipped) {
    bool met_failure = false;
    {
      const failing_allocation failing(skipped, kind);
      try {
        scenario();
      } catch (const std::bad_alloc&) {
        if (!failing.happened()) throw;
      }
      met_failure = failing.happened();
    }
    check(met_failure);
    if (!met_failure) return skipped;
  }
}

}  // namespace xf::test
