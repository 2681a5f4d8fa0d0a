#include <algorithm>

#include <xfuture/core/coroutine.hpp>

#include "core/internal/loop_operation.hpp"
#include "net/internal/address_text.hpp"
#include "net/src/dns/channel.hpp"

namespace xf::net {
namespace detail {
namespace {

/// Finds one family's addresses, by trying the full names that the search list makes of a name, as glibc does.
///
/// The search ends at the first name that has an address of either family, or the two could be those of two hosts. So
/// it also listens to the other family's replies. That family's own search does the same, and they share the queries.
class question_operation final : public xf::detail::loop_operation<dns_answer>,
                                 private xf::detail::timer,
                                 private xf::detail::loop_resource {
 public:
  question_operation(xf::detail::loop_core& owner, resolver_core& service, std::shared_ptr<resolver_state> state,
                     dns_question question)
      : loop_operation(owner), service_(&service), state_(std::move(state)), question_(std::move(question)) {}

  std::string describe() const override { return "look up " + question_.name; }

 private:
  struct family_reply final : dns_waiter {
    explicit family_reply(question_operation& search) noexcept : owner(search) {}
    void on_answer() noexcept override {
      has_come = true;
      owner.guarded(&question_operation::check_replies);
    }

    bool has_addresses() const noexcept { return has_come && !reply.answer.addresses.empty(); }
    bool has_status(int status) const noexcept { return has_come && reply.status == status; }
    std::optional<error> failure() const noexcept { return has_come ? reply.answer.failure : std::nullopt; }

    question_operation& owner;
    bool has_come = false;
  };

  void guarded(void (question_operation::*step)()) noexcept {
    try {
      (this->*step)();
    } catch (...) {
      resolve(dns_answer{.failure = xf::detail::current_error()});
    }
  }

  void start() noexcept override { guarded(&question_operation::begin_search); }
  void on_time() noexcept override { guarded(&question_operation::try_next_name); }
  void on_loop_stop() noexcept override { close(); }

  void withdraw() noexcept override {
    stop_waiting();
    list_node<loop_resource>::unlink();
    channel_.reset();
  }

  void stop_waiting() noexcept {
    disarm();
    for (family_reply* each : {&own_, &other_}) {
      each->unlink();
      each->has_come = false;
    }
  }

  void begin_search() {
    loop().add(static_cast<loop_resource&>(*this));
    channel_ = state_->channel_on(loop(), *service_);
    names_ = state_->search.full_names_for(question_.name);
    const auto known = names_.size() > 1 ? state_->cache.find(question_.for_other_family()) : std::nullopt;
    // The other family has found the host. This answer must not outlast that one, or they could hold each other there.
    if (known && !known->addresses.empty()) {
      names_ = {known->full_name};
      keep_until_ = known->expiry;
    }
    ask_for_name();
  }

  void ask_for_name() {
    stop_waiting();
    const dns_question asked{names_[place_], question_.family};
    channel_->ask(asked, own_);
    if (!is_at_last_name()) channel_->ask(asked.for_other_family(), other_);
  }

  void check_replies() {
    if (own_.has_addresses() || (own_.has_come && other_.has_addresses())) return finish(own_.reply);
    if (other_.has_addresses()) return;
    if (is_at_last_name() || (own_.has_come && other_.has_come)) return try_next_name();
    // Some networks drop every question for IPv6, which must not cost all the attempts for each name that is not there.
    if (ipv4().has_status(ARES_ENOTFOUND)) arm(clock::after(service_->options().timeout));
  }

  /// The current name has no address.
  void try_next_name() {
    const std::string as_given = question_.name + '.';
    const bool is_as_given = names_[place_] == as_given;
    if (!failure_ && (is_at_last_name() || !ipv4().has_status(ARES_ENOTFOUND))) {
      failure_ = own_.failure() ? own_.failure() : other_.failure();
    }
    if (place_ == 0 && is_as_given && !failure_) is_denied_ = true;

    auto next = names_.begin() + static_cast<std::ptrdiff_t>(place_) + 1;
    if (!is_as_given && skips_other_domains()) next = std::find(next, names_.end(), as_given);
    if (next == names_.end()) {
      return failure_ ? resolve(dns_answer{.failure = is_denied_ ? std::nullopt : failure_}) : finish({});
    }
    place_ = static_cast<std::size_t>(next - names_.begin());
    ask_for_name();
  }

  // SERVFAIL is about one domain. Silence or a refusal is about the servers, and the name may well be in this domain.
  bool skips_other_domains() const noexcept {
    if (!ipv4().failure() || ipv4().has_status(ARES_ESERVFAIL)) return false;
    return ipv4().has_status(ARES_ETIMEOUT) || ipv6().failure();
  }

  void finish(dns_reply last) {
    if (!last.answer.failure) {
      const resolver_options& options = service_->options();
      clock::duration ttl = std::min(last.answer.addresses.empty() ? options.negative_ttl : last.ttl, options.max_ttl);
      // The domain that failed may have the name, and then comes first again as soon as it has recovered.
      if (failure_) ttl = std::min(ttl, options.negative_ttl);
      const clock::time_point expiry = std::min(clock::after(std::max(ttl, clock::duration::zero())), keep_until_);
      state_->cache.keep(question_, {last.answer.addresses, names_[place_], expiry});
    }
    resolve(std::move(last.answer));
  }

  bool is_at_last_name() const noexcept { return place_ + 1 == names_.size(); }
  const family_reply& ipv4() const noexcept { return question_.family == address_family::ipv4 ? own_ : other_; }
  const family_reply& ipv6() const noexcept { return question_.family == address_family::ipv6 ? own_ : other_; }

  const xf::detail::counted<resolver_core> service_;
  const std::shared_ptr<resolver_state> state_;
  const dns_question question_;
  std::shared_ptr<dns_channel> channel_;
  std::vector<std::string> names_;
  std::size_t place_ = 0;
  family_reply own_{*this};
  family_reply other_{*this};
  std::optional<error> failure_;  // the first, for a name that the search has left behind
  bool is_denied_ = false;        // the name as given went first and has no address, which outweighs later failures
  clock::time_point keep_until_ = clock::never;
};

std::optional<dns_answer> local_answer(resolver_state& state, const dns_question& question) {
  if (auto kept = state.cache.find(question)) return dns_answer{.addresses = std::move(kept->addresses)};
  // An entry of either family settles both, or DNS could outvote the file.
  std::vector<address> listed = state.hosts.addresses_of(question.name);
  if (listed.empty()) return std::nullopt;
  std::erase_if(listed, [&](const address& each) { return each.family() != question.family; });
  return dns_answer{.addresses = std::move(listed)};
}

xfuture<std::vector<address>> look_up_both(resolver_core& service, std::string name, std::uint16_t port) {
  xfuture<dns_answer> asked_ipv6 = ask(service, {name, address_family::ipv6});
  xfuture<dns_answer> asked_ipv4 = ask(service, {name, address_family::ipv4});
  const result<dns_answer> ipv6 = co_await settle(std::move(asked_ipv6));
  const result<dns_answer> ipv4 = co_await settle(std::move(asked_ipv4));
  std::vector<address> all;
  for (const dns_answer* answer : {&*ipv6, &*ipv4}) {
    for (const address& each : answer->addresses) all.push_back(each.with_port(port));
  }
  if (!all.empty()) co_return all;
  const error why = why_no_address(*ipv6, *ipv4);
  throw exception(why.kind(), "look up " + name, why.message());
}

}  // namespace

xfuture<dns_answer> ask(resolver_core& service, dns_question question) {
  // A network in memory has no name servers, and must not reach the machine's.
  if (const auto* loop = xf::detail::this_thread.loop; loop != nullptr && loop->network != nullptr) {
    return resolved(dns_answer());
  }
  std::shared_ptr<resolver_state> state;
  try {
    state = service.current_state();
  } catch (const exception& unreadable) {
    return resolved(dns_answer{.failure = unreadable.error()});
  }
  if (std::optional<dns_answer> known = local_answer(*state, question)) return resolved(std::move(*known));
  xf::detail::loop_core& owner = xf::detail::loop_core::current("look up " + question.name);
  return (new question_operation(owner, service, std::move(state), std::move(question)))->launch();
}

}  // namespace detail

xfuture<std::vector<address>> resolver::lookup(std::string_view host, std::uint16_t port) const {
  try {
    if (const std::optional<address> ip = detail::parse_ip(host)) return resolved(std::vector{ip->with_port(port)});
    const std::string name = detail::checked_host_name(host);
    std::vector<address> known = core_->known_addresses(name, port);
    return known.empty() ? detail::look_up_both(*core_, name, port) : resolved(std::move(known));
  } catch (const exception& refusal) {
    return failed<std::vector<address>>(refusal.error());
  }
}

}  // namespace xf::net
