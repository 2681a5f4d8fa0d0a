#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include <xfuture/core/loop.hpp>
#include <xfuture/tls/context.hpp>
#include <xfuture/websocket/hub.hpp>

// Link xfuture::redis for this header.
namespace xf::websocket {

struct redis_options {
  std::string address = "127.0.0.1:6379";  ///< "HOST:PORT" or "unix:PATH" of one server, with no Cluster or Sentinel
  std::string username = {};
  std::string password = {};
  std::optional<xf::tls::client_context> tls = {};
  std::string prefix = "xfuture:";                         ///< before a topic, to make the name of its channel
  std::size_t max_backlog = hub_options().max_backlog;     ///< as in `hub_options`
  std::size_t max_queued = std::size_t{32} * 1024 * 1024;  ///< waiting to go to Redis; what would pass it stays local
  clock::duration timeout = std::chrono::seconds(10);      ///< to connect, and for Redis to answer a ping
  /// A larger message stays local, because Redis drops every subscriber for which it holds 32 MiB. Raise it only along
  /// with Redis's `client-output-buffer-limit pubsub`.
  /// This and `max_queued` are at most 512 MiB. A message that comes in and passes both by 64 KiB is an outage.
  std::size_t max_message = std::size_t{24} * 1024 * 1024;
  /// Where the connections to Redis live, in a task that lasts as long as the hub. Without one, on a thread of its own.
  std::optional<loop_handle> loop = {};
};

/// A hub that shares its topics with every other on the same Redis server and prefix. It connects on first use and
/// again after any fault, and logs each outage. Subscribers in this process never depend on Redis, and those elsewhere
/// get a message at most once. When the last handle goes or its loop stops, it takes up to 2 s for Redis to confirm
/// what was published, unless there is an outage. Dropping that handle waits for this only if the hub has its own
/// thread. Throws an `argument` error for a bad option, which shows no password.
///
/// - Any error from Redis counts as an outage, during which the hub tries again at least every 2 s.
/// - Subscribers elsewhere get messages in their publisher's order, and may miss those that were published before Redis
///   heard of their subscription. Another program's payload becomes a text if it is UTF-8, and otherwise binary.
/// - A burst goes out a mebibyte at a time, each once Redis has sent the one before back. Redis can still drop a
///   process that reads more slowly than the others publish, which is an outage.
/// - The log says when messages have stayed local because of a limit.
/// - On a given `loop`, the hub's task keeps `drain()` waiting until it has ended.
hub redis_hub(const redis_options& options = {});

/// Changes the options of a hub that `redis_hub` made, all but `max_backlog` and `loop`. Its subscribers stay. A new
/// password or TLS context is used from the next connection on, and any other change makes it connect again. Any
/// thread; it never waits. Throws an `argument` error, and changes nothing, for a bad option or a hub without Redis.
void set_redis_options(const hub& topics, const redis_options& options);

}  // namespace xf::websocket
