#include "net/src/dns/channel.hpp"

#include <ares_version.h>
#include <arpa/nameser.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <xfuture/core/log.hpp>

#include "net/internal/native_address.hpp"
#include "net/internal/platform.hpp"

namespace xf::net::detail {
namespace {

using xf::detail::readiness;

constexpr std::size_t most_addresses_of_a_family = 64;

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

// Before 1.20, c-ares reports SERVFAIL as it does a refusal, but a search goes on only after the first.
// It handles each packet as soon as it has read it, so the code of the last one tells them apart.
void note_codes_of_packets([[maybe_unused]] ares_channel ares, [[maybe_unused]] int& code) noexcept {
#if ARES_VERSION < 0x011400
  static constexpr ares_socket_functions calls{
      .asocket = [](int family, int type, int protocol,
                    void*) { return platform::open_socket(family, type, protocol).release(); },
      .aclose = [](int socket, void*) { return ::close(socket); },
      .aconnect = [](int socket, const sockaddr* to, socklen_t size, void*) { return ::connect(socket, to, size); },
      .arecvfrom =
          [](int socket, void* into, std::size_t room, int flags, sockaddr* from, socklen_t* size, void* noted) {
            const ssize_t count = ::recvfrom(socket, into, room, flags, from, size);
            *static_cast<int*>(noted) = count >= NS_HFIXEDSZ ? static_cast<const unsigned char*>(into)[3] & 0x0f : 0;
            return count;
          },
      .asendv = [](int socket, const iovec* pieces, int count, void*) { return ::writev(socket, pieces, count); }};
  ares_set_socket_functions(ares, &calls, &code);
#endif
}

}  // namespace

dns_channel::dns_channel(xf::detail::loop_core& loop, resolver_core& service)
    : work([](work& self) noexcept { static_cast<dns_channel&>(self).deliver_and_wait(); }),
      loop_(loop),
      service_(&service) {
  static const int library_status = ares_library_init(ARES_LIB_INIT_ALL);
  check_ares(library_status);

  std::string only_dns = "b";
  std::string resolv_conf = service.files().resolv_conf;
  ares_options options{};
  options.resolvconf_path = resolv_conf.data();
  options.udp_port = options.tcp_port = service.files().port;
  options.timeout = static_cast<int>(time_for_an_answer(service.options()).count());
  options.tries = service.options().attempts;
  options.lookups = only_dns.data();
  options.sock_state_cb = on_socket_state;
  options.sock_state_cb_data = this;
  int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB | ARES_OPT_RESOLVCONF |
              ARES_OPT_UDP_PORT | ARES_OPT_TCP_PORT;
#ifdef ARES_OPT_QUERY_CACHE
  // Since 1.31 c-ares has a cache of its own, which would outlast `max_ttl` and `negative_ttl`.
  options.qcache_max_ttl = 0;
  given |= ARES_OPT_QUERY_CACHE;
#endif
  ares_channel made = nullptr;
  check_ares(ares_init_options(&made, &options, given));
  ares_.reset(made);
  note_codes_of_packets(made, code_of_packet_);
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
  auto& [key, asked] = *queries_.try_emplace(question).first;
  asked.channel = this;
  asked.question = &key;
  asked.patient_until =
      std::chrono::steady_clock::now() + time_for_an_answer(service_->options()) * service_->options().attempts;
  asked.waiters.push_back(waiter);
  send(asked);
}

void dns_channel::send(query& asked) noexcept {
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = native_family(asked.question->family)};
  ares_getaddrinfo(ares_.get(), asked.question->name.c_str(), nullptr, &hints, on_reply, &asked);
}

void dns_channel::on_reply(void* asked, int status, int /*timeouts*/, ares_addrinfo* found) noexcept {
  auto& ended = *static_cast<query*>(asked);
  if (status != ARES_EDESTRUCTION) ended.channel->finish(ended, status, found);
  if (found != nullptr) ares_freeaddrinfo(found);
}

void dns_channel::finish(query& asked, int status, const ares_addrinfo* found) noexcept {
  if (std::exchange(code_of_packet_, 0) == ns_r_servfail) status = ARES_ESERVFAIL;
  // Since 1.32 c-ares sets its own timeout, down to 250 ms for a server that has been quick.
  if (status == ARES_ETIMEOUT && !asked.waiters.empty() && std::chrono::steady_clock::now() < asked.patient_until) {
    return send(asked);
  }
  try {
    if (status != ARES_ENOTFOUND && status != ARES_ENODATA) check_ares(status);
    dns_reply reply{.status = status};
    if (found != nullptr) {
      reply.answer.addresses = addresses_in(*found, asked.question->family);
      reply.ttl = shortest_ttl(*found);
    }
    for (dns_waiter& waiter : asked.waiters) waiter.reply = reply;
  } catch (...) {
    const error why = xf::detail::current_error();
    for (dns_waiter& waiter : asked.waiters) waiter.reply = {.answer = {.failure = why}, .status = status};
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
  platform::without_sigpipe([this, readable, writable] {
    ares_process_fd(ares_.get(), readable, writable);
    return writable != ARES_SOCKET_BAD;
  });
  code_of_packet_ = 0;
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
