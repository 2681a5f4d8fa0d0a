#include <xfuture/api/router.hpp>

#include "api/src/openapi/catalog.hpp"
#include "api/src/routes/typed_route.hpp"

namespace xf::api {
namespace {

http::route_options plain_part_of(const route_options& options) {
  static_assert(reflect::field_count<http::route_options> == 9, "api::route_options must have the new field too");
  return {.max_buffered_body = options.max_buffered_body,
          .max_body = options.max_body,
          .max_json_depth = options.max_json_depth,
          .body_timeout = options.body_timeout,
          .max_form_parts = options.max_form_parts,
          .max_decoded_body = options.max_decoded_body,
          .max_parsed_json = options.max_parsed_json,
          .hosts = options.hosts,
          .listeners = options.listeners};
}

detail::operation operation_for(std::string_view method, std::string_view pattern, const route_options& options) {
  detail::operation made{std::string(method), std::string(pattern), options};
  for (const int status : options.errors) {
    if (status >= 400 && status <= 599) continue;
    throw exception(error_kind::argument, "add " + made.method + ' ' + made.pattern,
                    "errors has " + std::to_string(status) + ", which is not from 400 to 599");
  }
  return made;
}

}  // namespace

router::router(const router_options& options)
    : catalog_(std::make_shared<detail::catalog>(detail::catalog{options, prefix_reader()})) {
  format_errors(&problem);
}

void router::add_plain(std::string_view method, std::string_view pattern, const http::handler& target,
                       const route_options& options) {
  detail::operation added = operation_for(method, pattern, options);
  http::router::route(method, pattern, target, plain_part_of(options));
  if (!options.summary.empty() && !options.hidden) catalog_->operations.push_back(std::move(added));
}

void router::add_typed(std::string_view method, std::string_view pattern, std::unique_ptr<detail::endpoint> target,
                       const route_options& options) {
  detail::operation added = operation_for(method, pattern, options);
  if (target == nullptr) throw exception(error_kind::argument, "add " + added.pattern, "the callable is empty");
  http::router::route(method, pattern, detail::typed_route(std::move(target), added), plain_part_of(options));
  if (!options.hidden) catalog_->operations.push_back(std::move(added));
}

void router::add_secured(const secured& check) {
  http::router::use(static_cast<const http::middleware&>(check));
  catalog_->schemes.push_back(check.scheme_);
}

router& router::mount(std::string_view prefix, const router& target, const http::route_options& options) {
  mount(prefix, static_cast<const http::handler&>(target), options);
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  catalog_->mounted.emplace_back(prefix, target.catalog_);
  return *this;
}

router& router::mount(std::string_view prefix, const http::handler& target, const http::route_options& options) {
  http::router::mount(prefix, target, options);
  return *this;
}

http::handler router::openapi() const {
  return [routes = catalog_](http::request asked) {
    return http::response(200, {{"Content-Type", "application/json"}},
                          detail::write_document(*routes, asked.mount_path()));
  };
}

std::string router::document() const { return detail::write_document(*catalog_, ""); }

}  // namespace xf::api
