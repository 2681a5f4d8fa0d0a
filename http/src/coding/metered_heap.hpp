#pragma once

#include <cstddef>
#include <optional>

#include <xfuture/core/detail/list.hpp>

#include "http/internal/memory_account.hpp"

namespace xf::http::coding {

/// The allocator of one coder's state, in the form that C libraries take. It charges each block before it is made, and
/// frees what is left at its end, so a coder that has failed half-way needs no call to clean up.
class metered_heap {
 public:
  explicit metered_heap(detail::account_handle account = {}) noexcept : charge_(std::move(account)) {}
  metered_heap(const metered_heap&) = delete;
  metered_heap& operator=(const metered_heap&) = delete;
  ~metered_heap();

  /// `heap` is one of these. Gives null if the account or the system refuses.
  static void* allocate(void* heap, std::size_t size) noexcept;
  static void* allocate_array(void* heap, unsigned count, unsigned size) noexcept {
    return allocate(heap, std::size_t{count} * size);
  }
  static void deallocate(void* heap, void* memory) noexcept;

  std::size_t size() const noexcept { return charge_.size(); }
  /// Throws the account's refusal or `std::bad_alloc`, if a block has been refused.
  void throw_if_refused() const;

 private:
  struct alignas(std::max_align_t) block : xf::detail::list_node<block> {
    std::size_t size = 0;
  };

  xf::detail::list<block> blocks_;
  detail::memory_charge charge_;
  std::optional<detail::refusal_cause> objection_;
  bool has_refused_ = false;
};

}  // namespace xf::http::coding
