#include "http/src/balancing/health_checker.hpp"

#include <algorithm>
#include <map>

#include <xfuture/core.hpp>

#include "http/src/message/target.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t memory_of_a_check = std::size_t{16} * 1024 * 1024;

checker_options checked_settings(checker_options options) {
  if (!options.check) return options;
  const auto require = [](bool holds, std::string_view otherwise) {
    if (!holds) throw exception(error_kind::argument, "health check", otherwise);
  };
  const health_check& check = *options.check;
  const auto is_plain = [](char each) { return each > ' ' && each < '\x7f' && each != '#'; };
  require(check.path.empty() || check.path.starts_with('/'), "path does not start with a slash");
  require(std::ranges::all_of(check.path, is_plain), "path has a space, a # or a character that needs an escape");
  require(check.host.empty() || is_authority(check.host), "host is not a name or an address");
  require(check.host.empty() || !check.path.empty(), "host needs a path");
  require(check.interval > clock::duration::zero(), "interval is not positive");
  require(check.timeout > clock::duration::zero(), "timeout is not positive");
  require(check.fails != 0, "fails is zero");
  return options;
}

xfuture<net::stream> dial_and_greet(std::string place, net::dial_options dialling, std::string greeting) {
  const net::stream connection = co_await net::dial(place, dialling);
  if (!greeting.empty()) co_await connection.send(std::move(greeting));
  co_return connection;
}

}  // namespace

/// One target in the metrics. A series cannot be removed, so there is none for an address, which DNS could change
/// without end. It only adds to the gauges, and takes that back when it goes.
class health_checker::report {
 public:
  report(const metric_registry& metrics, const std::string& group, const std::string& label)
      : failed_checks(metrics
                          .counter("xfuture_upstream_failed_checks_total", "Health checks that have failed.",
                                   {"name", "upstream"})
                          .with(group, label)),
        up_(metrics.gauge("xfuture_upstream_up", "The upstream's hosts that pass their checks.", {"name", "upstream"})
                .with(group, label)),
        down_(metrics.gauge("xfuture_upstream_down", "Its hosts that the checks have taken out.", {"name", "upstream"})
                  .with(group, label)) {}
  report(const report&) = delete;
  report& operator=(const report&) = delete;
  ~report() { show({}); }

  void show(const upstream_list& members) {
    const auto down = std::ranges::count_if(members, [](const auto& each) { return each->state->is_down.load(); });
    const auto up = std::ssize(members) - down;
    up_.add(static_cast<double>(up - shown_up_.exchange(up)));
    down_.add(static_cast<double>(down - shown_down_.exchange(down)));
  }

  const counter failed_checks;

 private:
  const gauge up_;
  const gauge down_;
  std::atomic<std::ptrdiff_t> shown_up_{0};
  std::atomic<std::ptrdiff_t> shown_down_{0};
};

health_checker::health_checker(balancer_options upstreams, checker_options options, const health_checker* earlier)
    : options_(checked_settings(std::move(options))),
      balancer_(
          std::make_shared<balancer>(std::move(upstreams), earlier != nullptr ? earlier->balancer_.get() : nullptr)) {
  if (options_.check && options_.metrics) {
    std::map<std::string, std::shared_ptr<report>> inherited;
    if (earlier != nullptr && earlier->options_.name == options_.name) {
      for (std::size_t index = 0; index < earlier->reports_.size(); ++index) {
        const upstream_target& target = earlier->balancer_->options().targets[index];
        inherited[target.key + target.label] = earlier->reports_[index];
      }
    }
    for (const upstream_target& target : balancer_->options().targets) {
      const std::shared_ptr<report> kept = inherited[target.key + target.label];
      reports_.push_back(kept ? kept : std::make_shared<report>(*options_.metrics, options_.name, target.label));
    }
  }
}

struct health_checker::watched_target {
  std::size_t index;
  xfuture<std::vector<net::address>> lookup = {};  // it may outlast a round
  bool lookup_is_failing = false;
};

xfuture<void> health_checker::run(std::shared_ptr<const health_checker> self, check_rounds rounds) {
  if (!self->options_.check) co_return;
  std::vector<watched_target> all;
  while (all.size() < self->balancer_->options().targets.size()) all.push_back({all.size()});
  const result<void> outcome = co_await xf::settle(
      xf::for_each(all, all.size(), [&](watched_target& each) { return self->watch(each, rounds); }));
  for (const watched_target& each : all) {
    if (!each.lookup.valid()) continue;
    each.lookup.cancel();
    co_await xf::settle(each.lookup);
  }
  outcome.value();
  self->due_ = clock::after(self->options_.check->interval);
}

xfuture<void> health_checker::watch(watched_target& target, check_rounds rounds) const {
  if (rounds != check_rounds::one) co_await xf::sleep_until(due_);
  for (const std::size_t index = target.index;;) {
    const clock::time_point next_round = clock::after(options_.check->interval);
    const upstream_list members = co_await look_up(target);
    // A new address gets no request before its first check, unless the name has had none so far.
    if (balancer_->members_of(index).front()->addresses.empty()) balancer_->set_members(index, members);
    co_await xf::for_each(members, members.size(), [this, index](const auto& each) { return check(index, *each); });
    balancer_->set_members(index, members);
    if (!reports_.empty()) reports_[index]->show(members);
    if (rounds == check_rounds::one) co_return;
    co_await xf::sleep_until(next_round);
  }
}

// While DNS is slow or away the hosts are likely to be where they were, and the checks go on to tell if they are not.
xfuture<upstream_list> health_checker::look_up(watched_target& target) const {
  const balancer_options& settings = balancer_->options();
  const upstream_target& named = settings.targets[target.index];
  if (!named.name.empty() && !target.lookup.valid()) {
    thread_local const net::resolver of_this_thread;
    target.lookup = settings.resolver.value_or(of_this_thread).lookup(named.name, named.base.port());
    co_await xf::wait(target.lookup, clock::after(options_.check->timeout));
  }
  if (!target.lookup.valid() || !target.lookup.done()) co_return balancer_->members_of(target.index);
  result<std::vector<net::address>> found = std::exchange(target.lookup, {}).result();
  if (!std::exchange(target.lookup_is_failing, !found) && !found) {
    log_warning("an upstream's name cannot be looked up",
                {{"name", options_.name}, {"upstream", named.label}, {"cause", found.error()}});
  }
  co_return found ? balancer_->members_at(target.index, *std::move(found)) : balancer_->members_of(target.index);
}

xfuture<void> health_checker::check(std::size_t target, const upstream& member) const {
  const result<void> outcome = co_await xf::settle(xf::timeout(ask(member), options_.check->timeout));
  if (this_task::token().requested()) confirm_cancel();
  upstream_state& state = *member.state;
  if (outcome) {
    const bool was_down = state.is_down;
    balancer::note_passed_check(member);
    if (was_down) log_info("an upstream is back", {{"name", options_.name}, {"upstream", member.title()}});
  } else if (!is_own_shortage(outcome.error())) {
    if (!reports_.empty()) reports_[target]->failed_checks.add();
    if (++state.failed_checks < options_.check->fails || state.is_down.exchange(true)) co_return;
    log_warning("an upstream is down",
                {{"name", options_.name}, {"upstream", member.title()}, {"cause", outcome.error()}});
  }
}

xfuture<void> health_checker::ask(const upstream& member) const {
  const health_check& wanted = *options_.check;
  const auto dial = [place = member.target->place, greeting = options_.greeting](std::string_view /*where*/,
                                                                                 const net::dial_options& dialling) {
    return dial_and_greet(place, dialling, greeting);
  };
  if (wanted.path.empty()) {
    const net::dial_options dialling{.timeout = wanted.timeout, .resolver = member.resolver};
    const net::stream connection = co_await dial("", dialling);
    // A server may well greet, or hang up on, a client that says nothing.
    co_await xf::settle(connection.close());
    co_return;
  }
  // A connection from a pool would not show that the upstream has stopped accepting.
  client_options once{.base_url = std::string(member.target->base.origin()),
                      .headers = {{"User-Agent", "xfuture-health-check"}},
                      .tls = options_.tls,
                      .resolver = member.resolver,
                      .proxy = "",
                      .dial = dial,
                      .max_idle = 0,
                      .max_memory = memory_of_a_check,
                      .max_redirects = 0,
                      .decompress = false,
                      .http2 = options_.http2};
  if (const std::string_view account = member.target->base.credentials(); !account.empty()) {
    once.headers.add("Authorization", account);
  }
  if (!wanted.host.empty()) once.headers.add("Host", wanted.host);
  const client asker(once);
  const response answer = co_await asker.stream("GET", wanted.path);
  if (answer.status() < 200 || answer.status() >= 400) {
    throw exception(error_kind::protocol, "GET " + wanted.path, "the status is " + std::to_string(answer.status()));
  }
}

}  // namespace xf::http::detail
