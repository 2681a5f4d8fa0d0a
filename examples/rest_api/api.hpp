#pragma once

#include <string>
#include <vector>

#include <xfuture/http.hpp>

namespace notes {

struct api_options {
  std::vector<xf::http::credential> tokens;
  std::string upload_folder;
  std::uint64_t max_upload = std::uint64_t{100} * 1024 * 1024;  ///< of one request
};

/// The routes under /notes, and /events. Each token's holder has a notebook of their own. For one thread.
xf::http::router api(const api_options& options);

}  // namespace notes
