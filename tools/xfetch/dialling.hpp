#pragma once

#include "flags.hpp"

namespace xfetch {

/// What stands in for `net::dial` with --unix-socket, -4 or -6. Empty without them.
decltype(xf::http::client_options::dial) dial_for(const flags& given);

}  // namespace xfetch
