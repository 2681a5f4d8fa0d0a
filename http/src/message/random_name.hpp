#pragma once

#include <random>
#include <string>

namespace xf::http::detail {

/// For a boundary or a draft's file. Nobody can guess it, so no content holds it and no other file has it.
inline std::string random_name() {
  std::random_device source;
  std::string name = "xfuture-";
  for (int count = 0; count < 4; ++count) name += std::to_string(source());
  return name;
}

}  // namespace xf::http::detail
