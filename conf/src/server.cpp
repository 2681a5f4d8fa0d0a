#include <algorithm>
#include <thread>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::uint64_t largest_head = std::uint64_t{16} << 20;
constexpr std::uint64_t least_memory = std::uint64_t{4} << 20;
constexpr std::size_t most_threads = 1024;

}  // namespace

void read_timeout(const setting& timeouts, std::string_view key, clock::duration& into) {
  if (const auto timeout = timeouts.find(key)) into = timeout->positive_duration();
}

std::size_t read_threads(const setting& threads) {
  if (!threads.is(node::type::string)) return threads.whole_number(1, most_threads);
  if (threads.text() != "auto") threads.expected(R"(a whole number from 1 to 1024, or "auto")");
  return std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, most_threads);
}

void read_limits(const setting& limits, http::server_options& into) {
  limits.allow_only({"max_head", "max_target", "max_body", "max_buffered_body", "max_decoded_body", "max_json_depth",
                     "max_form_parts", "max_connections", "max_connections_per_client", "max_streams", "max_memory",
                     "min_body_rate", "max_parsed_json"});
  if (const auto limit = limits.find("max_head")) into.max_head = limit->size(largest_head);
  if (const auto limit = limits.find("max_target")) into.max_target = limit->size(largest_head);
  if (const auto limit = limits.find("max_body")) into.max_body = limit->size(largest_body);
  if (const auto limit = limits.find("max_buffered_body")) into.max_buffered_body = limit->size(largest_body);
  if (const auto limit = limits.find("max_decoded_body")) into.max_decoded_body = limit->size(largest_body);
  if (const auto limit = limits.find("max_parsed_json")) into.max_parsed_json = limit->size(largest_body);
  if (const auto limit = limits.find("max_form_parts")) into.max_form_parts = limit->whole_number(1, 1'000'000);
  if (const auto limit = limits.find("max_json_depth")) into.max_json_depth = limit->whole_number(1, 10'000);
  if (const auto limit = limits.find("max_connections")) into.max_connections = limit->whole_number(1, 1'000'000'000);
  if (const auto limit = limits.find("max_connections_per_client"))
    into.max_connections_per_client = limit->whole_number(1, 1'000'000'000);
  if (const auto limit = limits.find("max_memory")) {
    into.max_memory = limit->size(largest_body);
    if (into.max_memory < least_memory) limit->refuse("less than 4 MiB would not be enough for ordinary requests");
  }
  if (const auto limit = limits.find("min_body_rate")) into.min_body_rate = limit->whole_number(0, 1'000'000'000);
  if (const auto limit = limits.find("max_streams")) into.max_streams = limit->whole_number(1, 1'000'000);
}

void read_timeouts(const setting& timeouts, http::server_options& into) {
  timeouts.allow_only({"handshake", "head", "body", "write", "idle", "shutdown", "shutdown_delay", "upgrade"});
  read_timeout(timeouts, "handshake", into.handshake_timeout);
  read_timeout(timeouts, "head", into.head_timeout);
  read_timeout(timeouts, "body", into.body_timeout);
  read_timeout(timeouts, "write", into.write_timeout);
  read_timeout(timeouts, "idle", into.idle_timeout);
  read_timeout(timeouts, "upgrade", into.upgrade_timeout);
  if (const auto timeout = timeouts.find("shutdown")) into.shutdown_timeout = timeout->duration();
  if (const auto delay = timeouts.find("shutdown_delay")) into.shutdown_delay = delay->duration();
}

}  // namespace xf::conf::detail
