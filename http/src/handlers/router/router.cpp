#include <xfuture/http/router.hpp>

#include <memory>
#include <vector>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/handlers/router/host_name.hpp"
#include "http/src/handlers/router/kept_reply.hpp"
#include "http/src/handlers/router/mount_record.hpp"
#include "http/src/handlers/router/path_check.hpp"
#include "http/src/handlers/router/path_readings.hpp"
#include "http/src/handlers/router/route_table.hpp"
#include "http/src/handlers/router/route_watch.hpp"
#include "http/src/message/segments.hpp"

namespace xf::http {
namespace detail {
namespace {

std::string_view unmounted_raw_path(const request_data& data) noexcept {
  const std::string_view rest = data.raw_path.substr(data.raw_mounted);
  return rest.empty() && data.raw_mounted != 0 ? "/" : rest;
}

// Drops a mount's prefix, after the middleware above it has seen the whole path.
class mount_point final : public handler_core {
 public:
  mount_point(std::string_view prefix, const handler& target) : prefix_(prefix), target_(target) {}

  reply call(request&& incoming) override {
    request_data& data = access::data_of(incoming);
    const std::string_view rest = drop_segments(data.raw_path.substr(data.raw_mounted), prefix_);
    const std::string_view dropped = data.raw_path.substr(0, data.raw_path.size() - rest.size());
    data.raw_mounted = dropped.size();
    data.mounted = dropped.size() - (2 * static_cast<std::size_t>(std::ranges::count(dropped, '%')));
    return core_of(target_).call(std::move(incoming));
  }

  bool is_probe(const request& incoming, std::string_view raw_path) const override {
    raw_path = drop_segments(raw_path, prefix_);
    return core_of(target_).is_probe(incoming, raw_path.empty() ? "/" : raw_path);
  }
  bool leads_to_router() const noexcept override { return core_of(target_).leads_to_router(); }

 private:
  std::string prefix_;
  handler target_;
};

class unmatched final : public handler_core {
 public:
  explicit unmatched(const route_table& routes) noexcept : routes_(routes) {}

  reply call(request&& incoming) override {
    const std::string_view path = unmounted_raw_path(access::data_of(incoming));
    if (path == "*") return response(204);
    const route_table::view offered(routes_, incoming);
    if (offered.host_is_ambiguous()) return ambiguous_host();
    std::set<std::string_view> methods;
    if (!path.empty()) methods = offered.methods_at(path);
    if (methods.empty()) return plain_answer(404);

    if (methods.contains("GET")) methods.insert("HEAD");
    methods.insert("OPTIONS");
    std::string allowed;
    for (const std::string_view method : methods) allowed.append(allowed.empty() ? "" : ", ").append(method);
    return (incoming.method() == "OPTIONS" ? response(204) : plain_answer(405)).with_header("Allow", allowed);
  }

 private:
  const route_table& routes_;
};

class refusing_excess final : public handler_core {
 public:
  refusing_excess(std::uint64_t limit, const handler& target) : limit_(limit), target_(target) {}

  reply call(request&& incoming) override {
    if (incoming.body().size().value_or(0) > limit_) body_too_large(limit_).raise();
    return core_of(target_).call(std::move(incoming));
  }

  bool is_probe(const request& incoming, std::string_view raw_path) const override {
    return core_of(target_).is_probe(incoming, raw_path);
  }
  bool leads_to_router() const noexcept override { return core_of(target_).leads_to_router(); }

 private:
  std::uint64_t limit_;
  handler target_;
};

/// What an `http::middleware` holds for a filter. A router takes the filter out, so this runs only if a program calls
/// it.
struct filter_call {
  xfuture<response> operator()(request incoming, const next& rest) const;

  counted<filter> own;
};

/// One of the two is set.
struct router_layer {
  counted<filter> own;
  unique_function<reply(request&&, const next&)> function;
};

void apply(const route_options& options, request_data& data) noexcept {
  if (options.max_buffered_body) access::set_client_limit(data.content, *options.max_buffered_body);
  if (options.max_json_depth) data.max_json_depth = *options.max_json_depth;
  if (options.max_parsed_json) data.max_parsed_json = *options.max_parsed_json;
  if (options.max_form_parts) data.max_form_parts = *options.max_form_parts;
  if (options.max_decoded_body) data.max_decoded_body = *options.max_decoded_body;
  if (body_source* source = access::source_of(data.content)) source->set_limits(options.max_body, options.body_timeout);
}

}  // namespace

class router_core final : public handler_core {
 public:
  static router_core& of(const router& handle) noexcept { return static_cast<router_core&>(core_of(handle)); }

  void add(route added) {
    if (added.options.body_timeout && *added.options.body_timeout <= clock::duration::zero()) {
      throw exception(error_kind::argument, "add " + added.pattern, "body_timeout is not positive");
    }
    if (&core_of(added.target) == this) {
      throw exception(error_kind::argument, "add " + added.pattern, "a router cannot be one of its own routes");
    }
    added.nested = dynamic_cast<const router_core*>(&core_of(added.target));
    has_nested_ |= added.nested != nullptr;
    if (added.takes == route::kind::mount) added.target = adopt_handler(new mount_point(added.pattern, added.target));
    if (added.options.max_body) {
      added.target = adopt_handler(new refusing_excess(*added.options.max_body, added.target));
    }
    const router_core* const mounted = added.takes == route::kind::mount ? added.nested : nullptr;
    std::string prefix = added.pattern;
    routes_.add(std::move(added));
    if (mounted != nullptr) mounted->mounts_->add(mounts_, std::move(prefix));
  }

  std::shared_ptr<const mount_record> mounts() const noexcept { return mounts_; }

  void use(router_layer added) { layers_.push_back(std::make_unique<router_layer>(std::move(added))); }

  error_hooks& hooks() {
    if (!hooks_) hooks_ = counted<error_hooks>::adopt(new error_hooks);
    return *hooks_;
  }

  reply call(request&& incoming) override {
    if (!hooks_) return dispatch(std::move(incoming));
    enter_error_scope(access::data_of(incoming), *hooks_);
    return call_with_steps(
        incoming, [&](reply_steps& /*none*/) { return dispatch(std::move(incoming)); }, /*ends_error_scope=*/true);
  }

  // Matching comes first, so that middleware sees the route, its parameters and its limits.
  reply dispatch(request&& incoming) {
    request_data& data = access::data_of(incoming);
    const std::string_view path = unmounted_raw_path(data);
    const std::string_view method = data.protocol.empty() ? data.method : "GET";
    const route_table::view offered(routes_, incoming);
    const route* const found = path.starts_with('/') ? offered.find(method, path) : nullptr;
    if (!data.route.empty()) keep_only_mounts(data);
    if (found != nullptr && has_nested_ && evades(offered, *found, method, path)) data.path_evades_route = true;
    data.route_matched = found != nullptr;
    if (found != nullptr) data.route.append(found->pattern);
    if (data.slots != nullptr) route_watch::tell(incoming);
    if (found == nullptr) return pass(std::move(incoming), 0, unmatched_);
    apply(found->options, data);
    return pass(std::move(incoming), 0, core_of(found->target));
  }

  bool is_probe(const request& incoming, std::string_view raw_path) const override {
    if (!raw_path.starts_with('/')) return false;
    const route* const found = route_table::view(routes_, incoming).find(incoming.method(), raw_path);
    return found != nullptr && core_of(found->target).is_probe(incoming, raw_path);
  }
  bool leads_to_router() const noexcept override { return true; }

  static onward behind(const next& rest) noexcept {
    return {static_cast<router_core&>(*rest.router_), rest.position_, *rest.end_};
  }

  reply pass(request&& incoming, std::size_t position, handler_core& end) {
    if (position == layers_.size()) {
      if (access::data_of(incoming).has_waiting_filters && !end.leads_to_router()) call_waiting_filters(incoming);
      return end.call(std::move(incoming));
    }
    const router_layer& first = *layers_[position];
    if (!first.own) return first.function(std::move(incoming), next(*this, position + 1, end));
    return call_with_steps(incoming, [&](reply_steps& steps) -> reply {
      while (position != layers_.size() && layers_[position]->own) {
        filter& each = *layers_[position++]->own;
        if (std::optional<reply> given = each.enter(incoming, {*this, position, end}, steps)) return std::move(*given);
      }
      return pass(std::move(incoming), position, end);
    });
  }

 private:
  // A request may have been matched before, by a route that then called this router.
  static void keep_only_mounts(request_data& data) {
    if (std::exchange(data.route_is_lent, false)) data.detach_views(data.route);
    const std::string_view rest = drop_segments(data.route.view(), data.raw_path.substr(0, data.raw_mounted));
    data.route.truncate(data.route.size() - rest.size());
  }

  static std::string_view path_below(const route& taken, std::string_view path) noexcept {
    return taken.takes == route::kind::mount ? drop_segments(path, taken.pattern) : path;
  }

  // The verdict matters only to a proxy or a folder. It is reached here since the request may outlive this router.
  static bool evades(const route_table::view& offered, const route& taken, std::string_view method,
                     std::string_view path) {
    if (taken.takes != route::kind::mount && climbs_out(taken.pattern, path)) return true;
    const std::string_view below = path_below(taken, path);
    const std::string_view prefix = path.substr(0, path.size() - below.size());
    const auto readings = other_readings(below);
    return !readings || is_guarded_in_other_case(offered, method, path, prefix.size(), &taken) ||
           std::ranges::any_of(*readings, [&](const std::string& reading) {
             const std::string whole = std::string(prefix) + reading;
             return is_guarded(offered, method, whole, &taken) ||
                    is_guarded_in_other_case(offered, method, whole, prefix.size(), &taken);
           });
  }

  // Whether the path leads to middleware that a request does not pass on the route `taken`.
  static bool is_guarded(const route_table::view& offered, std::string_view method, std::string_view path,
                         const route* taken) {
    const route* const found = offered.find(method, path);
    if (found == nullptr || found == taken || found->nested == nullptr) return false;
    const router_core& inner = *found->nested;
    if (!inner.layers_.empty() && (taken == nullptr || taken->nested != &inner)) return true;
    const std::string_view below = path_below(*found, path).empty() ? "/" : path_below(*found, path);
    const route_table::view within(inner.routes_, offered.asker());
    return is_guarded(within, method, below, nullptr) || is_guarded_in_other_case(within, method, below, 0, nullptr);
  }

  static bool is_guarded_in_other_case(const route_table::view& offered, std::string_view method, std::string_view path,
                                       std::size_t fixed, const route* taken) {
    return std::ranges::any_of(offered.respellings(path, fixed),
                               [&](const std::string& other) { return is_guarded(offered, method, other, taken); });
  }

  route_table routes_;
  unmatched unmatched_{routes_};
  bool has_nested_ = false;
  counted<error_hooks> hooks_;
  const std::shared_ptr<mount_record> mounts_ = std::make_shared<mount_record>();
  std::vector<std::unique_ptr<router_layer>> layers_;  // a running coroutine's captures must not move
};

reply onward::pass(request&& incoming) const { return router.pass(std::move(incoming), position, end); }

bool onward::leads_to_probe(const request& incoming) const {
  return end.is_probe(incoming, unmounted_raw_path(access::data_of(incoming)));
}

xfuture<response> filter_call::operator()(request incoming, const next& rest) const {
  const onward behind = router_core::behind(rest);
  const auto enter = [&](reply_steps& steps) {
    std::optional<reply> given = own->enter(incoming, behind, steps);
    return given ? std::move(*given) : behind.pass(std::move(incoming));
  };
  return call_keeping(behind.router, incoming, [&]() -> reply {
    return call_keeping(*own, incoming, [&] { return call_with_steps(incoming, enter); });
  });
}

middleware as_middleware(counted<filter> own) {
  middleware made;
  static_cast<middleware::function&>(made) = filter_call{std::move(own)};
  return made;
}

}  // namespace detail

xfuture<response> next::operator()(request incoming) const {
  auto& router = static_cast<detail::router_core&>(*router_);
  return detail::call_keeping(router, incoming, [&] { return router.pass(std::move(incoming), position_, *end_); });
}

router::router() : handler(core_pointer::adopt(new detail::router_core)) {}

router& router::route(std::string_view method, std::string_view pattern, handler target, const route_options& options) {
  detail::router_core::of(*this).add(
      {detail::route::kind::one_method, std::string(method), std::string(pattern), target, options});
  return *this;
}

router& router::any(std::string_view pattern, handler target, const route_options& options) {
  detail::router_core::of(*this).add({detail::route::kind::any_method, "", std::string(pattern), target, options});
  return *this;
}

router& router::mount(std::string_view prefix, const handler& target, const route_options& options) {
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  detail::router_core::of(*this).add({detail::route::kind::mount, "", std::string(prefix), target, options});
  return *this;
}

std::function<std::vector<std::string>()> router::prefix_reader() const {
  return [mounts = detail::router_core::of(*this).mounts()] {
    const std::set<std::string> all = mounts->prefixes();
    return std::vector<std::string>(all.begin(), all.end());
  };
}

router& router::set_error_hook(detail::error_function added) {
  detail::router_core::of(*this).hooks().on_error = std::move(added);
  return *this;
}

router& router::set_error_format(detail::error_function added) {
  detail::router_core::of(*this).hooks().format = std::move(added);
  return *this;
}

bool is_failure(const response& answer) noexcept {
  return answer.status() >= 400 || detail::access::was_reviewed(answer);
}

router& router::add_middleware(unique_function<detail::reply(request&&, const next&)> added) {
  detail::router_core::of(*this).use({{}, std::move(added)});
  return *this;
}

void router::add_stored(middleware&& added) {
  if (!added) detail::refuse_empty_callable("middleware");
  if (const auto* const call = added.target<detail::filter_call>()) {
    return detail::router_core::of(*this).use({call->own, {}});
  }
  // It holds its parameters itself.
  add_middleware([kept = std::move(added)](request&& incoming, const next& rest) {
    return detail::reply(kept(std::move(incoming), rest));
  });
}

}  // namespace xf::http
