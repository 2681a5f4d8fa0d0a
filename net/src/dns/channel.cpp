#include "net/src/dns/channel.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <xfuture/core/log.hpp>

#include "net/internal/address_text.hpp"
#include "net/internal/native_address.hpp"
#include "net/src/without_sigpipe.hpp"

namespace xf::net::detail {
namespace {

using xf::detail::readiness;

constexpr std::size_t most_addresses_of_a_family = 64;
constexpr clock::duration hosts_file_ttl = std::chrono::seconds(5);

int native_family(address_family family) noexcept { return family == address_family::ipv4 ? AF_INET : AF_INET6; }

std::chrono::milliseconds time_for_an_answer(const resolver_options& options) noexcept {
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::min<clock::duration>(options.timeout, std::chrono::hours(1)));
}

error error_of_ares(int status) noexcept {
  switch (status) {
    case ARES_ENOMEM: return error::out_of_memory();
    case ARES_ETIMEOUT: return {error_kind::timeout, "", "no name server answered in time"};
    case ARES_EBADRESP:
    case ARES_EBADNAME: return {error_kind::protocol, "", "the name server's answer is malformed"};
    // c-ares 1.18 reports the last two as the first.
    case ARES_ECONNREFUSED:
    case ARES_ESERVFAIL:
    case ARES_EREFUSED: return {error_kind::io, "", "the name servers failed, refused or could not be reached"};
    default: return {error_kind::io, "", ares_strerror(status)};
  }
}

void check_ares(int status) {
  if (status != ARES_SUCCESS) error_of_ares(status).raise();
}

std::vector<address> addresses_in(const ares_addrinfo& found, address_family family) {
  std::vector<address> all;
  for (const auto* node = found.nodes; node != nullptr && all.size() < most_addresses_of_a_family;
       node = node->ai_next) {
    if (node->ai_family != native_family(family)) continue;
    native_address native;
    std::memcpy(native.data(), node->ai_addr, std::min<std::size_t>(node->ai_addrlen, native.size()));
    all.push_back(native.to_address());
  }
  return all;
}

clock::duration shortest_ttl(const ares_addrinfo& found) noexcept {
  int seconds = INT32_MAX;
  for (const auto* node = found.nodes; node != nullptr; node = node->ai_next) seconds = std::min(seconds, node->ai_ttl);
  for (const auto* alias = found.cnames; alias != nullptr; alias = alias->next) seconds = std::min(seconds, alias->ttl);
  return std::chrono::seconds(seconds);
}

std::vector<address> in_hosts_file(ares_channel ares, const std::string& name, address_family family) {
  hostent* entry = nullptr;
  if (ares_gethostbyname_file(ares, name.c_str(), native_family(family), &entry) != ARES_SUCCESS) return {};
  const std::unique_ptr<hostent, decltype(&ares_free_hostent)> owned(entry, ares_free_hostent);
  std::vector<address> all;
  for (char** raw = entry->h_addr_list; *raw != nullptr; ++raw) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    ::inet_ntop(entry->h_addrtype, *raw, text.data(), text.size());
    if (const std::optional<address> ip = parse_ip(text.data())) all.push_back(*ip);
  }
  return all;
}

}  // namespace

dns_channel::dns_channel(xf::detail::loop_core& loop, resolver_core& service)
    : work([](work& self) noexcept { static_cast<dns_channel&>(self).deliver_and_wait(); }),
      loop_(loop),
      service_(&service) {
  static const int library_status = ares_library_init(ARES_LIB_INIT_ALL);
  check_ares(library_status);

  std::string only_dns = "b";
  ares_options options{};
  options.timeout = static_cast<int>(time_for_an_answer(service.options()).count());
  options.tries = service.options().attempts;
  options.lookups = only_dns.data();
  options.sock_state_cb = on_socket_state;
  options.sock_state_cb_data = this;
  int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
  // Since 1.31 c-ares has a cache of its own, which would outlast `max_ttl` and `negative_ttl`.
  options.qcache_max_ttl = 0;
  given |= ARES_OPT_QUERY_CACHE;
#endif
  ares_channel made = nullptr;
  check_ares(ares_init_options(&made, &options, given));
  ares_.reset(made);
  if (!service.name_servers().empty()) check_ares(ares_set_servers_ports_csv(made, service.name_servers().c_str()));
}

dns_channel::~dns_channel() { work::unlink(); }

void dns_channel::ask(const dns_question& question, dns_waiter& waiter) {
  if (const auto shared = queries_.find(question); shared != queries_.end()) {
    return shared->second.waiters.push_back(waiter);
  }
  if (queries_.size() / 2 >= service_->options().max_lookups) {
    throw exception(error_kind::again, "", "too many lookups are under way");
  }
  loop_.schedule(*this);
  if (std::optional<dns_answer> listed = read_hosts_file(question)) {
    waiter.answer = std::move(*listed);
    return answered_.push_back(waiter);
  }

  // The search domains belong with the system's servers, and the root's dot keeps c-ares from them.
  const bool as_it_is = service_->name_servers().empty() || question.name.ends_with('.');
  std::string name = as_it_is ? question.name : question.name + '.';
  auto& [key, asked] = *queries_.try_emplace(question).first;
  asked.channel = this;
  asked.question = &key;
  asked.name = std::move(name);
  asked.patient_until =
      std::chrono::steady_clock::now() + time_for_an_answer(service_->options()) * service_->options().attempts;
  asked.waiters.push_back(waiter);
  send(asked);
}

void dns_channel::send(query& asked) noexcept {
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = native_family(asked.question->family)};
  ares_getaddrinfo(ares_.get(), asked.name.c_str(), nullptr, &hints, on_reply, &asked);
}

// An entry of either family settles both, or DNS could outvote the file.
std::optional<dns_answer> dns_channel::read_hosts_file(const dns_question& question) {
  const address_family other = question.family == address_family::ipv4 ? address_family::ipv6 : address_family::ipv4;
  std::vector<address> listed = in_hosts_file(ares_.get(), question.name, question.family);
  if (listed.empty() && in_hosts_file(ares_.get(), question.name, other).empty()) return std::nullopt;
  service_->cache().keep(question, listed, std::min(hosts_file_ttl, service_->options().max_ttl));
  return dns_answer{.addresses = std::move(listed)};
}

void dns_channel::on_reply(void* asked, int status, int /*timeouts*/, ares_addrinfo* found) noexcept {
  auto& ended = *static_cast<query*>(asked);
  if (status != ARES_EDESTRUCTION) ended.channel->finish(ended, status, found);
  if (found != nullptr) ares_freeaddrinfo(found);
}

void dns_channel::finish(query& asked, int status, const ares_addrinfo* found) noexcept {
  // Since 1.32 c-ares sets its own timeout, down to 250 ms for a server that has been quick.
  if (status == ARES_ETIMEOUT && !asked.waiters.empty() && std::chrono::steady_clock::now() < asked.patient_until) {
    return send(asked);
  }
  try {
    if (status != ARES_ENOTFOUND && status != ARES_ENODATA) check_ares(status);
    std::vector<address> addresses;
    if (found != nullptr) addresses = addresses_in(*found, asked.question->family);
    const clock::duration ttl = addresses.empty() ? service_->options().negative_ttl : shortest_ttl(*found);
    service_->cache().keep(*asked.question, addresses, std::min(ttl, service_->options().max_ttl));
    for (dns_waiter& waiter : asked.waiters) waiter.answer.addresses = addresses;
  } catch (...) {
    for (dns_waiter& waiter : asked.waiters) waiter.answer = {.failure = xf::detail::current_error()};
  }
  answered_.splice(asked.waiters);
  queries_.erase(queries_.find(*asked.question));
}

void dns_channel::on_socket_state(void* self, ares_socket_t number, int readable, int writable) noexcept {
  auto& channel = *static_cast<dns_channel*>(self);
  if (readable == 0 && writable == 0) {
    channel.sockets_.erase(number);
    return;
  }
  try {
    watched_socket& socket = channel.sockets_[number];
    socket.channel = &channel;
    socket.number = number;
    socket.wants_writing = writable != 0;
    if (socket.watch == nullptr) socket.watch = channel.loop_.poller().watch(number, socket);
  } catch (...) {
    channel.sockets_.erase(number);
    log(log_level::error, "a DNS query will time out", xf::detail::current_error().message());
  }
}

void dns_channel::watched_socket::on_ready(readiness condition) noexcept {
  const bool writable = condition == readiness::writable;
  channel->process(writable ? ARES_SOCKET_BAD : number, writable ? number : ARES_SOCKET_BAD);
}

void dns_channel::process(ares_socket_t readable, ares_socket_t writable) noexcept {
  // c-ares 1.18 writes to a TCP socket with writev().
  without_sigpipe([&] {
    ares_process_fd(ares_.get(), readable, writable);
    return writable != ARES_SOCKET_BAD;
  });
  deliver_and_wait();
}

void dns_channel::deliver_and_wait() noexcept {
  for (auto& [number, socket] : sockets_) {
    socket.watch->await(readiness::readable);
    if (socket.wants_writing) socket.watch->await(readiness::writable);
  }
  timeval room{};
  if (const timeval* left = ares_timeout(ares_.get(), nullptr, &room)) {
    try {
      arm(clock::after(std::chrono::seconds(left->tv_sec) + std::chrono::microseconds(left->tv_usec)));
    } catch (const std::bad_alloc&) {
      loop_.schedule(*this);
    }
  } else {
    disarm();
  }

  // The last waiter takes the channel with it.
  xf::detail::list<dns_waiter> due;
  due.splice(answered_);
  while (dns_waiter* waiter = due.pop_front()) waiter->on_answer();
}

}  // namespace xf::net::detail
