#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "http/src/client/connection_pool.hpp"
#include "http/src/client/proxy_choice.hpp"

namespace xf::http::detail {

/// What an `http::client` points to: settings that never change, and a pool for each loop that has used it.
class client_core {
 public:
  /// `loops` are those of a runtime, or none.
  client_core(const client_options& options, std::vector<loop_handle> loops);
  ~client_core();

  /// With `raw` applied to the others, a TLS context, and the client's own fields among the `headers`.
  const client_options& options() const noexcept { return options_; }
  /// Where a request with that target goes.
  url locate(std::string_view target) const;
  /// Whether the target itself says where that is, and not `base_url`.
  bool takes_as_url(std::string_view target) const noexcept;
  /// Throws a `state` error if there is none.
  xf::detail::loop_core& loop_for(const url& where) const;
  /// That of this thread's loop.
  connection_pool& local_pool();
  const account_handle& budget() const noexcept { return budget_; }
  /// What the connections to there do about HTTP/2.
  http2_mode mode_for(const url& where, const proxy_server* proxy) const noexcept;
  /// Null if there is none.
  const proxy_server* proxy_for(const url& where) const { return proxies_.proxy_for(where); }

 private:
  friend void retain(client_core& core) noexcept;
  friend void release(client_core& core) noexcept;

  xf::detail::use_count handles_;
  const client_options options_;
  const account_handle budget_;
  const url base_;
  const proxy_choice proxies_;
  const std::vector<loop_handle> loops_;
  const xf::detail::counted<xf::detail::loop_core> birthplace_;

  std::mutex slots_mutex_;  // only for taking a slot
  std::shared_ptr<pool_slot> slots_;
  std::atomic<pool_slot*> first_slot_{nullptr};
};

}  // namespace xf::http::detail
