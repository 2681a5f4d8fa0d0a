#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <xfuture/net/resolver.hpp>

#include "core/internal/loop_core.hpp"
#include "net/src/dns/answer_cache.hpp"
#include "net/src/dns/system_files.hpp"

namespace xf::net::detail {

class dns_channel;

/// One version of the system's files, and what was learnt under it. A lookup ends with the one that it began with.
/// Any thread.
class resolver_state {
 public:
  explicit resolver_state(const resolver_core& service);

  /// The channel of this thread's loop, which lasts while anyone holds it.
  std::shared_ptr<dns_channel> channel_on(xf::detail::loop_core& loop, resolver_core& service);

  const hosts_file hosts;
  const search_list search;
  answer_cache cache;

 private:
  std::mutex mutex_;
  std::map<const xf::detail::loop_core*, std::weak_ptr<dns_channel>> channels_;
};

/// What the handles of a resolver share. Any thread.
class resolver_core {
 public:
  explicit resolver_core(const resolver_options& options);

  const resolver_options& options() const noexcept { return options_; }
  /// As c-ares reads them. Empty for the system's.
  const std::string& name_servers() const noexcept { return name_servers_; }
  const system_files& files() const noexcept { return files_; }
  /// For tests, before the first lookup.
  void use_files(system_files files) noexcept { files_ = std::move(files); }

  /// The addresses of a fixed host or of localhost, with `port`. Empty for any other name.
  std::vector<address> known_addresses(std::string_view name, std::uint16_t port) const;

  /// A new one if the system's files have changed. Throws if they cannot be read.
  std::shared_ptr<resolver_state> current_state();

 private:
  friend void retain(resolver_core& core) noexcept;
  friend void release(resolver_core& core) noexcept;

  xf::detail::use_count handles_;
  const resolver_options options_;
  std::string name_servers_;
  std::map<std::pair<std::string, std::uint16_t>, std::vector<address>> fixed_;
  system_files files_;
  std::mutex mutex_;
  std::pair<file_stamp, file_stamp> stamps_;
  std::shared_ptr<resolver_state> state_;
};

/// The one that is named, or else this thread's own.
resolver_core& core_of(const std::optional<resolver>& named);

/// Asks for one family of a checked name, on this thread's loop. It never fails: a failure is part of the answer.
/// Throws a `state` error if the answer is in neither the cache nor the hosts file, and there is no loop.
xfuture<dns_answer> ask(resolver_core& service, dns_question question);

}  // namespace xf::net::detail
