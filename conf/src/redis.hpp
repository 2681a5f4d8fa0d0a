#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include <xfuture/http/middleware.hpp>
#include <xfuture/websocket/hub.hpp>

#include "conf/src/setting.hpp"

// Each reads a key named "redis", and refuses it in a build without Redis. Neither connects.
namespace xf::conf::detail {

struct redis_topics {
  websocket::hub fresh;
  /// Gives the same options to the hub of an earlier reading.
  std::function<void(const websocket::hub&)> apply_to;
};

redis_topics read_redis_topics(const setting& redis, std::size_t max_backlog);
http::rate_store read_rate_store(const setting& redis, const std::string& scope);

}  // namespace xf::conf::detail
