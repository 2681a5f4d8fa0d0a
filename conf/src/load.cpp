#include <xfuture/conf/load.hpp>

#include "conf/src/file.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf {
namespace {

constexpr std::size_t largest_file_in_mebibytes = 4;
constexpr std::size_t most_threads = 1024;

}  // namespace

service load(std::string_view path) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    throw exception(error_kind::argument, "load a configuration", "the path is empty or holds a NUL");
  }
  const detail::node tree = detail::parse(path, detail::read_file(std::string(path), largest_file_in_mebibytes));
  const detail::setting root(path, tree);
  root.allow_only({"threads", "listeners", "limits", "timeouts", "routes"});

  service loaded;
  if (const auto threads = root.find("threads")) loaded.options.threads = threads->whole_number(1, most_threads);
  loaded.options.listeners = detail::read_listeners(root.require("listeners"));
  if (const auto limits = root.find("limits")) detail::read_limits(*limits, loaded.options);
  if (const auto timeouts = root.find("timeouts")) detail::read_timeouts(*timeouts, loaded.options);
  if (const auto routes = root.find("routes")) loaded.app = detail::read_routes(*routes);
  return loaded;
}

}  // namespace xf::conf
