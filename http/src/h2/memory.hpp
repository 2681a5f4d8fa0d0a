#pragma once

#include <nghttp2/nghttp2.h>

#include <cstddef>

namespace xf::http::h2 {

/// The allocator of one nghttp2 session, which takes its many small blocks from the calling thread's pools.
///
/// After a failed allocation nghttp2 may free a block twice. So from then on blocks are only marked, and are freed
/// with this object.
class library_memory {
 public:
  library_memory() = default;
  library_memory(const library_memory&) = delete;
  library_memory& operator=(const library_memory&) = delete;
  ~library_memory();

  nghttp2_mem hooks() noexcept { return {this, allocate, deallocate, allocate_zeroed, reallocate}; }
  /// If so, the session must end.
  bool ran_out() const noexcept { return ran_out_; }

 private:
  struct block_tag;

  static void* allocate(std::size_t size, void* self) noexcept;
  static void deallocate(void* block, void* self) noexcept;
  static void* allocate_zeroed(std::size_t count, std::size_t size, void* self) noexcept;
  static void* reallocate(void* block, std::size_t size, void* self) noexcept;

  block_tag* marked_ = nullptr;
  bool ran_out_ = false;
};

}  // namespace xf::http::h2
