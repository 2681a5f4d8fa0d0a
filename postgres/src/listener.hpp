#pragma once

#include <memory>
#include <string>
#include <vector>

#include "postgres/src/pool_core.hpp"

namespace xf::postgres::detail {

/// `pool::listen`, on this thread's loop.
xfuture<stream<notification>> start_listening(std::shared_ptr<pool_core> pool, std::vector<std::string> channels);

}  // namespace xf::postgres::detail
