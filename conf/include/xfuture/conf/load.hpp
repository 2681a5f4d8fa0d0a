#pragma once

#include <string_view>

#include <xfuture/http/operations.hpp>
#include <xfuture/http/router.hpp>
#include <xfuture/http/server.hpp>

namespace xf::conf {

/// What a configuration describes, ready for `http::serve(app, options)`. The caller owns it, and may add to each part.
struct service {
  http::router app;
  /// Its `on_start` and `on_shutdown` serve the operations routes, so a hook that replaces one should call it.
  http::server_options options;
  http::health health;  ///< behind the file's "ready" route
};

/// Reads the JSON file at `path` and every file that it names, and binds no address. Any thread; it blocks while it
/// reads. Throws an error whose one line names the file, the place in it and the cause.
service load(std::string_view path);

/// Throws what `load` would, but creates no access log and changes nothing else. Any thread; it blocks while it reads.
void check(std::string_view path);

}  // namespace xf::conf
