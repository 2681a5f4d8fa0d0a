#pragma once

#include <memory>
#include <string>

#include <xfuture/api.hpp>
#include <xfuture/conf.hpp>

#include "library.hpp"

namespace notes {

/// The "app" key of server.json.
struct settings {
  xf::conf::secret token_secret;
  std::uint64_t max_upload = 0;  ///< in bytes, of one request
};

/// Each token's holder has a notebook of their own. The document and the explorer need no token.
xf::api::router routes(const std::shared_ptr<library>& shelf, const settings& chosen);

/// A token for `name` that lasts a day. A real service would leave this to an identity provider.
std::string token_for(const std::string& name, const settings& chosen);

}  // namespace notes
