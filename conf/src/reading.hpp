#pragma once

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/conf/load.hpp>
#include <xfuture/core/log.hpp>

#include "conf/src/certificate_sources.hpp"
#include "conf/src/listener_roles.hpp"
#include "conf/src/program_part.hpp"

namespace xf::conf::detail {

struct route_topics;

/// What a reload hands on, so that counters, limits and topics do not start afresh.
struct kept_state {
  http::metrics metrics;
  http::task_dump tasks;
  std::map<std::string, std::any> parts;
  /// By scope. Those of a route that has been removed stay for as long as they have members.
  std::map<std::string, std::weak_ptr<route_topics>> topics;
  std::shared_ptr<program_part> program = std::make_shared<program_part>();
};

enum class purpose : bool { serve, check };

/// One reading of the file. It changes nothing that an earlier one made, so it may fail at any point.
struct reading {
  /// Throws as `conf::load` does. `earlier` is that of the reading which is in force.
  reading(std::string_view path, const kept_state& earlier, purpose aim = purpose::serve);
  /// Lets the program add its own, and throws what it throws.
  void extend(const extension& add);

  /// The part that the reading in force kept under `key`, if it kept one.
  template <class Part>
  std::optional<Part> earlier_part(const std::string& key) const {
    const auto found = earlier_parts_.find(key);
    if (found == earlier_parts_.end()) return std::nullopt;
    return std::any_cast<Part>(found->second);
  }

  /// Keeps that part, or else a new one. The key must hold all that defines it.
  template <class Make>
  auto keep(const std::string& key, Make make) {
    const auto earlier = earlier_part<decltype(make())>(key);
    auto part = earlier ? *earlier : make();
    kept.parts[key] = part;
    return part;
  }

  /// Keeps a new part, which goes on from what that one has found out.
  template <class Part, class Options>
  Part keep_successor(const std::string& key, const Options& options) {
    const std::optional<Part> earlier = earlier_part<Part>(key);
    Part part = earlier ? Part(options, *earlier) : Part(options);
    kept.parts[key] = part;
    return part;
  }

  service loaded;
  kept_state kept;
  /// Such a reading never serves, and must leave no trace.
  bool only_checks;
  bool shows_metrics = false;
  /// For the part that is being read.
  bool has_request_ids = false;
  std::map<std::string, std::string> route_places;  ///< by path, of the routes for every host and listener
  std::vector<listener_role> listeners;
  certificate_sources certificates;
  /// What the listeners add to the server's middleware. It runs after the log, and ahead of every guard.
  std::vector<http::middleware> before_guards;
  std::optional<log_options> log;
  /// Of the proxies and relays that have health checks.
  std::vector<http::hook<>> first_checks;
  /// Changes to the parts that were kept, to be made once this reading is in force.
  std::vector<std::function<void()>> updates;

 private:
  std::map<std::string, std::any> earlier_parts_;
};

}  // namespace xf::conf::detail
