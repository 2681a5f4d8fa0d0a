#pragma once

#include <any>
#include <map>
#include <string>
#include <typeindex>
#include <utility>

#include "conf/src/parse.hpp"

namespace xf::conf::detail {

/// What a `program_access` points to.
struct program_part {
  using values = std::map<std::pair<std::type_index, std::string>, std::any>;

  std::string file = "the configuration";
  node settings = {.kind = node::type::object};
  values earlier = {};  ///< of the reading in force, until the extension has run
  values kept = {};
};

}  // namespace xf::conf::detail
