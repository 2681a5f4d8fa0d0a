#pragma once

#include <string>
#include <vector>

#include <xfuture/http/request.hpp>

namespace xf::api::detail {

/// Keeps pages of other origins from changing state with the cookies that a browser adds to their requests.
class cross_site_rule {
 public:
  /// Throws an `argument` error for text that is not an origin.
  explicit cross_site_rule(const std::vector<std::string>& trusted_origins);

  bool allows(const http::request& incoming) const;

 private:
  std::vector<std::string> trusted_;  // as browsers write them
};

}  // namespace xf::api::detail
