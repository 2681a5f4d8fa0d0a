#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <xfuture/http/balancing.hpp>

#include "http/src/balancing/upstream.hpp"

namespace xf::http::detail {

using upstream_list = std::vector<std::shared_ptr<const upstream>>;

/// A balancer's upstreams at one moment. It never changes.
struct roster {
  struct entry {
    const upstream* member;
    upstream_state* state;
    std::uint64_t seed;  // for the hashes
    unsigned weight;
    unsigned load_of_one;  // what a request in flight counts for
    bool is_backup;
  };

  std::size_t size() const noexcept { return entries.size(); }

  upstream_list members;
  std::vector<entry> entries;
  std::vector<std::uint32_t> turns;  // indexes of the entries, each as often as its weight asks
};

/// A hash that is the same in every process and release, so that clients stay where they are.
std::uint64_t affinity_of(std::string_view text) noexcept;
/// Nothing for an address that is not IP's.
std::optional<std::uint64_t> affinity_of(const net::address& client) noexcept;

struct balancer_options {
  std::vector<upstream_target> targets;
  balancing method;
  clock::duration failure_pause;
  std::optional<net::resolver> resolver;
  bool is_checked;
  std::function<client(const upstream&)> make_sender = {};
};

/// Chooses among upstreams, and remembers which have failed. Any thread.
class balancer {
 public:
  /// It shares with `earlier`, which may be null, the state of the upstreams that both have. With checks, the others
  /// come after these until they have passed one.
  balancer(balancer_options options, const balancer* earlier);

  /// For one request or connection, which must not outlive the balancer.
  std::shared_ptr<const roster> current() const noexcept;

  /// The best of those that are not in `tried`, which must leave one. One that is paused or down is chosen only if all
  /// are. With no `affinity` they take turns.
  const upstream& choose(const roster& all, std::span<const upstream* const> tried,
                         std::optional<std::uint64_t> affinity) noexcept;
  load_share take_share(const upstream& chosen) const noexcept;

  static void note_success(const roster& all, const upstream& chosen) noexcept;
  /// It could not be reached, or hung up. Returns whether it was not paused until now.
  bool note_outage(const upstream& chosen) const noexcept;
  /// It took a request, and its answer was late, malformed or one of failure. That may well be the fault of one
  /// endpoint. Returns whether this has paused it.
  bool note_failed_request(const roster& all, const upstream& chosen, std::uint64_t answers_before) const noexcept;
  static void note_passed_check(const upstream& checked) noexcept;

  // For the checks. `target` is an index of the options' targets.
  const balancer_options& options() const noexcept { return options_; }
  upstream_list members_of(std::size_t target) const;
  /// Those that the target would have with these addresses. Hosts that it has already stay the same objects.
  upstream_list members_at(std::size_t target, std::vector<net::address> found) const;
  void set_members(std::size_t target, upstream_list members);

 private:
  /// One thread's view of the roster. Its lock and its count are its own, so threads share no cache line.
  struct alignas(64) view {
    std::mutex mutex;
    std::shared_ptr<const roster> latest;
  };

  std::shared_ptr<const upstream> make_member(const upstream_target& target, std::vector<net::address> addresses,
                                              std::shared_ptr<upstream_state> state) const;
  void publish();
  const roster::entry& next_in_turn(const roster& all, std::span<const upstream* const> tried,
                                    clock::time_point now) noexcept;

  const balancer_options options_;
  mutable std::mutex mutex_;
  std::vector<upstream_list> by_target_;
  std::shared_ptr<const roster> roster_;  // under the lock, unless there are no views
  mutable std::vector<view> views_;       // none if the roster cannot change
  alignas(64) std::atomic<std::size_t> turn_{0};
};

}  // namespace xf::http::detail
