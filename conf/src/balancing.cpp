#include "conf/src/balancing.hpp"

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/task_group.hpp>
#include <xfuture/http/tcp_relay.hpp>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

using start_hook = decltype(http::server_options::on_start);

xfuture<void> check_and_start(std::vector<http::hook<>> checks, start_hook start, std::vector<loop_handle> loops) {
  co_await xf::for_each(checks, checks.size(), [](const http::hook<>& each) -> xfuture<void> { return each(); });
  co_await start(loops);
}

}  // namespace

listed_upstreams read_upstreams(const setting& list, std::string_view key,
                                const std::function<void(const std::string&)>& try_alone) {
  listed_upstreams all;
  for (const setting& item : list.one_or_more_items()) {
    const bool is_plain = !item.is(node::type::object);
    if (!is_plain) item.allow_only({key, "weight", "backup"});
    const setting place = is_plain ? item : item.require(key);
    const std::string target = place.text().starts_with("unix:") ? read_address(place).text() : place.text();
    // Alone, so that a refusal names its place.
    place.blame([&] { try_alone(target); });

    const std::optional<setting> weight = is_plain ? std::nullopt : item.find("weight");
    const auto share = static_cast<unsigned>(weight ? weight->whole_number(1, 100) : 1);
    if (all.weights.emplace(target, share).first->second != share)
      item.refuse("it is listed before with another weight");
    const std::optional<setting> backup = is_plain ? std::nullopt : item.find("backup");
    (backup && backup->boolean() ? all.backups : all.upstreams).push_back(target);
  }
  if (all.upstreams.empty()) list.refuse("there must be at least one that is no backup");
  return all;
}

http::balancing read_balancing(const setting& balance, bool sees_cookies) {
  std::vector<std::string_view> words = {"round_robin", "fewest_in_flight", "client_hash"};
  if (sees_cookies) words.emplace_back("cookie_hash");
  const std::string_view chosen = balance.choice(words);
  if (chosen == "round_robin") return http::balancing::round_robin;
  if (chosen == "fewest_in_flight") return http::balancing::fewest_in_flight;
  return chosen == "client_hash" ? http::balancing::client_hash : http::balancing::cookie_hash;
}

http::health_check read_health_check(const setting& health) {
  health.allow_only({"path", "host", "interval", "timeout", "fails"});
  http::health_check check;
  if (const auto path = health.find("path")) check.path = path->text();
  if (const auto host = health.find("host")) check.host = host->text();
  read_timeout(health, "interval", check.interval);
  read_timeout(health, "timeout", check.timeout);
  if (const auto fails = health.find("fails")) check.fails = static_cast<unsigned>(fails->whole_number(1, 1000));
  // On a relay that never runs, so that a refusal names its place.
  health.blame([&] { return http::tcp_relay({.upstreams = {"localhost:1"}, .health = check}); });
  return check;
}

void check_before_serving(reading& context) {
  if (context.first_checks.empty()) return;
  start_hook& on_start = context.loaded.options.on_start;
  on_start = [checks = std::move(context.first_checks), earlier = on_start](const std::vector<loop_handle>& loops) {
    return check_and_start(checks, earlier, loops);
  };
}

}  // namespace xf::conf::detail
