#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "http/src/content/stored_cookie.hpp"

namespace xf::http::detail {

/// Whether secure cookies may travel to and from `where`: over TLS or, as in browsers, without leaving this machine.
inline bool is_secure_for_cookies(const url& where, bool through_proxy) {
  return where.secure() || (!through_proxy && where.host_is_loopback());
}

/// What an `http::cookie_jar` points to. Any thread.
class cookie_store {
 public:
  bool store(const url& source, bool secure, std::string_view set_cookie);
  std::string header_for(const url& where, bool secure);
  std::string to_text();
  void load(std::string_view text);

 private:
  using shelf = std::vector<stored_cookie>;

  static bool insert(shelf& cookies, stored_cookie added, bool from_secure);

  std::mutex mutex_;
  // By the registrable domain, so that one site cannot push out another's, and each lookup reads one shelf.
  struct site {
    shelf cookies;
    std::uint64_t last_use = 0;
  };
  std::map<std::string, site, std::less<>> sites_;
  std::uint64_t uses_ = 0;
};

}  // namespace xf::http::detail
