#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <xfuture/api/json.hpp>
#include <xfuture/api/tracing.hpp>
#include <xfuture/http/operations.hpp>
#include <xfuture/http/router.hpp>
#include <xfuture/http/server.hpp>

namespace xf::conf {
namespace detail {

struct program_part;

/// The program's own side of one reading of the file. A default one has no settings, and keeps nothing.
class program_access {
 public:
  program_access();
  explicit program_access(std::shared_ptr<program_part> part) noexcept : part_(std::move(part)) {}

  /// Calls `read` with the settings as JSON, and gives the faults that it throws their places in the file.
  void read_settings(const std::function<void(std::string_view)>& read) const;
  std::any keep(const std::type_info& type, std::string_view key, const std::function<std::any()>& make) const;

 private:
  std::shared_ptr<program_part> part_;
};

}  // namespace detail

/// A setting that the file gives as a string, as `{"env": NAME}` or as `{"file": PATH}`, like its own secrets.
/// No message shows it, and `api::to_json` writes it as "***".
struct secret {
  std::string value;
};

/// What a configuration describes, ready for `http::serve(app, options)`. The caller owns it, and may add to each part.
/// One thread at a time.
struct service {
  /// The file's "app" key as a `T`, checked as a request's body is, but a key that `T` lacks is refused. A file without
  /// one counts as having `{}`. Throws an `argument` error whose one line names the file, and each place and cause.
  template <class T>
  T settings() const {
    std::optional<T> read;
    file.read_settings(
        [&](std::string_view json) { read.emplace(api::from_json<T>(json, {.refuse_unknown_keys = true})); });
    return std::move(*read);
  }

  /// A copy of what `make` returns, such as the handle of a database pool. It is called only if neither this reading of
  /// the file nor the one in force has kept a value of that type under `key`, so put into the key whatever must make a
  /// new one. A value that a reload does not ask for is let go.
  template <class Make>
  auto keep(std::string_view key, Make make) {
    using kept = std::remove_cvref_t<std::invoke_result_t<Make&>>;
    static_assert(std::is_copy_constructible_v<kept>, "service.keep needs a handle: return a std::shared_ptr");
    return std::any_cast<kept>(file.keep(typeid(kept), key, [&] { return std::any(make()); }));
  }

  /// These add `http::every` and `http::background` to the options, and throw as those do. A reload cancels the work
  /// of the reading before it, and starts its own once that has ended.
  service& every(clock::duration period, http::hook<> round, std::string name = {}) {
    options.background.push_back(http::every(period, std::move(round), std::move(name)));
    return *this;
  }
  service& background(http::hook<> function, std::string name = {}) {
    options.background.push_back(http::background(std::move(function), std::move(name)));
    return *this;
  }

  http::router app;
  /// Its `on_start` and `on_shutdown` serve the operations routes. After `load`, a hook that replaces one should call
  /// it. `serve` and `reloadable` see to that themselves.
  http::server_options options;
  http::health health;  ///< behind the file's "ready" route
  /// Behind the file's "metrics" route. It outlasts reloads, so asking for a name again gives the same figures.
  http::metrics metrics = {};
  /// If the file has "tracing". The requests pass it already, and background work can start traces with it.
  std::optional<api::tracing> tracing = {};
  detail::program_access file = {};
};

/// Adds a program's own routes, middleware, checks and work. It is called after each reading of the file, on the thread
/// that read it. What it adds is dropped once a reload has replaced it and its last response or tunnel has ended.
using extension = std::function<void(service&)>;

}  // namespace xf::conf

/// Only `service::settings` can read one, so that no client's JSON makes a server read a file.
template <>
struct xf::api::codec<xf::conf::secret> {
  using wire = raw_json;
  static conf::secret read(raw_json given);
  static raw_json write(const conf::secret& /*hidden*/) { return {R"("***")"}; }
};
