#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace xf::http::detail {

/// Where one router is mounted. It keeps none of the routers above alive. Any thread, since a reload may mount a
/// router that is serving.
class mount_record {
 public:
  void add(const std::shared_ptr<mount_record>& above, std::string prefix) {
    const std::lock_guard guard(mutex_);
    std::erase_if(mounts_, [](const mount& each) { return each.above.expired(); });
    mounts_.push_back({above, std::move(prefix)});
  }

  /// Each whole prefix, from an outermost router down. `below` is the way here, which ends a ring of mounts.
  std::set<std::string> prefixes(std::set<const mount_record*> below = {}) const {
    std::unique_lock guard(mutex_);
    const std::vector<mount> mounts = mounts_;
    guard.unlock();
    below.insert(this);
    std::set<std::string> all;
    for (const mount& each : mounts) {
      const std::shared_ptr<mount_record> above = each.above.lock();
      if (above == nullptr || below.contains(above.get())) continue;
      const std::set<std::string> outer = above->prefixes(below);
      if (outer.empty()) all.insert(each.prefix);
      for (const std::string& start : outer) all.insert(start + each.prefix);
    }
    return all;
  }

 private:
  struct mount {
    std::weak_ptr<mount_record> above;
    std::string prefix;
  };

  mutable std::mutex mutex_;
  std::vector<mount> mounts_;
};

}  // namespace xf::http::detail
