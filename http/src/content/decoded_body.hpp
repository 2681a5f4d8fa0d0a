#pragma once

#include <cstdint>
#include <memory>

#include <xfuture/http/body.hpp>

#include "http/src/coding/decoder.hpp"

namespace xf::http::detail {

/// A body that undoes the codings of `encoded` as it is read. If the data is malformed, or decodes to more than `limit`
/// bytes, its reads fail with what `explain` makes of a `protocol` or a `range` error. Its account is the decoder's.
body decoded(body encoded, std::unique_ptr<coding::decoder> decoder, std::uint64_t limit,
             unique_function<xf::error(const xf::error&)> explain);

}  // namespace xf::http::detail
