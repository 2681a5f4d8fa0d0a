#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "postgres/src/request.hpp"

namespace xf::postgres::detail {

enum class stream_kind : std::uint8_t { alone, in_transaction, notifications };

/// Gives why the stream failed, if it did.
using producer = xfuture<std::optional<error>>;

/// Waits for `work`, which fills `out` and gives the last rows, and then ends `out`. On this thread's loop.
producer produce(xfuture<result_set> work, std::shared_ptr<feed> out);

std::shared_ptr<cursor> make_cursor(stream_kind kind, std::shared_ptr<feed> in, producer filling);

}  // namespace xf::postgres::detail
