#pragma once

#include <memory>

#include "postgres/src/pool_core.hpp"

namespace xf::postgres::detail {

using transaction_body = unique_function<xfuture<void>(session&)>;

/// `pool::transaction`, on this thread's loop.
xfuture<void> run_transaction(std::shared_ptr<pool_core> pool, transaction_body body, transaction_options options);

}  // namespace xf::postgres::detail
