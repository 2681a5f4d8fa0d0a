#include "http/src/handlers/router/route_tree.hpp"

#include <algorithm>
#include <map>

#include "http/src/handlers/router/path_readings.hpp"
#include "http/src/message/percent.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/segments.hpp"

namespace xf::http::detail {
namespace {

using routes = std::list<route>;

// Most comparisons end at the lengths.
struct shorter_first {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const noexcept {
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  }
};

std::string describe(const route& each) {
  if (each.takes == route::kind::mount) return "the mount " + each.pattern + '/';
  return (each.takes == route::kind::any_method ? "any" : each.method) + ' ' + each.pattern;
}

[[noreturn]] void refuse(const route& added, const std::string& reason) {
  throw exception(error_kind::argument, "add " + describe(added), reason);
}

void check(const route& added) {
  if (added.takes == route::kind::one_method && !is_token(added.method)) refuse(added, "the method is not a token");
  const bool is_root_mount = added.takes == route::kind::mount && added.pattern.empty();
  if (!added.pattern.starts_with('/') && !is_root_mount) refuse(added, "a pattern starts with a slash");
  if (added.pattern.find('?') != std::string::npos) refuse(added, "a pattern has no query: use request::query");

  std::set<std::string_view> names;
  for (std::string_view rest = added.pattern; !rest.empty();) {
    const pattern_segment segment = classify_segment(take_segment(rest));
    if (segment.text.find_first_of("{}") != std::string_view::npos) refuse(added, "{name} must be a whole segment");
    if (segment.kind == segment_kind::literal) continue;
    if (segment.text.empty()) refuse(added, "a parameter has no name");
    if (!names.insert(segment.text).second) refuse(added, "two parameters are named " + std::string(segment.text));
    if (segment.kind == segment_kind::rest && (!rest.empty() || added.takes == route::kind::mount)) {
      refuse(added, "{name...} can only end a route");
    }
  }
}

const route* choose(const routes& candidates, std::string_view method) noexcept {
  const route* fallback = nullptr;
  for (const route& each : candidates) {
    if (each.method == method) return &each;
    if (each.takes == route::kind::any_method) {
      if (fallback == nullptr) fallback = &each;
    } else if (method == "HEAD" && each.method == "GET") {
      fallback = &each;
    }
  }
  return fallback;
}

// A reading of a path may have a percent sign that starts no escape.
std::string decoded_segment(std::string_view segment) { return decode_path(segment).value_or(std::string(segment)); }

std::string encoded_segment(std::string_view literal) {
  std::string encoded;
  for (const char letter : literal) letter == '%' ? encoded += "%25" : encoded += letter;
  return encoded;
}

}  // namespace

struct route_tree::node {
  /// Calls `visit` with each list of routes that matches, the best first, until it returns true.
  template <class Visitor>
  bool search(std::string_view path, Visitor& visit) const {
    if (path.empty()) return (!ending_here.empty() && visit(ending_here)) || (!mounted.empty() && visit(mounted));
    const std::string_view segment = take_segment(path);
    const node* const named = find_literal(segment);
    return (named != nullptr && named->search(path, visit)) ||
           (parameter != nullptr && !segment.empty() && parameter->search(path, visit)) ||
           (!taking_the_rest.empty() && visit(taking_the_rest)) || (!mounted.empty() && visit(mounted));
  }

  const node* find_literal(std::string_view segment) const {
    const auto found = path_needs_decoding(segment) ? literals.find(decoded_segment(segment)) : literals.find(segment);
    return found != literals.end() ? found->second.get() : nullptr;
  }

  /// This node's segment starts at the offset `at`.
  void respell(std::string_view path, std::size_t at, std::size_t fixed, std::vector<std::string>& into) const {
    if (at == path.size()) return;
    std::string_view rest = path.substr(at);
    const std::string_view segment = take_segment(rest);
    const node* const named = find_literal(segment);
    if (named != nullptr) named->respell(path, path.size() - rest.size(), fixed, into);
    if (parameter != nullptr && !segment.empty()) parameter->respell(path, path.size() - rest.size(), fixed, into);
    if (at < fixed || literals.empty()) return;

    const auto folded = path_needs_decoding(segment) ? fold_case(decoded_segment(segment)) : fold_case(segment);
    for (auto [each, end] = by_folded_case.equal_range(folded.view()); each != end; ++each) {
      const node& alike = *literals.at(each->second);
      if (&alike == named) continue;
      std::string other = std::string(path.substr(0, at + 1)).append(encoded_segment(each->second)).append(rest);
      alike.respell(other, other.size() - rest.size(), fixed, into);
      into.push_back(std::move(other));
    }
  }

  std::unique_ptr<node>& literal_child(std::string_view text) {
    const auto [place, is_new] = literals.try_emplace(std::string(text), std::make_unique<node>());
    if (is_new) by_folded_case.emplace(fold_case(text).view(), text);
    return place->second;
  }

  routes& place_for(const route& added) {
    node* at = this;
    for (std::string_view rest = added.pattern; !rest.empty();) {
      const pattern_segment segment = classify_segment(take_segment(rest));
      if (segment.kind == segment_kind::rest) return at->taking_the_rest;
      auto& child = segment.kind == segment_kind::literal ? at->literal_child(segment.text) : at->parameter;
      if (child == nullptr) child = std::make_unique<node>();
      at = child.get();
    }
    return added.takes == route::kind::mount ? at->mounted : at->ending_here;
  }

  std::map<std::string, std::unique_ptr<node>, shorter_first> literals;
  std::multimap<std::string, std::string, shorter_first> by_folded_case;  // the keys of `literals`
  std::unique_ptr<node> parameter;
  routes ending_here;
  routes taking_the_rest;
  routes mounted;
};

route_tree::route_tree() : root_(std::make_unique<node>()) {}
route_tree::~route_tree() = default;

void route_tree::add(route added) {
  check(added);
  routes& place = root_->place_for(added);
  const auto rival = std::ranges::find(place, added.method, &route::method);
  if (rival != place.end()) refuse(added, "it conflicts with " + describe(*rival));
  const route& kept = place.emplace_back(std::move(added));
  if (kept.takes != route::kind::mount && kept.pattern.find_first_of("{%") == std::string::npos)
    literal_paths_.add(kept.pattern, place);
}

const route* route_tree::find(std::string_view method, std::string_view raw_path) const {
  const routes* const literal = literal_paths_.find(raw_path);
  const route* const found = literal != nullptr ? choose(*literal, method) : nullptr;
  return found != nullptr ? found : search(method, raw_path);
}

const route* route_tree::search(std::string_view method, std::string_view raw_path) const {
  const route* found = nullptr;
  bool path_has_routes = false;
  auto visit = [&](const routes& candidates) {
    if (candidates.front().takes == route::kind::mount) {
      // A path that has routes for other methods gets their 405, and does not fall through to a mount.
      if (!path_has_routes) found = &candidates.front();
      return true;
    }
    path_has_routes = true;
    found = choose(candidates, method);
    return found != nullptr;
  };
  root_->search(raw_path, visit);
  return found;
}

std::set<std::string_view> route_tree::methods_at(std::string_view raw_path) const {
  std::set<std::string_view> methods;
  auto visit = [&](const routes& candidates) {
    if (candidates.front().takes == route::kind::mount) return true;
    for (const route& each : candidates) methods.insert(each.method);
    return false;
  };
  root_->search(raw_path, visit);
  return methods;
}

std::vector<std::string> route_tree::respellings(std::string_view raw_path, std::size_t fixed) const {
  std::vector<std::string> all;
  root_->respell(raw_path, 0, fixed, all);
  return all;
}

}  // namespace xf::http::detail
