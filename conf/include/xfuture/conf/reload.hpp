#pragma once

#include <memory>
#include <string_view>

#include <xfuture/conf/load.hpp>

namespace xf::conf {

/// A service whose routes, middleware, certificates, limits and listeners can be read again while it serves.
/// A copyable handle for any thread. What it hands out keeps its state alive.
class reloadable {
 public:
  /// Blocks and throws as `load` does.
  explicit reloadable(std::string_view path, extension extend = {});

  /// Gives each request to the latest routes. Threads that have one each do not wait for one another.
  http::handler app() const;
  /// For the one server that runs `app()`. Its hooks and its background work are those of the latest reading.
  /// A reload replaces its limits and listeners, so change those in the extension and not here.
  http::server_options options() const;

  /// Reads the files again, and blocks while it does. Requests under way end with the routes that they began with.
  /// Each loop takes the new limits in its next turn. Only a change of `threads` is left out, with a warning. Throws,
  /// and changes nothing, if a file is bad, the extension throws, or `http::server_control::reconfigure` does.
  /// It also throws if a renaming would pass a name from one listener to another, which takes two reloads.
  void reload() const;

 private:
  friend int serve(std::string_view path, extension extend);

  class state;

  std::shared_ptr<state> state_;
};

/// `http::serve` for the file at `path`, which it reloads on SIGHUP, logging how that went. On SIGHUP and on SIGUSR1 it
/// reopens the access logs. `extend` runs at the start and again for each reload, but `on_start` runs only once.
/// From then on, neither signal ends the process.
/// Returns 0, or 1 after a line in the log that says why.
int serve(std::string_view path, extension extend = {});

}  // namespace xf::conf
