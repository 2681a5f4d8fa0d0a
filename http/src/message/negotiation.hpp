#pragma once

#include <string_view>

#include <xfuture/http/headers.hpp>

namespace xf::http::detail {

/// How much a request's Accept-Encoding wants a content coding, from 0, which is not at all, to 1000.
int coding_weight(const headers& asked, std::string_view coding) noexcept;

}  // namespace xf::http::detail
