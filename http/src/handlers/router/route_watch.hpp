#pragma once

#include <mutex>
#include <utility>

#include <xfuture/core/detail/spin_lock.hpp>
#include <xfuture/http/request.hpp>

namespace xf::http::detail {

/// The pattern that a request has matched. A later router may change it, on any thread and at any time.
class route_watch {
 public:
  /// All watches of one request share what the routers tell them.
  explicit route_watch(request& incoming) {
    if (const route_watch* const earlier = incoming.find<route_watch>()) {
      latest_ = earlier->latest_;
    } else {
      latest_ = xf::detail::counted<shared>::adopt(new shared);
      latest_->pattern = incoming.route();
      incoming.set(*this);
    }
  }

  /// For a router that has looked at the request.
  static void tell(const request& incoming) {
    const route_watch* const watch = incoming.find<route_watch>();
    if (watch == nullptr) return;
    bytes matched = incoming.route();
    const std::lock_guard guard(watch->latest_->lock);
    std::swap(watch->latest_->pattern, matched);
  }

  bytes pattern() const noexcept {
    const std::lock_guard guard(latest_->lock);
    return latest_->pattern;
  }

 private:
  struct shared : xf::detail::pooled {
    friend void retain(shared& route) noexcept { route.handles.add(); }
    friend void release(shared& route) noexcept {
      if (route.handles.alone() || route.handles.drop()) delete &route;
    }

    xf::detail::spin_lock lock;
    bytes pattern;
    xf::detail::use_count handles;
  };

  xf::detail::counted<shared> latest_;
};

}  // namespace xf::http::detail
