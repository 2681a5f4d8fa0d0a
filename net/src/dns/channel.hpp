#pragma once

#include <ares.h>

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "net/src/dns/resolver_core.hpp"

namespace xf::net::detail {

struct dns_reply {
  dns_answer answer = {};
  clock::duration ttl = {};   ///< of the addresses
  int status = ARES_SUCCESS;  ///< as c-ares has it
};

class dns_waiter : public xf::detail::list_node<dns_waiter> {
 public:
  /// From the loop, never from inside c-ares. It may destroy the channel.
  virtual void on_answer() noexcept = 0;

  dns_reply reply;

 protected:
  dns_waiter() = default;
  ~dns_waiter() = default;
};

/// The queries that one resolver has under way on one loop. c-ares cannot cancel a single query, so each belongs to
/// the channel, and a waiter leaves by unlinking itself. Destroying the channel drops them all.
class dns_channel final : private xf::detail::timer, private xf::detail::work {
 public:
  /// Reads the system's name servers.
  dns_channel(xf::detail::loop_core& loop, resolver_core& service);
  ~dns_channel();

  /// Has `waiter` called with the reply, later. The name ends in the root's dot, which keeps c-ares from searching.
  /// Throws an `again` error if too many queries are under way.
  void ask(const dns_question& question, dns_waiter& waiter);

 private:
  struct query {
    dns_channel* channel = nullptr;
    const dns_question* question = nullptr;
    std::chrono::steady_clock::time_point patient_until;
    xf::detail::list<dns_waiter> waiters;
  };

  struct watched_socket final : xf::detail::descriptor_observer {
    void on_ready(xf::detail::readiness condition) noexcept override;

    dns_channel* channel = nullptr;
    ares_socket_t number = ARES_SOCKET_BAD;
    bool wants_writing = false;
    xf::detail::descriptor_watch::pointer watch;
  };

  static void on_socket_state(void* self, ares_socket_t number, int readable, int writable) noexcept;
  static void on_reply(void* asked, int status, int timeouts, ares_addrinfo* found) noexcept;

  void send(query& asked) noexcept;
  void finish(query& asked, int status, const ares_addrinfo* found) noexcept;
  void on_time() noexcept override { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); }
  void process(ares_socket_t readable, ares_socket_t writable) noexcept;
  void deliver_and_wait() noexcept;

  xf::detail::loop_core& loop_;
  const xf::detail::counted<resolver_core> service_;
  std::map<dns_question, query> queries_;
  std::map<ares_socket_t, watched_socket> sockets_;
  xf::detail::list<dns_waiter> answered_;
  int code_of_packet_ = 0;  // of the reply that c-ares is handling, if it cannot say that itself
  std::unique_ptr<ares_channeldata, decltype(&ares_destroy)> ares_{nullptr, ares_destroy};
};

}  // namespace xf::net::detail
