#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace xf::detail {
struct access;
}

namespace xf::http {
namespace detail {
class cookie_store;
}  // namespace detail

/// Keeps cookies for clients, in memory, by the rules of browsers. A counted handle for any thread.
/// Both methods throw an `argument` error for a bad URL.
class cookie_jar {
 public:
  cookie_jar();
  // Never moved from, so that no handle is ever empty.
  cookie_jar(const cookie_jar&) noexcept = default;
  cookie_jar& operator=(const cookie_jar&) noexcept = default;
  ~cookie_jar() = default;

  /// Takes the value of a `Set-Cookie` field as if it had come from `url`. Returns false if the rules refuse it.
  bool store(std::string_view url, std::string_view set_cookie) const;
  /// The value of the `Cookie` field for a request to `url`. Empty if no cookie belongs there.
  std::string header_for(std::string_view url) const;

 private:
  friend struct xf::detail::access;

  std::shared_ptr<detail::cookie_store> core_;
};

}  // namespace xf::http
