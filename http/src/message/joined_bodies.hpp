#pragma once

#include <vector>

#include <xfuture/http/body.hpp>

namespace xf::http::detail {

/// One after the other. The result is in memory if each of them is, and has a size if each has one.
body joined_bodies(std::vector<body> bodies);

}  // namespace xf::http::detail
