#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <xfuture/http/headers.hpp>

#include "http/src/client/stored_cookie.hpp"

namespace xf::http::detail {

/// What an `http::cookie_jar` points to. Any thread.
class cookie_store {
 public:
  bool store(const url& source, std::string_view set_cookie);
  void store_all(const url& source, const headers& fields);
  std::string header_for(const url& where);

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
