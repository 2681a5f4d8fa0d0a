#include "http/src/balancing/balancer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <thread>
#include <tuple>

#include "core/internal/thread_number.hpp"
#include "http/internal/client_network.hpp"

namespace xf::http::detail {
namespace {

constexpr unsigned failures_of_an_outage = 3;
constexpr unsigned load_at_weight_one = 100'000;
constexpr clock::time_point not_paused{};

// The finaliser of SplitMix64.
constexpr std::uint64_t scrambled(std::uint64_t bits) noexcept {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

/// Whether it was tried, is down, is paused, is unproven and is a backup, and then its load. The least is the best.
using rank = std::pair<unsigned, std::size_t>;

rank rank_of(const roster::entry& each, std::span<const upstream* const> tried, clock::time_point now) noexcept {
  const upstream_state& state = *each.state;
  return {(std::ranges::find(tried, each.member) != tried.end() ? 16U : 0U) +
              (state.is_down.load(std::memory_order_relaxed) ? 8U : 0U) +
              (state.paused_until.load(std::memory_order_relaxed) > now ? 4U : 0U) +
              (state.is_unproven.load(std::memory_order_relaxed) ? 2U : 0U) + (each.is_backup ? 1U : 0U),
          each.load_of_one != 0 ? state.in_flight.load(std::memory_order_relaxed) * each.load_of_one : 0};
}

// Rendezvous hashing: each upstream draws a number for the client, whatever the others are, and the highest wins.
const roster::entry& highest_draw(const roster& all, std::span<const upstream* const> tried, clock::time_point now,
                                  std::uint64_t affinity) noexcept {
  const bool is_weighted = all.turns.size() != all.size();
  const auto standing = [&](const roster::entry& each) {
    const double draw = (static_cast<double>(scrambled(affinity ^ each.seed) >> 12) + 0.5) * 0x1p-52;
    return std::pair(rank_of(each, tried, now).first, is_weighted ? -std::log(draw) / each.weight : -draw);
  };
  const roster::entry* best = &all.entries.front();
  auto best_standing = standing(*best);
  for (const roster::entry& each : std::span(all.entries).subspan(1)) {
    if (const auto other = standing(each); other < best_standing)
      std::tie(best, best_standing) = std::pair(&each, other);
  }
  return *best;
}

// Each one's turns are spread evenly over the round, so that a heavy upstream gets no burst.
std::vector<std::uint32_t> turns_of(const std::vector<roster::entry>& entries) {
  unsigned divisor = 0;
  for (const roster::entry& each : entries) divisor = std::gcd(divisor, each.weight);
  std::vector<std::pair<double, std::uint32_t>> timed;
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    const unsigned count = entries[index].weight / divisor;
    for (unsigned turn = 0; turn < count; ++turn) timed.emplace_back((turn + 0.5) / count, index);
  }
  std::ranges::sort(timed);
  std::vector<std::uint32_t> turns(timed.size());
  std::ranges::transform(timed, turns.begin(), &std::pair<double, std::uint32_t>::second);
  return turns;
}

std::shared_ptr<upstream_state> new_state(bool is_unproven) {
  auto made = std::make_shared<upstream_state>();
  made->is_unproven = is_unproven;
  return made;
}

std::size_t views_for(const balancer_options& options) {
  const auto has_name = [](const upstream_target& each) { return !each.name.empty(); };
  const bool may_change = options.is_checked && std::ranges::any_of(options.targets, has_name);
  return may_change ? std::bit_ceil<std::size_t>(std::thread::hardware_concurrency()) : 0;
}

}  // namespace

// FNV-1a.
std::uint64_t affinity_of(std::string_view text) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char each : text) hash = (hash ^ static_cast<unsigned char>(each)) * 0x100000001b3U;
  return scrambled(hash);
}

std::optional<std::uint64_t> affinity_of(const net::address& client) noexcept {
  const std::optional<client_network> network = network_of(client);
  if (!network) return std::nullopt;
  return affinity_of(std::string_view(reinterpret_cast<const char*>(network->data()), network->size()));
}

balancer::balancer(balancer_options options, const balancer* earlier)
    : options_(std::move(options)), views_(views_for(options_)) {
  std::map<std::string_view, upstream_list> inherited;
  // Without checks, nothing would bring back an upstream that is down.
  if (earlier != nullptr && earlier->options_.is_checked == options_.is_checked) {
    for (std::size_t index = 0; index < earlier->options_.targets.size(); ++index) {
      inherited[earlier->options_.targets[index].key] = earlier->members_of(index);
    }
  }
  const bool tries_newcomers = options_.is_checked && !inherited.empty();
  for (const upstream_target& target : options_.targets) {
    upstream_list& members = by_target_.emplace_back();
    for (const auto& each : inherited[target.key]) members.push_back(make_member(target, each->addresses, each->state));
    if (members.empty()) members.push_back(make_member(target, {}, new_state(tries_newcomers)));
  }
  publish();
}

std::shared_ptr<const upstream> balancer::make_member(const upstream_target& target,
                                                      std::vector<net::address> addresses,
                                                      std::shared_ptr<upstream_state> state) const {
  upstream made{&target, std::move(addresses), options_.resolver, std::move(state)};
  if (!made.addresses.empty()) {
    net::fixed_host pinned{target.name, {}};
    for (const net::address& each : made.addresses) pinned.addresses.push_back(each.host());
    made.resolver = net::resolver({.hosts = {pinned}});
  }
  if (options_.make_sender) made.sender = options_.make_sender(made);
  return std::make_shared<const upstream>(std::move(made));
}

void balancer::publish() {
  const auto made = std::make_shared<roster>();
  const bool counts_load = options_.method == balancing::fewest_in_flight;
  for (const upstream_list& members : by_target_) {
    for (const auto& each : members) {
      const upstream_target& target = *each->target;
      // A name of one host keeps its clients before it has been looked up, and when it moves.
      const std::uint64_t seed = affinity_of(members.size() == 1 ? target.key : target.key + each->addresses[0].host());
      made->members.push_back(each);
      made->entries.push_back({each.get(), each->state.get(), seed, target.weight,
                               counts_load ? load_at_weight_one / target.weight : 0, target.is_backup});
    }
  }
  made->turns = turns_of(made->entries);
  roster_ = made;

  struct alignas(64) anchor {
    std::shared_ptr<const roster> kept;
  };
  for (view& each : views_) {
    std::shared_ptr<const roster> own(std::make_shared<anchor>(anchor{made}), made.get());
    const std::lock_guard guard(each.mutex);
    each.latest.swap(own);
  }
}

std::shared_ptr<const roster> balancer::current() const noexcept {
  // This pointer owns nothing, and so counts nothing.
  if (views_.empty()) return {std::shared_ptr<const roster>(), roster_.get()};
  view& own = views_[xf::detail::thread_number() & (views_.size() - 1)];
  const std::lock_guard guard(own.mutex);
  return own.latest;
}

upstream_list balancer::members_of(std::size_t target) const {
  const std::lock_guard guard(mutex_);
  return by_target_[target];
}

upstream_list balancer::members_at(std::size_t target, std::vector<net::address> found) const {
  const upstream_list known = members_of(target);
  // A name's first addresses take the place of the name itself, and are trusted as far as that was.
  const upstream& first = *known.front();
  const bool tries_newcomers = !first.addresses.empty() || first.state->is_unproven || first.state->is_down;
  upstream_list members;
  for (const std::vector<net::address>& host : hosts_among(std::move(found))) {
    const auto same = std::ranges::find_if(known, [&](const auto& each) { return each->addresses == host; });
    if (same != known.end()) {
      members.push_back(*same);
    } else {
      members.push_back(make_member(options_.targets[target], host, new_state(tries_newcomers)));
    }
  }
  return members.empty() ? known : members;
}

void balancer::set_members(std::size_t target, upstream_list members) {
  const std::lock_guard guard(mutex_);
  if (by_target_[target] == members) return;
  by_target_[target].swap(members);
  try {
    publish();
  } catch (const std::bad_alloc&) {
    by_target_[target].swap(members);  // so that the next round tries again
    throw;
  }
}

const roster::entry& balancer::next_in_turn(const roster& all, std::span<const upstream* const> tried,
                                            clock::time_point now) noexcept {
  const std::size_t round = all.turns.size();
  const auto entry_at = [&](std::size_t turn) -> const roster::entry& { return all.entries[all.turns[turn % round]]; };
  const std::size_t first = turn_.fetch_add(1, std::memory_order_relaxed);
  std::size_t best = first;
  rank best_rank = rank_of(entry_at(first), tried, now);
  // With weights a round is long, so the search stops at the first that cannot be bettered.
  rank goal;
  if (round != all.size() && best_rank != goal) {
    goal = best_rank;
    for (const roster::entry& each : all.entries) goal = std::min(goal, rank_of(each, tried, now));
  }
  for (std::size_t at = first + 1; at != first + round && goal < best_rank; ++at) {
    if (const rank other = rank_of(entry_at(at), tried, now); other < best_rank) {
      std::tie(best, best_rank) = std::pair(at, other);
    }
  }
  // Or the one after a paused upstream would get its share too.
  if (best != first) turn_.fetch_add(best - first, std::memory_order_relaxed);
  return entry_at(best);
}

const upstream& balancer::choose(const roster& all, std::span<const upstream* const> tried,
                                 std::optional<std::uint64_t> affinity) noexcept {
  if (all.size() == 1) return *all.entries.front().member;
  const clock::time_point now = clock::now();
  const roster::entry& chosen = affinity ? highest_draw(all, tried, now, *affinity) : next_in_turn(all, tried, now);
  // After a pause one request finds out whether it is back, while the others still skip it.
  const clock::time_point until = chosen.state->paused_until.load(std::memory_order_relaxed);
  if (until != not_paused && until <= now) note_outage(*chosen.member);
  return *chosen.member;
}

load_share balancer::take_share(const upstream& chosen) const noexcept {
  if (options_.method != balancing::fewest_in_flight) return {};
  chosen.state->in_flight.fetch_add(1, std::memory_order_relaxed);
  return {&chosen.state->in_flight, {chosen.state}};
}

void balancer::note_success(const roster& all, const upstream& chosen) noexcept {
  upstream_state& state = *chosen.state;
  if (state.paused_until.load(std::memory_order_relaxed) != not_paused) {
    state.paused_until.store(not_paused, std::memory_order_relaxed);
  }
  if (all.size() == 1) return;
  state.answers.fetch_add(1, std::memory_order_relaxed);
  state.failures_in_a_row.store(0, std::memory_order_relaxed);
}

bool balancer::note_outage(const upstream& chosen) const noexcept {
  const clock::time_point until = clock::after(options_.failure_pause);
  return chosen.state->paused_until.exchange(until, std::memory_order_relaxed) == not_paused;
}

// The upstream itself is at fault only if it gives no good answer at all, while another does.
bool balancer::note_failed_request(const roster& all, const upstream& chosen,
                                   std::uint64_t answers_before) const noexcept {
  upstream_state& state = *chosen.state;
  if (all.size() == 1 || state.answers.load(std::memory_order_relaxed) != answers_before) return false;
  if (state.failures_in_a_row.fetch_add(1, std::memory_order_relaxed) + 1 < failures_of_an_outage) return false;
  const auto answers = [](const roster::entry& each) {
    return each.state->failures_in_a_row.load(std::memory_order_relaxed) == 0 &&
           each.state->paused_until.load(std::memory_order_relaxed) == not_paused &&
           !each.state->is_down.load(std::memory_order_relaxed) &&
           !each.state->is_unproven.load(std::memory_order_relaxed);
  };
  return std::ranges::any_of(all.entries, answers) && note_outage(chosen);
}

// A check shows that it can be reached. It says little about one that passes checks, and yet fails real requests.
void balancer::note_passed_check(const upstream& checked) noexcept {
  upstream_state& state = *checked.state;
  state.failed_checks.store(0, std::memory_order_relaxed);
  state.is_unproven.store(false, std::memory_order_relaxed);
  if (state.is_down.exchange(false, std::memory_order_relaxed)) {
    state.failures_in_a_row.store(0, std::memory_order_relaxed);
  }
  if (state.failures_in_a_row.load(std::memory_order_relaxed) < failures_of_an_outage) {
    state.paused_until.store(not_paused, std::memory_order_relaxed);
  }
}

}  // namespace xf::http::detail
