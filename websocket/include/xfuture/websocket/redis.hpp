#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include <xfuture/tls/context.hpp>
#include <xfuture/websocket/hub.hpp>

// Link xfuture::redis for this header.
namespace xf::websocket {

struct redis_options {
  std::string address = "127.0.0.1:6379";  ///< "HOST:PORT" or "unix:PATH"
  std::string username = {};
  std::string password = {};
  std::optional<xf::tls::client_context> tls = {};
  std::string prefix = "xfuture:";                         ///< before a topic, to make the name of its channel
  std::size_t max_backlog = detail::default_max_backlog;   ///< as in `hub_options`
  std::size_t max_queued = std::size_t{32} * 1024 * 1024;  ///< waiting to go to Redis; what would pass it stays local
  clock::duration timeout = std::chrono::seconds(10);      ///< to connect, and for Redis to answer a ping
};

/// A hub that shares its topics with every other on the same Redis server and prefix. It has a thread of its own, which
/// connects on first use and again after any fault, and logs each outage. Subscribers in this process never depend on
/// Redis, and those elsewhere get a message at most once. Dropping the last handle waits for that thread and, unless
/// there is an outage, for up to 2 s until Redis has confirmed what was published.
/// Throws an `argument` error for a bad option.
hub redis_hub(const redis_options& options = {});

/// Changes the options of a hub that `redis_hub` made, all but `max_backlog`. Its subscribers stay. A new password or
/// TLS context is used from the next connection on, and any other change makes it connect again. Any thread; it never
/// waits. Throws an `argument` error, and changes nothing, for a bad option or a hub without Redis.
void set_redis_options(const hub& topics, const redis_options& options);

}  // namespace xf::websocket
