#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <xfuture/api/acme.hpp>

namespace xf::conf::detail {

/// Where the certificates of one reading come from.
struct certificate_sources {
  std::map<std::string, api::acme> managers;  ///< by the place of each "acme"
  std::set<std::string> acme_names;
  std::vector<tls::server_context> contexts;
};

}  // namespace xf::conf::detail
