#pragma once

#include <list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/http/router.hpp>

#include "http/src/handlers/router/path_table.hpp"

namespace xf::http::detail {

class router_core;

struct route {
  enum class kind : std::uint8_t { one_method, any_method, mount };

  kind takes;
  std::string method;
  std::string pattern;  // of a mount: its prefix, with no slash at the end
  handler target;
  route_options options;
  const router_core* nested = nullptr;  // if the target is a router
};

/// Finds routes in time that grows with the path, and only as the logarithm of their number.
/// A route stays where it is for as long as the tree lives.
class route_tree {
 public:
  route_tree();
  ~route_tree();

  /// Throws an `argument` error, and adds no route, if it is malformed or conflicts with an earlier one.
  void add(route added);

  /// `raw_path` is still encoded. Null if no route takes that method there.
  const route* find(std::string_view method, std::string_view raw_path) const;
  /// The methods that have a route for the path.
  std::set<std::string_view> methods_at(std::string_view raw_path) const;
  /// The path with the letter case of each pattern that differs from it in nothing else, past its first `fixed` bytes.
  std::vector<std::string> respellings(std::string_view raw_path, std::size_t fixed) const;

 private:
  struct node;

  const route* search(std::string_view method, std::string_view raw_path) const;

  std::unique_ptr<node> root_;
  // The routes without parameters, by their whole path. The tree could find no better match than one of these.
  path_table<std::list<route>> literal_paths_;
};

}  // namespace xf::http::detail
