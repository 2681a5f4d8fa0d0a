#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/http/balancing.hpp>
#include <xfuture/http/client.hpp>

#include "http/internal/url.hpp"

namespace xf::http::detail {

/// An upstream as the options give it.
struct upstream_target {
  /// Each throws an `argument` error that says what is wrong.
  static upstream_target of_url(const std::string& text);
  static upstream_target of_address(const std::string& text);

  std::string base_url;  // with any password
  url base;
  std::string place;     // what to dial
  std::string label;     // for the log and the metrics
  std::string name;      // empty unless there is one to look up
  std::string key = {};  // tells it from the others, and stays the same if they change
  unsigned weight = 1;
  bool is_backup = false;
};

/// Throws an `argument` error, as one of `owner`, if there is no upstream or a weight is bad.
std::vector<upstream_target> read_targets(std::string_view owner, const std::vector<std::string>& upstreams,
                                          const std::vector<std::string>& backups,
                                          const std::vector<upstream_weight>& weights,
                                          upstream_target (*read)(const std::string&));

/// What is known of one upstream. A balancer shares it with its successor.
struct upstream_state {
  std::atomic<std::size_t> in_flight{0};
  std::atomic<clock::time_point> paused_until{};  // the epoch while it is not paused
  std::atomic<std::uint64_t> answers{0};
  std::atomic<unsigned> failures_in_a_row{0};  // of requests that were sent after its last answer
  std::atomic<unsigned> failed_checks{0};      // in a row
  std::atomic<bool> is_down{false};            // by the checks
  std::atomic<bool> is_unproven{false};        // it has joined a balancer that serves, and has passed no check yet
};

struct leave_load {
  void operator()(std::atomic<std::size_t>* counted) const noexcept {
    counted->fetch_sub(1, std::memory_order_relaxed);
  }
  std::shared_ptr<upstream_state> kept;  // a body or a tunnel may outlive the proxy
};

/// Counts one request or connection for as long as it lives. Empty where nothing is counted.
using load_share = std::unique_ptr<std::atomic<std::size_t>, leave_load>;

/// One server: a target, or one of the hosts that its name stands for.
struct upstream {
  /// For the log.
  std::string title() const;

  const upstream_target* target;
  std::vector<net::address> addresses;    // none unless the target's name has been looked up
  std::optional<net::resolver> resolver;  // which gives only those addresses, if there are any
  std::shared_ptr<upstream_state> state;
  std::optional<client> sender = {};  // only for a proxy
};

/// The addresses of each host among those of a name. A name with one of each family is taken for one host.
std::vector<std::vector<net::address>> hosts_among(std::vector<net::address> found);

/// Whether this process has run out of something, which is no fault of an upstream's.
inline bool is_own_shortage(const xf::error& failure) noexcept {
  return failure.kind() == error_kind::again || failure.kind() == error_kind::memory;
}

}  // namespace xf::http::detail
