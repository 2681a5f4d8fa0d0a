#include "http/src/handlers/router/route_tree.hpp"

#include <algorithm>
#include <map>

#include "http/src/handlers/router/path_readings.hpp"
#include "http/src/message/percent.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/segments.hpp"

namespace xf::http::detail {
namespace {

using routes = std::list<route>;  // those that name listeners come first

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

void check_form(const route& added) {
  if (std::ranges::any_of(added.options.listeners, [](const std::string& name) { return name.empty(); }))
    refuse(added, "a listener's name is empty");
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

bool is_on(const route& each, std::string_view listener) noexcept {
  const std::vector<std::string>& names = each.options.listeners;
  return names.empty() || std::find(names.begin(), names.end(), listener) != names.end();
}

const route* first_on(const routes& candidates, std::string_view listener) noexcept {
  for (const route& each : candidates) {
    if (is_on(each, listener)) return &each;
  }
  return nullptr;
}

const route* choose(const routes& candidates, const route_search& wanted) noexcept {
  const std::string_view method = wanted.method;
  const route* fallback = nullptr;
  for (const route& each : candidates) {
    if (!is_on(each, wanted.listener)) continue;
    if (fallback != nullptr && each.options.listeners.empty() && !fallback->options.listeners.empty()) break;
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

void route_tree::check(const route& added) {
  check_form(added);
  const std::vector<std::string>& own = added.options.listeners;
  for (const route& rival : root_->place_for(added)) {
    const std::vector<std::string>& theirs = rival.options.listeners;
    const bool overlaps = own.empty() ? theirs.empty() : std::ranges::find_first_of(own, theirs) != own.end();
    if (overlaps && rival.method == added.method) refuse(added, "it conflicts with " + describe(rival));
  }
}

void route_tree::add(route added) {
  routes& place = root_->place_for(added);
  const auto position = added.options.listeners.empty() ? place.end() : place.begin();
  const route& kept = *place.insert(position, std::move(added));
  if (kept.takes != route::kind::mount && kept.pattern.find_first_of("{%") == std::string::npos)
    literal_paths_.add(kept.pattern, place);
}

const route* route_tree::find(route_search& wanted) const {
  const routes* const literal = literal_paths_.find(wanted.raw_path);
  const route* const found = literal != nullptr ? choose(*literal, wanted) : nullptr;
  return found != nullptr ? found : search(wanted);
}

const route* route_tree::search(route_search& wanted) const {
  const route* found = nullptr;
  auto visit = [&](const routes& candidates) {
    const route* const first = first_on(candidates, wanted.listener);
    if (first == nullptr) return false;
    if (first->takes == route::kind::mount) {
      if (!wanted.path_has_routes) found = first;
      return true;
    }
    wanted.path_has_routes = true;
    found = choose(candidates, wanted);
    return found != nullptr;
  };
  root_->search(wanted.raw_path, visit);
  return found;
}

void route_tree::methods_at(const route_search& wanted, std::set<std::string_view>& into) const {
  auto visit = [&](const routes& candidates) {
    for (const route& each : candidates) {
      if (!is_on(each, wanted.listener)) continue;
      if (each.takes == route::kind::mount) return true;
      into.insert(each.method);
    }
    return false;
  };
  root_->search(wanted.raw_path, visit);
}

void route_tree::respellings(std::string_view raw_path, std::size_t fixed, std::vector<std::string>& into) const {
  root_->respell(raw_path, 0, fixed, into);
}

}  // namespace xf::http::detail
