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

/// What is looked for, in one tree after another.
struct route_search {
  std::string_view method;
  std::string_view raw_path;  // still encoded
  std::string_view listener;
  bool path_has_routes = false;  // for other methods. It then gets their 405, and does not fall through to a mount.
};

/// Finds routes in time that grows with the path, and only as the logarithm of their number.
/// A route stays where it is for as long as the tree lives.
class route_tree {
 public:
  route_tree();
  ~route_tree();

  /// Throws an `argument` error if the route is malformed or conflicts with an earlier one.
  void check(const route& added);
  /// After `check`.
  void add(route added);

  /// Null if no route takes it.
  const route* find(route_search& wanted) const;
  /// Adds the methods that have a route for the path.
  void methods_at(const route_search& wanted, std::set<std::string_view>& into) const;
  /// Adds the path in the letter case of each pattern that differs from it in nothing else, past its first `fixed`
  /// bytes.
  void respellings(std::string_view raw_path, std::size_t fixed, std::vector<std::string>& into) const;

 private:
  struct node;

  const route* search(route_search& wanted) const;

  std::unique_ptr<node> root_;
  // The routes without parameters, by their whole path. The tree could find no better match than one of these.
  path_table<std::list<route>> literal_paths_;
};

}  // namespace xf::http::detail
