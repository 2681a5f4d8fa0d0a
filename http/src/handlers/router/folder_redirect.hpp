#pragma once

#include <string>

#include "http/internal/status_error.hpp"
#include "http/src/message/target.hpp"

namespace xf::http::detail {

/// To the same path with a slash at its end. It is relative, so that it cannot name another host, and holds behind a
/// proxy that drops a prefix.
inline response redirect_into_folder(const target_parts& target) {
  std::string location = '.' + std::string(target.path.substr(target.path.rfind('/'))) + '/';
  if (!target.query.empty()) location.append("?").append(target.query);
  return plain_answer(301).with_header("Location", location);
}

}  // namespace xf::http::detail
