#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "http/internal/access.hpp"
#include "http/src/handlers/router/host_name.hpp"
#include "http/src/handlers/router/path_table.hpp"
#include "http/src/handlers/router/route_tree.hpp"

namespace xf::http::detail {

/// A router's routes: a tree for each host, and one for any. A lookup does not grow with the number of hosts.
class route_table {
 public:
  /// Throws an `argument` error, and adds no route, if it is malformed or conflicts with an earlier one.
  void add(route added);

  /// The routes for one request's host and listener. It borrows the table and the request.
  class view {
   public:
    view(const route_table& table, const request& asker)
        : table_(table), asker_(asker), host_(table.by_host_.empty() ? host_name() : host_name(asker.host())) {
      if (const std::string* const name = access::data_of(asker).listener) listener_ = *name;
    }

    const request& asker() const noexcept { return asker_; }
    /// If so, it has no routes.
    bool host_is_ambiguous() const noexcept { return host_.is_ambiguous(); }

    /// `raw_path` is still encoded. Null if no route takes that method there.
    const route* find(std::string_view method, std::string_view raw_path) const {
      route_search wanted{method, raw_path, listener_};
      return table_.by_host_.empty() ? table_.for_any_host_.find(wanted) : find_by_host(wanted);
    }
    /// The methods that have a route for the path.
    std::set<std::string_view> methods_at(std::string_view raw_path) const;
    /// As `route_tree::respellings`.
    std::vector<std::string> respellings(std::string_view raw_path, std::size_t fixed) const;

   private:
    template <class Visitor>
    void visit_trees(Visitor visit) const;
    const route* find_by_host(route_search& wanted) const;

    const route_table& table_;
    const request& asker_;
    host_name host_;
    std::string_view listener_;
  };

 private:
  route_tree& tree_for(const std::string& key);

  route_tree for_any_host_;
  std::map<std::string, route_tree> by_host_;  // a wildcard's key is what follows its star
  path_table<route_tree> index_;               // of `by_host_`
  std::size_t longest_wildcard_ = 0;
};

}  // namespace xf::http::detail
