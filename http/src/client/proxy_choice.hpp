#pragma once

#include <optional>
#include <string>

#include "http/src/client/proxy_server.hpp"

namespace xf::http::detail {

/// Which proxy leads to which origin, by the rules of curl. It reads the environment once, and never changes.
class proxy_choice {
 public:
  /// Throws if the options name a bad proxy. A bad one in the environment fails only the requests that need it.
  explicit proxy_choice(const client_options& options);

  /// Null if there is none.
  const proxy_server* proxy_for(const url& where) const;

 private:
  struct setting {
    std::optional<proxy_server> server;
    std::optional<xf::error> fault;
  };

  static setting read(std::string_view source, std::string_view text);

  setting plain_;
  setting secure_;
  std::string exceptions_;
};

}  // namespace xf::http::detail
