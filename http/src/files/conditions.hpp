#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/http/headers.hpp>

namespace xf::http::detail {

/// What tells one version of a file from another.
struct validators {
  std::string tag;        // a strong one, with its quotes and no comma
  std::int64_t modified;  // in Unix seconds, and not after `now`
  std::int64_t now;
};

/// What the conditions of a GET or a HEAD call for.
struct condition_outcome {
  int status = 200;        // or 304, or 412
  std::string_view range;  // the Range field, unless If-Range rules it out
};

condition_outcome judge_conditions(const headers& asked, const validators& current) noexcept;

}  // namespace xf::http::detail
