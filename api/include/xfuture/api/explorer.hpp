#pragma once

#include <string>
#include <string_view>

#include <xfuture/http/handler.hpp>

namespace xf::api {

struct explorer_options {
  std::string title = "API";
  /// Where `swagger-ui-bundle.js` and `swagger-ui.css` of the package swagger-ui-dist are. Without it, the browser gets
  /// one fixed release of them from jsDelivr, and checks their hashes.
  std::string folder = {};
};

/// A page that shows an OpenAPI document in Swagger UI, and makes calls. Add it as a route, for any number of threads.
/// A `document_url` that is a path starts at the router that has the page, wherever that is mounted.
/// With a folder, this call blocks while it checks the files, and throws an error that names a missing one.
http::handler explorer(std::string_view document_url, const explorer_options& options = {});

}  // namespace xf::api
