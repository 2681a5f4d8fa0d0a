#pragma once

#include <string_view>

#include <xfuture/http/middleware.hpp>
#include <xfuture/redis/client.hpp>

namespace xf::redis {

/// For `http::rate_limit_options::store`: keeps the buckets in Redis, by Redis's clock, in keys that start with
/// `prefix` and expire when the bucket is full again. It holds a handle of the client. Limits with the same prefix,
/// rate and burst are one limit, so give each that is to count apart a prefix of its own.
///
/// While Redis is away, one request in each second waits for it, for the limit's `store_timeout` at most.
http::rate_store rate_store(const client& server, std::string_view prefix = "xfuture:rate:");

}  // namespace xf::redis
