#include <xfuture/conf/load.hpp>
#include <xfuture/http/background_runner.hpp>

#include "conf/src/file.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf {
namespace {

constexpr std::size_t largest_configuration_in_mebibytes = 4;

}  // namespace

detail::reading::reading(std::string_view path, const kept_state& earlier, purpose aim)
    : kept{earlier.metrics, earlier.tasks, {}, earlier.topics},
      only_checks(aim == purpose::check),
      earlier_parts_(earlier.parts) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    throw exception(error_kind::argument, "load a configuration", "the path is empty or holds a NUL");
  }
  const node tree = parse(path, read_file(std::string(path), largest_configuration_in_mebibytes));
  const setting root(path, tree);
  root.allow_only({"$schema", "threads", "http2", "cancel_on_half_close", "listeners", "limits", "timeouts",
                   "middleware", "routes", "log", "tracing", "app", "tcp", "pid_file"});
  if (const auto for_editors = root.find("$schema")) for_editors->text();
  if (const auto given = root.find("log")) log = read_log(*given);

  kept.program->file = path;
  if (const auto given = root.find("app")) kept.program->settings = given->as_secret().object();
  kept.program->earlier = earlier.program->kept;
  loaded.file = program_access(kept.program);
  loaded.metrics = kept.metrics;

  http::server_options& options = loaded.options;
  if (const auto threads = root.find("threads")) options.threads = read_threads(*threads);
  if (const auto given = root.find("http2")) options.http2 = given->boolean();
  if (const auto given = root.find("cancel_on_half_close")) options.cancel_on_half_close = given->boolean();
  const std::optional<setting> relays = root.find("tcp");
  if (root.find("listeners") || root.find("routes") || !relays || relays->items().empty()) {
    read_acme(root, *this);
    options.listeners = read_listeners(root.require("listeners"), *this);
  }
  if (const auto limits = root.find("limits")) read_limits(*limits, options);
  if (const auto timeouts = root.find("timeouts")) read_timeouts(*timeouts, options);
  if (const auto file = root.find("pid_file")) {
    options.pid_file = file->path();
    if (only_checks) file->blame([&] { check_appendable(options.pid_file); });
  }
  options.on_start = [tasks = kept.tasks](const std::vector<loop_handle>& loops) { tasks.watch(loops); };
  options.on_shutdown = [health = loaded.health] { health.set_ready(false); };

  const std::optional<setting> middleware = root.find("middleware");
  has_request_ids = root.find("tracing") || (middleware && middleware->find("request_ids"));
  if (const auto routes = root.find("routes")) loaded.app = read_routes(*routes, middleware, *this);
  if (shows_metrics) loaded.app.use(kept.metrics.recorder());
  if (root.find("tracing")) loaded.app.use(loaded.tracing.emplace(read_tracing(root, *this)));
  if (middleware) add_middleware(loaded.app, *middleware, "", *this);
  for (const http::middleware& each : std::exchange(before_guards, {})) loaded.app.use(each);
  if (relays) add_relays(*relays, *this);
  check_before_serving(*this);
  report_expiry(*this);
  earlier_parts_.clear();
  std::erase_if(kept.topics, [](const auto& each) { return each.second.expired(); });
}

void detail::reading::extend(const extension& add) {
  try {
    if (add) add(loaded);
  } catch (const exception& refusal) {
    // The router names the rival by its pattern, which the program's author will not find in the program.
    const std::string message(refusal.error().message());
    for (const auto& [path, place] : route_places) {
      if (!message.ends_with((path.ends_with('/') ? "conflicts with the mount " : "conflicts with any ") + path))
        continue;
      throw exception(error_kind::argument, kept.program->file,
                      std::string(place).append(": the program serves this path too: ").append(message));
    }
    throw;
  }
  kept.program->earlier.clear();
  const http::background_runner refuses_bad_work(loaded.options.background);
}

service load(std::string_view path) {
  const detail::reading made(path, {});
  if (made.log) set_log_options(*made.log);
  return made.loaded;
}

void check(std::string_view path, const extension& extend) {
  detail::reading(path, {}, detail::purpose::check).extend(extend);
}

}  // namespace xf::conf
