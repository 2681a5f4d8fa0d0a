#include <algorithm>
#include <atomic>
#include <list>
#include <vector>

#include "core/internal/loop_operation.hpp"
#include "net/internal/dialling.hpp"
#include "net/internal/native_address.hpp"
#include "net/internal/stream_core.hpp"
#include "net/src/dns/resolver_core.hpp"

// A dial by name, as RFC 8305 has it.
namespace xf::net::detail {
namespace {

constexpr clock::duration wait_for_ipv6_answer = std::chrono::milliseconds(50);

/// The addresses that are still to be tried. The families take turns.
class candidates {
 public:
  void add(const address& added) { of(added.family()).push_back(added); }
  void begin_with(address_family family) noexcept { next_ = family; }
  bool empty() const noexcept { return ipv6_.empty() && ipv4_.empty(); }

  address take() {
    const address_family family = of(next_).empty() ? other(next_) : next_;
    next_ = other(family);
    address first = std::move(of(family).front());
    of(family).pop_front();
    return first;
  }

 private:
  static address_family other(address_family family) noexcept {
    return family == address_family::ipv6 ? address_family::ipv4 : address_family::ipv6;
  }
  std::list<address>& of(address_family family) noexcept { return family == address_family::ipv6 ? ipv6_ : ipv4_; }

  std::list<address> ipv6_;
  std::list<address> ipv4_;
  address_family next_ = address_family::ipv6;
};

/// Whether it says only that this machine lacks the address's family, which explains little when another was tried.
bool is_family_unavailable(const error& failure) noexcept {
  return failure.code() == std::errc::network_unreachable || failure.code() == std::errc::address_not_available ||
         failure.code() == std::errc::address_family_not_supported;
}

class dial_race final : public xf::detail::loop_operation<stream>,
                        private xf::detail::work,
                        private xf::detail::timer,
                        private xf::detail::loop_resource {
 public:
  dial_race(std::string name, std::uint16_t port, const dial_options& options)
      : loop_operation(loop_core::current("dial")),
        work([](work& self) noexcept { static_cast<dial_race&>(self).step(); }),
        name_(std::move(name)),
        port_(port),
        options_(options),
        deadline_(clock::after(options.timeout)) {}

  std::string describe() const override { return operation() + (connecting_ ? ": connect" : ": DNS"); }

 private:
  /// A future that the race has started. Only the loop ends one, since only the race can cancel it.
  template <class T>
  struct part : watch {
    part(dial_race& race, xfuture<T> started) noexcept
        : watch([](watch& self) noexcept { static_cast<part&>(self).owner.step_soon(); }),
          owner(race),
          future(std::move(started)) {
      if (future.add_watch(*this) != watch_status::pending) owner.step_soon();
    }
    ~part() { future.detach_watch(*this); }

    dial_race& owner;
    xfuture<T> future;
    address target;
  };

  std::string operation() const { return "dial " + name_ + ':' + std::to_string(port_); }
  void step_soon() noexcept { loop().schedule(*this); }

  void start() noexcept override {
    loop().add(static_cast<loop_resource&>(*this));
    try {
      resolver_core& service = core_of(options_.resolver);
      const std::vector<address> known = service.known_addresses(name_, port_);
      for (const address& each : known) untried_.add(each);
      if (known.empty()) {
        report_phase(options_, dial_phase::dns);
        ipv6_.emplace(*this, ask(service, {name_, address_family::ipv6}));
        ipv4_.emplace(*this, ask(service, {name_, address_family::ipv4}));
      } else {
        untried_.begin_with(known.front().family());
      }
    } catch (...) {
      decide(future_state::failed, xf::detail::current_error());
    }
    step();
  }

  void step() noexcept {
    try {
      take_answer(ipv6_, ipv6_answer_);
      take_answer(ipv4_, ipv4_answer_);
      take_ended_attempts();
      if (ending_ == future_state::pending) advance();
    } catch (...) {
      decide(future_state::failed, xf::detail::current_error());
      step_soon();
    }
    if (ending_ != future_state::pending) cancel_attempts();
  }

  void take_answer(std::optional<part<dns_answer>>& asked, dns_answer& answer) {
    if (!asked || !asked->future.done()) return;
    xfuture<dns_answer> ended = std::move(asked->future);
    asked.reset();
    if (ended.state() != future_state::resolved) return decide(future_state::closed);
    answer = std::move(ended).get();
    for (const address& each : answer.addresses) untried_.add(each.with_port(port_));
    if (!connecting_) next_attempt_ = ipv6_ && !untried_.empty() ? clock::after(wait_for_ipv6_answer) : clock::now();
  }

  void take_ended_attempts() {
    const auto has_ended = [](const auto& each) { return each.future.done(); };
    for (auto at = attempts_.begin(); (at = std::find_if(at, attempts_.end(), has_ended)) != attempts_.end();) {
      const address target = at->target;
      result<stream> outcome = std::move(at->future).result();
      at = attempts_.erase(at);
      if (outcome.state() == future_state::failed) {
        note_failure(target, outcome.error());
      } else if (!outcome) {
        decide(future_state::closed);
      } else if (ending_ == future_state::pending) {
        winner_ = *std::move(outcome);
        decide(future_state::resolved);
      } else {
        closing_.emplace_back(*this, outcome->close());
      }
    }
    closing_.remove_if(has_ended);
  }

  void note_failure(const address& target, const error& why) {
    next_attempt_ = clock::now();
    if (best_failure_ && (is_family_unavailable(why) || !is_family_unavailable(*best_failure_))) return;
    best_failure_ =
        error(why.kind(), operation(), "connect to " + target.text() + ": " + std::string(reason_of(why)), why.code());
  }

  void advance() {
    const clock::time_point now = clock::now();
    if (untried_.empty() && attempts_.empty() && !ipv6_ && !ipv4_) {
      const error why = why_no_address(ipv6_answer_, ipv4_answer_);
      return decide(future_state::failed, best_failure_.value_or(named(why.kind(), "DNS: ", why.message())));
    }
    if (now >= deadline_) {
      if (attempts_.empty() && best_failure_) return decide(future_state::failed, best_failure_);
      const std::string phase = attempts_.empty() ? "DNS" : "connect to " + attempts_.front().target.text();
      return decide(future_state::failed, named(error_kind::timeout, phase, ": no answer in time"));
    }
    if (!untried_.empty() && now >= next_attempt_) {
      if (!connecting_.exchange(true)) report_phase(options_, dial_phase::connect);
      const address target = untried_.take();
      const dial_options one_attempt{.timeout = clock::duration::max(), .stream = options_.stream};
      attempts_.emplace_back(*this, dial(target, one_attempt)).target = target;
      next_attempt_ = clock::after(options_.attempt_delay);
    }
    arm(untried_.empty() ? deadline_ : std::min(deadline_, next_attempt_));
  }

  error named(error_kind kind, std::string_view phase, std::string_view reason) const {
    return {kind, operation(), std::string(phase) + std::string(reason)};
  }

  void decide(future_state ending, const std::optional<error>& why = {}) noexcept {
    if (ending_ != future_state::pending) return;
    ending_ = ending;
    failure_ = why;
  }

  // The outcome waits until every part has ended.
  void cancel_attempts() noexcept {
    disarm();
    if (ipv6_) ipv6_->future.cancel();
    if (ipv4_) ipv4_->future.cancel();
    for (const part<stream>& attempt : attempts_) attempt.future.cancel();
    if (ipv6_ || ipv4_ || !attempts_.empty() || !closing_.empty()) return;
    if (failure_) return fail(error(*failure_));
    if (ending_ == future_state::resolved) return resolve(std::move(winner_));
    ending_ == future_state::cancelled ? cancel() : close();
  }

  void withdraw() noexcept override {
    list_node<work>::unlink();
    list_node<loop_resource>::unlink();
  }
  void on_time() noexcept override { step(); }
  void on_cancel() noexcept override {
    decide(future_state::cancelled);
    step();
  }
  void on_loop_stop() noexcept override {
    decide(future_state::closed);
    step_soon();
  }

  const std::string name_;
  const std::uint16_t port_;
  const dial_options options_;
  const clock::time_point deadline_;
  std::atomic<bool> connecting_{false};

  std::optional<part<dns_answer>> ipv6_;
  std::optional<part<dns_answer>> ipv4_;
  dns_answer ipv6_answer_;
  dns_answer ipv4_answer_;
  candidates untried_;
  clock::time_point next_attempt_;
  std::list<part<stream>> attempts_;
  std::list<part<void>> closing_;
  std::optional<error> best_failure_;

  future_state ending_ = future_state::pending;
  stream winner_;
  std::optional<error> failure_;
};

}  // namespace

xfuture<stream> dial_by_name(std::string name, std::uint16_t port, const dial_options& options) {
  static_cast<void>(stream_limits(options.stream));
  if (options.attempt_delay < clock::duration::zero()) {
    throw exception(error_kind::argument, "dial options", "attempt_delay is negative");
  }
  return (new dial_race(std::move(name), port, options))->launch();
}

}  // namespace xf::net::detail
