#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/api/router.hpp>

// What a router knows of its routes, for its document. It holds no handler, so a handler may hold it.
namespace xf::api::detail {

struct described_input {
  source from;
  shape_ref type;
  std::string name;  ///< of a path's parameter or a header
};

struct operation {
  std::string method;
  std::string pattern;
  route_options options;
  std::vector<described_input> inputs = {};
  outcome result = {};
  bool needs_session = false;
};

struct catalog {
  router_options options;
  std::function<std::vector<std::string>()> prefixes;
  std::vector<operation> operations = {};
  std::vector<security_scheme> schemes = {};
  std::vector<std::pair<std::string, std::shared_ptr<const catalog>>> mounted = {};
};

/// `served_below` is the prefix for a router that knows of no mount, as when a function has passed the request on.
std::string write_document(const catalog& routes, std::string_view served_below);

}  // namespace xf::api::detail
