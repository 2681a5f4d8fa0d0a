#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <xfuture/http/balancing.hpp>

#include "conf/src/setting.hpp"

// The keys that a proxy and a TCP relay share.
namespace xf::conf::detail {

struct listed_upstreams {
  template <class Options>
  void move_into(Options& options) && {
    options.upstreams = std::move(upstreams);
    options.backups = std::move(backups);
    for (const auto& [upstream, weight] : weights) options.weights.push_back({upstream, weight});
  }

  std::vector<std::string> upstreams;
  std::vector<std::string> backups;
  std::map<std::string, unsigned> weights;
};

/// Each item is a string, or an object that has it under `key`. `try_alone` throws for one that the library refuses.
listed_upstreams read_upstreams(const setting& list, std::string_view key,
                                const std::function<void(const std::string&)>& try_alone);
http::balancing read_balancing(const setting& balance, bool sees_cookies);
http::health_check read_health_check(const setting& health);

}  // namespace xf::conf::detail
