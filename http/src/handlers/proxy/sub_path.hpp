#pragma once

#include <xfuture/http/proxy.hpp>

#include "http/src/balancing/upstream.hpp"

namespace xf::http::detail {

/// Turns the addresses and paths in the fields of an answer from `source` into those by which the client reaches them,
/// as far as the options ask for that.
void rewrite_paths(headers& fields, const request& incoming, const upstream& source, const proxy_options& options);

/// Whether it asks for the app's root by the mount without its slash. A browser would resolve that page's links outside
/// the mount, and the app cannot tell.
bool lacks_slash(const request& incoming, const upstream& source, const proxy_options& options);

}  // namespace xf::http::detail
