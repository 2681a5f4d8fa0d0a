#include <xfuture/core/coroutine.hpp>

#include "core/internal/loop_operation.hpp"
#include "net/internal/address_text.hpp"
#include "net/src/dns/channel.hpp"

namespace xf::net {
namespace detail {
namespace {

class question_operation final : public xf::detail::loop_operation<dns_answer>,
                                 private dns_waiter,
                                 private xf::detail::loop_resource {
 public:
  question_operation(xf::detail::loop_core& owner, resolver_core& service, dns_question question)
      : loop_operation(owner), service_(&service), question_(std::move(question)) {}

  std::string describe() const override { return "look up " + question_.name; }

 private:
  void start() noexcept override {
    try {
      loop().add(static_cast<loop_resource&>(*this));
      channel_ = service_->channel_on(loop());
      channel_->ask(question_, *this);
    } catch (...) {
      resolve(dns_answer{.failure = xf::detail::current_error()});
    }
  }

  void withdraw() noexcept override {
    list_node<dns_waiter>::unlink();
    list_node<loop_resource>::unlink();
    channel_.reset();
  }
  void on_answer() noexcept override { resolve(std::move(answer)); }
  void on_loop_stop() noexcept override { close(); }

  const xf::detail::counted<resolver_core> service_;
  const dns_question question_;
  std::shared_ptr<dns_channel> channel_;
};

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
  if (std::optional<dns_answer> kept = service.cache().find(question)) return resolved(std::move(*kept));
  xf::detail::loop_core& owner = xf::detail::loop_core::current("look up " + question.name);
  return (new question_operation(owner, service, std::move(question)))->launch();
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
