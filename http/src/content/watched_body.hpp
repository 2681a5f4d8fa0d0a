#pragma once

#include <xfuture/http/body.hpp>
#include <xfuture/http/progress.hpp>

namespace xf::http::detail {

/// The same body, which tells `watcher` how much of it has been read. One in memory counts as read at once.
/// Throws what the first calls of `watcher` throw.
body watched(body content, const progress_callback& watcher);

}  // namespace xf::http::detail
