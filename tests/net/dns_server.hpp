#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/net/helpers.hpp"

namespace xf::net::test {

struct dns_records {
  strings addresses = {};
  std::uint32_t ttl = 3600;
  std::optional<std::uint32_t> alias_ttl = {};  ///< if set, the addresses belong to the target of a CNAME
  std::uint8_t rcode = 0;
  bool garbled = false;                           ///< the answer breaks off inside its last record
  std::map<std::string, int> rcode_by_type = {};  ///< for "A" or "AAAA", in place of `rcode`; -1 is never answered
};

/// A name server on loopback, over UDP and TCP, on this thread's loop. Make it after the loop.
class dns_server {
 public:
  dns_server();
  dns_server(const dns_server&) = delete;
  dns_server& operator=(const dns_server&) = delete;
  ~dns_server();

  /// One that asks only this server.
  net::resolver resolver(resolver_options options = {}) const;
  std::uint16_t port() const { return socket_.local().port(); }
  /// Runs the loop until so many questions have come in all.
  void await_questions(std::size_t count);
  /// Answers the questions that were held back, and holds back no more.
  void release();

  std::map<std::string, dns_records> zone;
  strings held_types;  ///< "A", "AAAA" or both
  strings questions;   ///< as "A a.test", and "A a.test over TCP"

 private:
  /// Empty if there is to be none.
  std::string answer(std::string_view query, std::size_t size_limit) const;
  xfuture<void> serve_packets();
  xfuture<void> serve_connection(stream peer);

  udp_socket socket_;
  std::vector<packet> held_;
  xpromise<void> next_question_;
  std::vector<xfuture<void>> tasks_;
};

}  // namespace xf::net::test
