#pragma once

#include <xfuture/core/detail/pool.hpp>

namespace xf {

/// A base that makes `new` take an object from the thread's free lists, as the library's own operations do. It is for
/// the operation behind an `xf::bridge`, of which there is one for each call. The object may be deleted on any thread,
/// as its own type or by a virtual destructor, and may not be over-aligned.
using pooled = detail::pooled;

}  // namespace xf
