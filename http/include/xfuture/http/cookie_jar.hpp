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
/// `store` and `header_for` throw an `argument` error for a bad URL.
///
/// It holds 180 cookies for each of 1,000 sites, or of as many as a file has brought. Past that, a site's oldest cookie
/// goes, a secure one last, or the site that was used longest ago.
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

  /// Every cookie, those of the session too, as a file in Netscape's format, which curl reads. It leaves out one with a
  /// tab in its name or path.
  std::string to_text() const;
  /// Adds the cookies of such a file, in place of any of the same name, domain and path. Throws an `argument` error
  /// that names the first bad line, and then adds none.
  /// It takes any line endings and a byte-order mark, and drops the cookies that have expired.
  void load(std::string_view text) const;

 private:
  friend struct xf::detail::access;

  std::shared_ptr<detail::cookie_store> core_;
};

}  // namespace xf::http
