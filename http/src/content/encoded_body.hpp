#pragma once

#include <string_view>

#include <xfuture/http/body.hpp>

#include "http/internal/memory_account.hpp"

namespace xf::http::detail {

/// A body that compresses `plain` as it is read, in turns with the loop's other work, and does nothing until then.
/// `name` is one of `coding::encodable()`, and `room` is what has been charged for the encoder's state.
body encoded(body plain, std::string_view name, memory_charge room);

}  // namespace xf::http::detail
