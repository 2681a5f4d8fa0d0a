#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/net/address.hpp>

namespace xf::net {
namespace detail {
class resolver_core;
void retain(resolver_core& core) noexcept;
void release(resolver_core& core) noexcept;
}  // namespace detail

/// A name whose addresses are given, and never looked up.
struct fixed_host {
  std::string name;                    ///< "*" stands for every name that has no entry of its own
  std::vector<std::string> addresses;  ///< IP addresses without a port, the most wanted first
  std::uint16_t port = 0;              ///< the only port that it applies to; zero means all
};

/// From version 1.32, c-ares times each round by how quick the server has been, from 250 ms to 5 s. The resolver then
/// asks again until `timeout` times `attempts` has passed.
struct resolver_options {
  /// As "192.0.2.1" or "[::1]:5353". If there are none, the system's servers and search domains are used.
  std::vector<std::string> name_servers = {};
  std::vector<fixed_host> hosts = {};
  clock::duration timeout = std::chrono::seconds(2);       ///< for a server's answer; it doubles with each round
  int attempts = 3;                                        ///< how often each server is asked
  std::size_t max_cached = 4096;                           ///< names; the least recently used one goes first
  clock::duration max_ttl = std::chrono::hours(1);         ///< no answer is kept for longer
  clock::duration negative_ttl = std::chrono::seconds(5);  ///< how long "no such name" is kept, also for one family
  std::size_t max_lookups = 2048;  ///< different names under way on one loop; one more fails with `again`
};

/// Finds the addresses of names, in the hosts file and then by DNS, and keeps them for their time to live.
/// The addresses of both families are those of one host. A change of /etc/hosts or /etc/resolv.conf counts from the
/// next lookup, and empties the cache.
///
/// "localhost" and the names under it are 127.0.0.1 and then ::1. In /etc/hosts every line that lists the name counts,
/// and an entry of either family settles both. The two files are read on the loop's thread. An answer from DNS is kept
/// for the shortest time to live of its records, and a failure is not kept.
///
/// The search list is walked as glibc does it, with `ndots`, LOCALDOMAIN and RES_OPTIONS, up to the first full name
/// that has an address of either family. The search goes past a domain that answers SERVFAIL, and an answer from behind
/// that domain is kept for `negative_ttl` at most. If the servers refuse or stay silent, it skips the other domains and
/// tries only the name as given.
///
/// A counted handle for any thread, which belongs to no loop. Its copies share one cache, and lookups of one name on
/// one loop share one query. It holds a descriptor only while a lookup is pending.
/// When a loop's last lookup has ended, the queries that are left are dropped.
class resolver {
 public:
  /// Throws an `argument` error that names the option that is wrong.
  explicit resolver(const resolver_options& options = {});
  // Never moved from, so that no handle is ever empty.
  resolver(const resolver&) noexcept = default;
  resolver& operator=(const resolver&) noexcept = default;
  ~resolver() = default;

  /// The addresses of `host`, which may itself be an IP address, each with `port`. Those from DNS begin with IPv6.
  /// It runs on this thread's loop, and fails with `state` if it needs one and there is none. An unknown name fails
  /// with `not_found`. Cancelling ends it on the loop's next turn, and disturbs no other lookup.
  /// A name must be ASCII, so write others in Punycode.
  xfuture<std::vector<address>> lookup(std::string_view host, std::uint16_t port = 0) const;

  friend bool operator==(const resolver&, const resolver&) = default;

 private:
  friend struct xf::detail::access;

  xf::detail::counted<detail::resolver_core> core_;
};

}  // namespace xf::net
