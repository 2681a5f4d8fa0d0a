// The parts of the file whose values take placeholders: redirects, and changes to fields.
#include <xfuture/http/header_changes.hpp>
#include <xfuture/http/redirect.hpp>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

const std::string& read_template(const setting& value, const reading& context) {
  if (!context.has_request_ids && value.text().find("{request_id}") != std::string::npos) {
    value.refuse(R"({request_id} would be empty: add "request_ids" to the middleware)");
  }
  return value.text();
}

// Making it of each field alone lays a fault at the key that brought it.
template <class Options>
Options read_changes(const setting& changes, http::middleware (*make)(const Options&), const reading& context) {
  changes.allow_only({"set", "remove"});
  Options all;
  if (const auto set = changes.find("set")) {
    for (const setting& field : set->members()) {
      for (const setting& value : field.as_items()) {
        all.set.emplace_back(field.key(), read_template(value, context));
        value.blame([&] { return make({.set = {all.set.back()}}); });
      }
    }
  }
  if (const auto remove = changes.find("remove")) {
    for (const setting& name : remove->items()) {
      all.remove.push_back(name.text());
      name.blame([&] { return make({.remove = {all.remove.back()}}); });
    }
  }
  return all;
}

}  // namespace

http::handler read_redirect(const setting& redirect, const reading& context) {
  redirect.allow_only({"to", "status"});
  int status = 302;
  if (const auto given = redirect.find("status")) {
    status = static_cast<int>(given->whole_number(301, 308));
    if (status >= 304 && status <= 306) given->expected("301, 302, 303, 307 or 308");
  }
  const setting to = redirect.require("to");
  const std::string& location = read_template(to, context);
  return to.blame([&] { return http::redirect_to(location, status); });
}

void add_header_changes(http::router& app, const setting& headers, const reading& context) {
  headers.allow_only({"request", "response"});
  if (const auto changes = headers.find("response")) {
    const http::response_headers_options options = read_changes(*changes, http::response_headers, context);
    app.use(changes->blame([&] { return http::response_headers(options); }));
  }
  if (const auto changes = headers.find("request")) {
    http::request_headers_options options = read_changes(*changes, http::request_headers, context);
    options.after_all_middleware = true;
    app.use(changes->blame([&] { return http::request_headers(options); }));
  }
}

}  // namespace xf::conf::detail
