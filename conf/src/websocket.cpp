#include <memory>

#include <xfuture/core.hpp>
#include <xfuture/websocket.hpp>

#include "conf/src/redis.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {

namespace ws = xf::websocket;

/// The topics of one route. The route and each of its sockets share them.
struct route_topics {
  ws::hub hub;
  std::size_t max_backlog;
  bool has_redis;
  event replaced = {};
};

namespace {

constexpr std::uint64_t largest_message = std::uint64_t{1} << 30;

ws::compression read_compression(const setting& compression) {
  const std::string& name = compression.choice({"off", "per_message", "with_context"});
  if (name == "off") return ws::compression::off;
  return name == "per_message" ? ws::compression::per_message : ws::compression::with_context;
}

ws::accept_options read_accept_options(const setting& websocket) {
  ws::accept_options options;
  if (const auto given = websocket.find("subprotocols")) options.subprotocols = given->texts();
  if (const auto given = websocket.find("origins")) options.origins = given->texts();
  if (const auto given = websocket.find("compression")) options.compression = read_compression(*given);
  if (const auto given = websocket.find("max_message")) options.max_message = given->size(largest_message);
  if (const auto given = websocket.find("ping_interval")) options.ping_interval = given->duration();
  if (const auto given = websocket.find("ping_timeout")) options.ping_timeout = given->duration();
  if (const auto given = websocket.find("close_timeout")) options.close_timeout = given->duration();
  // A trial, so that a bad option is refused now and not at the first handshake.
  websocket.blame([&] { ws::accept(http::request("GET", "/"), [](ws::socket) { return resolved(); }, options); });
  return options;
}

// A reload keeps the hub, so that earlier and later members of a topic still hear each other. Where it cannot, the
// earlier members are told to connect again.
std::shared_ptr<route_topics> keep_topics(route_topics fresh, const std::string& scope, reading& context) {
  std::weak_ptr<route_topics>& latest = context.kept.topics[scope];
  if (std::shared_ptr<route_topics> earlier = latest.lock()) {
    if (earlier->max_backlog == fresh.max_backlog && earlier->has_redis == fresh.has_redis) return earlier;
    context.updates.emplace_back([replaced = earlier->replaced] { replaced.set(); });
  }
  auto made = std::make_shared<route_topics>(std::move(fresh));
  latest = made;
  return made;
}

std::shared_ptr<route_topics> read_topics(const setting& websocket, const std::string& scope, reading& context) {
  ws::hub_options options;
  if (const auto given = websocket.find("max_backlog")) options.max_backlog = given->size(largest_message);
  const std::optional<setting> redis = websocket.find("redis");
  if (!redis) return keep_topics({ws::hub(options), options.max_backlog, false}, scope, context);

  // A hub connects only when it is used, so where an earlier one is kept, this one just tries the options.
  const redis_topics wanted = read_redis_topics(*redis, options.max_backlog);
  std::shared_ptr<route_topics> kept = keep_topics({wanted.fresh, options.max_backlog, true}, scope, context);
  context.updates.emplace_back([hub = kept->hub, apply_to = wanted.apply_to] { apply_to(hub); });
  return kept;
}

xfuture<void> close_when_set(event replaced, ws::socket peer) {
  co_await replaced.wait();
  co_await settle(peer.close(1001, "the topics have changed"));
}

xfuture<void> share_messages(std::shared_ptr<route_topics> topics, std::string topic, ws::socket peer) {
  const ws::subscription membership = topics->hub.subscribe(topic, peer);
  const xfuture<void> closing = close_when_set(topics->replaced, peer);
  co_await with_cleanup(
      [&]() -> xfuture<void> {
        while (auto message = co_await peer.receive()) topics->hub.publish(topic, std::move(*message));
      },
      [&] { closing.cancel(); });
}

// Decoded, "/chat/staff%2Fa" would be the Redis channel of a route "/chat/staff/", whose guards it has not passed.
std::string path_of_topic(const http::request& req) {
  const std::string_view sent = req.target().substr(0, req.target().find('?'));
  const bool hides_slash = sent.find("%2F") != std::string_view::npos || sent.find("%2f") != std::string_view::npos;
  return hides_slash ? std::string(sent) : std::string(req.mount_path()).append(req.path());
}

xfuture<void> echo_messages(ws::socket peer) {
  while (auto message = co_await peer.receive()) co_await peer.send(std::move(*message));
}

}  // namespace

http::handler read_websocket(const setting& websocket, const std::string& scope, reading& context) {
  websocket.allow_only({"mode", "subprotocols", "origins", "compression", "max_message", "ping_interval",
                        "ping_timeout", "close_timeout", "max_backlog", "redis"});
  const setting mode = websocket.require("mode");
  const ws::accept_options options = read_accept_options(websocket);
  if (mode.choice({"echo", "topics"}) == "echo") {
    for (const std::string_view key : {"max_backlog", "redis"}) {
      if (const auto given = websocket.find(key)) given->refuse(R"(this is only for the mode "topics")");
    }
    return [options](const http::request& req) { return ws::accept(req, echo_messages, options); };
  }
  // Two sites with the same path must not hear each other through Redis.
  return [options, topics = read_topics(websocket, scope, context),
          site = scope.substr(0, scope.find('/'))](const http::request& req) {
    auto share = [topics, topic = site + path_of_topic(req)](ws::socket peer) {
      return share_messages(topics, topic, std::move(peer));
    };
    return ws::accept(req, std::move(share), options);
  };
}

}  // namespace xf::conf::detail
