#pragma once

#include <atomic>
#include <string>
#include <string_view>

namespace xf::http::detail {

/// A listener's name, for any thread. Each text lasts as long as the process, so a request that outlives its server
/// needs only a pointer.
class site_name {
 public:
  explicit site_name(std::string_view name) { set(name); }

  /// Holds from the next request on, also on the connections that are open.
  void set(std::string_view name);
  const std::string* get() const noexcept { return text_.load(std::memory_order_acquire); }

 private:
  std::atomic<const std::string*> text_;
};

}  // namespace xf::http::detail
