#pragma once

#include <nghttp2/nghttp2.h>

namespace xf::http::h2 {

/// An allocator for nghttp2 that takes its many small blocks from the calling thread's pools.
nghttp2_mem pooled_memory() noexcept;

}  // namespace xf::http::h2
