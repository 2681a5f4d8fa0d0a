#pragma once

#include "http/src/machine/request_rules.hpp"

namespace xf::http::h1 {

using detail::refusal;
using detail::request_limits;
using detail::unfinished;
using detail::verdict;
using detail::well_formed;

// The faults that `head_repair` can mend.
inline constexpr verdict bare_line_feed = refusal(400, "a line ends in an LF without a CR");
inline constexpr verdict folded_line = refusal(400, "a folded or indented field line");
inline constexpr verdict space_after_name = refusal(400, "white space in or after a field's name");

}  // namespace xf::http::h1
