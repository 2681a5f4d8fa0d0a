#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <mutex>

#include <xfuture/core/clock.hpp>

#include "net/src/dns/answer.hpp"

namespace xf::net::detail {

/// Keeps answers until they expire, or are the least recently used of a full cache. Any thread.
class answer_cache {
 public:
  explicit answer_cache(std::size_t capacity) noexcept : capacity_(capacity) {}

  std::optional<dns_answer> find(const dns_question& question);
  void keep(const dns_question& question, const std::vector<address>& addresses, clock::duration ttl);

 private:
  struct entry {
    dns_question question;
    std::vector<address> addresses;
    clock::time_point expiry;
  };

  void forget(const dns_question& question) noexcept;

  const std::size_t capacity_;
  std::mutex mutex_;
  std::list<entry> by_last_use_;
  std::map<dns_question, std::list<entry>::iterator> index_;
};

}  // namespace xf::net::detail
