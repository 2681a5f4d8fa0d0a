#pragma once

#include <string_view>

#include <xfuture/http/headers.hpp>

#include "http/src/handlers/files/validators.hpp"

namespace xf::http::detail {

/// What the conditions of a GET or a HEAD call for.
struct condition_outcome {
  int status = 200;        // or 304, or 412
  std::string_view range;  // the Range field, unless If-Range rules it out
};

condition_outcome judge_conditions(const headers& asked, const validators& current) noexcept;

}  // namespace xf::http::detail
