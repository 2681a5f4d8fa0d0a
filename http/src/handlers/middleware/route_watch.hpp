#pragma once

#include <mutex>
#include <utility>

#include <xfuture/core/detail/spin_lock.hpp>
#include <xfuture/http/request.hpp>

namespace xf::http::detail {

/// The pattern that a request has matched. A later router may change it, on any thread and at any time.
class route_watch {
 public:
  explicit route_watch(request& incoming) : latest_(xf::detail::counted<shared>::adopt(new shared)) {
    latest_->pattern = incoming.route();
    incoming.on_route([latest = latest_](bytes pattern) {
      const std::lock_guard guard(latest->lock);
      std::swap(latest->pattern, pattern);
    });
  }

  /// Once.
  bytes take() const noexcept {
    const std::lock_guard guard(latest_->lock);
    return std::move(latest_->pattern);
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
