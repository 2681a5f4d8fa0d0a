#include "http/src/handlers/router/route_table.hpp"

#include <algorithm>
#include <utility>

namespace xf::http::detail {

void route_table::add(route added) {
  // Each tree gets a copy of the route, which must not bring the whole list.
  std::set<std::string> keys;
  for (const std::string& written : std::exchange(added.options.hosts, {})) {
    const std::string host = canonical_host(written);
    keys.insert(host.substr(host.starts_with('*') ? 1 : 0));
  }
  if (keys.empty()) {
    for_any_host_.check(added);
    return for_any_host_.add(std::move(added));
  }
  for (const std::string& key : keys) tree_for(key).check(added);
  for (const std::string& key : keys) tree_for(key).add(added);
}

route_tree& route_table::tree_for(const std::string& key) {
  auto& [kept_key, tree] = *by_host_.try_emplace(key).first;
  index_.add(kept_key, tree);
  if (key.starts_with('.')) longest_wildcard_ = std::max(longest_wildcard_, key.size());
  return tree;
}

// From the best to the worst, until `visit` returns true.
template <class Visitor>
void route_table::view::visit_trees(Visitor visit) const {
  if (host_.is_ambiguous()) return;
  const auto ends_at = [&](std::string_view key) {
    const route_tree* const tree = table_.index_.find(key);
    return tree != nullptr && visit(*tree);
  };
  const std::string_view host = host_.text();
  if (!host.empty() && ends_at(host)) return;
  const std::size_t first = host.size() - std::min(host.size(), table_.longest_wildcard_);
  for (std::size_t dot = host.find('.', first); dot != std::string_view::npos; dot = host.find('.', dot + 1)) {
    if (ends_at(host.substr(dot))) return;
  }
  visit(table_.for_any_host_);
}

const route* route_table::view::find_by_host(route_search& wanted) const {
  const route* found = nullptr;
  visit_trees([&](const route_tree& tree) {
    found = tree.find(wanted);
    return found != nullptr;
  });
  return found;
}

std::set<std::string_view> route_table::view::methods_at(std::string_view raw_path) const {
  std::set<std::string_view> methods;
  visit_trees([&](const route_tree& tree) {
    tree.methods_at({{}, raw_path, listener_}, methods);
    return false;
  });
  return methods;
}

std::vector<std::string> route_table::view::respellings(std::string_view raw_path, std::size_t fixed) const {
  std::vector<std::string> all;
  visit_trees([&](const route_tree& tree) {
    tree.respellings(raw_path, fixed, all);
    return false;
  });
  return all;
}

}  // namespace xf::http::detail
