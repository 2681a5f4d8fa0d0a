#include <xfuture/redis/rate_store.hpp>

#include <xfuture/core/continuation.hpp>

namespace xf::redis {
namespace {

// A bucket is kept as when it was last taken from, in microseconds, and how many nanoseconds it then had to go until it
// was full. One time in nanoseconds would not fit Lua's numbers. The arguments are the nanoseconds that one token
// takes, and those that all but one take. The result is the wait in microseconds.
constexpr std::string_view take_token = R"(local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local since, debt = string.match(redis.call('GET', KEYS[1]) or '', '^(%d+) (%d+)$')
debt = since and math.max(0, debt - math.max(0, now - since) * 1e3) or 0
if debt > tonumber(ARGV[2]) then return math.ceil((debt - ARGV[2]) / 1e3) end
debt = debt + ARGV[1]
redis.call('SET', KEYS[1], string.format('%.0f %.0f', now, debt), 'PX', string.format('%.0f', math.ceil(debt / 1e6)))
return 0)";

}  // namespace

http::rate_store rate_store(const client& server, std::string_view prefix) {
  return [server, start = std::string(prefix)](const std::string& key, clock::duration interval, std::size_t burst) {
    const std::string name = start + std::to_string(interval.count()) + ':' + std::to_string(burst) + ':' + key;
    const clock::duration slack = interval * static_cast<clock::rep>(burst - 1);
    return server.call<std::int64_t>("EVAL", take_token, 1, name, interval.count(), slack.count())
        .then([](std::int64_t wait) { return clock::duration(std::chrono::microseconds(wait)); });
  };
}

}  // namespace xf::redis
