#pragma once

#include <memory>

#include "core/src/sync/pool_threads.hpp"

namespace xf::detail {

/// The pool behind `xf::blocking`. No thread starts yet.
std::shared_ptr<pool_threads> make_blocking_threads();

/// Makes `xf::blocking` use `shared` on this thread's loop, which has not called it yet, until that loop stops.
void use_for_blocking(std::shared_ptr<pool_threads> shared);

}  // namespace xf::detail
