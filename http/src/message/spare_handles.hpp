#pragma once

#include <utility>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// A request holds its connection, its account and its server's drain token, and counting those takes six atomic steps.
/// While this object lives, a request of `connection` that ends on this thread leaves them to the next one instead.
class spare_handles {
 public:
  explicit spare_handles(const net::stream& connection) noexcept
      : wanted_(xf::detail::access::core_of(connection)), outer_(std::exchange(innermost, this)) {}
  spare_handles(const spare_handles&) = delete;
  spare_handles& operator=(const spare_handles&) = delete;
  ~spare_handles() { innermost = outer_; }

  /// From a request that is ending.
  static void offer(request_data& ending) noexcept {
    if (innermost != nullptr && !innermost->connection_.valid() && innermost->suits(ending.connection)) {
      innermost->swap_with(ending);
    }
  }
  /// Gives a new request of `connection` the spare ones, and returns whether there were any. The account may be the
  /// earlier request's own.
  static bool reuse(request_data& fresh, const net::stream& connection) noexcept {
    if (innermost == nullptr || !innermost->connection_.valid() || !innermost->suits(connection)) return false;
    innermost->swap_with(fresh);
    return true;
  }

 private:
  bool suits(const net::stream& connection) const noexcept {
    return xf::detail::access::core_of(connection) == wanted_;
  }
  void swap_with(request_data& data) noexcept {
    std::swap(connection_, data.connection);
    std::swap(draining_, data.draining);
    std::swap(account_, data.account);
  }

  static inline constinit thread_local spare_handles* innermost = nullptr;

  const void* const wanted_;
  spare_handles* const outer_;
  net::stream connection_;
  token draining_;
  account_handle account_;
};

}  // namespace xf::http::detail
