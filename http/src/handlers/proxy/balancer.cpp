#include "http/src/handlers/proxy/balancer.hpp"

#include <algorithm>
#include <tuple>

#include "http/src/message/target.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_idle_upstream_connections = 1024;
constexpr unsigned failures_of_an_outage = 3;
constexpr clock::time_point healthy{};

client client_for(const std::string& target, const proxy_options& options) {
  client_options made{.base_url = target,
                      .tls = options.tls,
                      .proxy = "",
                      .connect_timeout = options.connect_timeout,
                      .write_timeout = options.body_timeout,
                      .head_timeout = options.head_timeout,
                      .body_timeout = options.body_timeout,
                      .idle_timeout = options.idle_timeout,
                      .max_connections = options.max_connections,
                      .max_idle = most_idle_upstream_connections,
                      .http2 = options.http2,
                      .raw = true};
  made.resolver = options.resolver;
  if (target.starts_with("unix:")) {
    made.base_url = "http://localhost";
    made.dial = [path = net::address::parse(target)](std::string_view /*where*/, const net::dial_options& dialling) {
      return net::dial(path, dialling);
    };
  } else if (!is_absolute_target(target)) {
    const std::string without_password = target.substr(target.rfind('@') + 1);
    throw exception(error_kind::argument, "upstream \"" + without_password + '"',
                    "it does not start with http://, https:// or unix:");
  }
  return client(made);
}

}  // namespace

upstream::upstream(const std::string& target, const proxy_options& options)
    : sender(client_for(target, options)),
      in_flight(options.balance == balancing::fewest_in_flight ? std::make_shared<std::atomic<std::size_t>>(0)
                                                               : nullptr) {}

load_share upstream::take_share() const noexcept {
  if (in_flight != nullptr) in_flight->fetch_add(1, std::memory_order_relaxed);
  return {in_flight.get(), {in_flight}};
}

balancer::balancer(proxy_options options) : failure_pause_(options.failure_pause) {
  if (!options.tls) options.tls.emplace();
  for (const std::string& target : options.upstreams) upstreams_.emplace_back(target, options);
}

upstream& balancer::choose(const std::vector<const upstream*>& tried) noexcept {
  if (size() == 1) return upstreams_.front();
  const clock::time_point now = clock::now();
  const auto rank = [&](const upstream& each) {
    return std::tuple(std::ranges::find(tried, &each) != tried.end(),
                      each.paused_until.load(std::memory_order_relaxed) > now,
                      each.in_flight != nullptr ? each.in_flight->load(std::memory_order_relaxed) : 0);
  };
  const std::size_t first = turn_.fetch_add(1, std::memory_order_relaxed);
  std::size_t best = first;
  auto best_rank = rank(upstreams_[first % size()]);
  for (std::size_t at = first + 1; at != first + size() && best_rank != decltype(best_rank)(); ++at) {
    if (const auto other = rank(upstreams_[at % size()]); other < best_rank)
      std::tie(best, best_rank) = std::pair(at, other);
  }
  // Or the one after a paused upstream would get its share too.
  if (best != first) turn_.fetch_add(best - first, std::memory_order_relaxed);

  // After a pause one request finds out whether it is back, while the others still skip it.
  upstream& chosen = upstreams_[best % size()];
  if (const auto until = chosen.paused_until.load(std::memory_order_relaxed); until != healthy && until <= now) {
    note_outage(chosen);
  }
  return chosen;
}

void balancer::note_success(upstream& chosen) const noexcept {
  if (size() == 1) return;
  chosen.answers.fetch_add(1, std::memory_order_relaxed);
  chosen.failures_in_a_row.store(0, std::memory_order_relaxed);
  if (chosen.paused_until.load(std::memory_order_relaxed) == healthy) return;
  chosen.paused_until.store(healthy, std::memory_order_relaxed);
}

bool balancer::note_outage(upstream& chosen) const noexcept {
  return chosen.paused_until.exchange(clock::after(failure_pause_), std::memory_order_relaxed) == healthy;
}

// The upstream itself is at fault only if it answers nothing at all, while another does.
void balancer::note_failed_request(upstream& chosen, std::uint64_t answers_before) const noexcept {
  if (chosen.answers.load(std::memory_order_relaxed) != answers_before) return;
  if (chosen.failures_in_a_row.fetch_add(1, std::memory_order_relaxed) + 1 < failures_of_an_outage) return;
  const auto answers = [](const upstream& each) {
    return each.failures_in_a_row.load(std::memory_order_relaxed) == 0 &&
           each.paused_until.load(std::memory_order_relaxed) == healthy;
  };
  if (std::ranges::any_of(upstreams_, answers)) note_outage(chosen);
}

}  // namespace xf::http::detail
