#pragma once

#include <stop_token>

#include <xfuture/core/token.hpp>

namespace xf {

/// A token that is requested when `stop` is. Any thread.
token from_stop_token(const std::stop_token& stop);

/// A stop token that is stopped when `source` is requested. Any thread.
/// A small link stays with `source` until it is requested or gone, so convert a long-lived token only once.
std::stop_token to_stop_token(const token& source);

}  // namespace xf
