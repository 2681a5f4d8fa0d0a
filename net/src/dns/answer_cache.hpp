#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <mutex>

#include <xfuture/core/clock.hpp>

#include "net/src/dns/answer.hpp"

namespace xf::net::detail {

struct cached_answer {
  std::vector<address> addresses;
  std::string full_name;  ///< the one that had them, of those that the search list makes of the name
  clock::time_point expiry;
};

/// Keeps answers until they expire, or are the least recently used of a full cache. Any thread.
class answer_cache {
 public:
  explicit answer_cache(std::size_t capacity) noexcept : capacity_(capacity) {}

  std::optional<cached_answer> find(const dns_question& question);
  /// Also forgets the other family's answer if that is for another full name, which is another host.
  void keep(const dns_question& question, cached_answer answer);

 private:
  struct entry {
    dns_question question;
    cached_answer answer;
  };

  void forget(const dns_question& question) noexcept;

  const std::size_t capacity_;
  std::mutex mutex_;
  std::list<entry> by_last_use_;
  std::map<dns_question, std::list<entry>::iterator> index_;
};

}  // namespace xf::net::detail
