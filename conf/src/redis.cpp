#include "conf/src/redis.hpp"

#include "conf/src/sections.hpp"

#ifdef XFUTURE_HAS_REDIS
#include <xfuture/redis/rate_store.hpp>
#include <xfuture/websocket/redis.hpp>
#endif

namespace xf::conf::detail {

#ifdef XFUTURE_HAS_REDIS

namespace {

tls::client_context read_redis_tls(const setting& security) {
  security.allow_only({"ca"});
  tls::client_options options;
  if (const auto given = security.find("ca")) options.ca_file = given->path();
  return security.blame([&] { return tls::client_context(options); });
}

websocket::redis_options read_redis_options(const setting& redis) {
  redis.as_secret().allow_only({"address", "username", "password_file", "prefix", "tls", "timeout"});
  websocket::redis_options options{.address = redis.require("address").text()};
  if (options.address.starts_with("unix:") && !options.address.starts_with("unix:@")) {
    options.address = "unix:" + redis.resolve(options.address.substr(5));
  }
  if (const auto given = redis.find("username")) options.username = given->text();
  if (const auto given = redis.find("password_file")) options.password = read_secret_file(*given);
  if (const auto given = redis.find("prefix")) options.prefix = given->text();
  if (const auto given = redis.find("tls")) options.tls = read_redis_tls(*given);
  if (const auto given = redis.find("timeout")) options.timeout = given->duration();
  return options;
}

}  // namespace

redis_topics read_redis_topics(const setting& redis, std::size_t max_backlog) {
  websocket::redis_options options = read_redis_options(redis);
  options.max_backlog = max_backlog;
  return {redis.blame([&] { return websocket::redis_hub(options); }),
          [options](const websocket::hub& kept) { websocket::set_redis_options(kept, options); }};
}

http::rate_store read_rate_store(const setting& redis, const std::string& scope) {
  const websocket::redis_options given = read_redis_options(redis);
  if (given.address.find("://") != std::string::npos) {
    redis.refuse(R"(the address is a URL, and not "HOST:PORT" or "unix:PATH"; a password has a key of its own)");
  }
  const xf::redis::client server = redis.blame([&] {
    return xf::redis::client(
        given.address,
        {.username = given.username, .password = given.password, .tls = given.tls, .timeout = given.timeout});
  });
  return xf::redis::rate_store(server, given.prefix + "rate:" + scope + ':');
}

#else

namespace {

[[noreturn]] void refuse_redis(const setting& redis) {
  redis.refuse("this build has no Redis client, because XFUTURE_USE_REDIS was off", error_kind::unsupported);
}

}  // namespace

redis_topics read_redis_topics(const setting& redis, std::size_t /*max_backlog*/) { refuse_redis(redis); }
http::rate_store read_rate_store(const setting& redis, const std::string& /*scope*/) { refuse_redis(redis); }

#endif

}  // namespace xf::conf::detail
