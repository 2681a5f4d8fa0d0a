#include "http/src/client/outgoing.hpp"

#include "http/internal/access.hpp"
#include "http/src/client/cookie_store.hpp"
#include "http/src/h1/writer.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::detail {

bool is_idempotent(std::string_view method) noexcept {
  return method == "GET" || method == "HEAD" || method == "PUT" || method == "DELETE" || method == "OPTIONS" ||
         method == "TRACE";
}

void outgoing::add_defaults(const client_options& options) {
  if (!where.credentials().empty() && !fields.contains("authorization"))
    fields.add("Authorization", where.credentials());
  if (method == "CONNECT" && !fields.contains("host")) fields.add("Host", where.target());
  if (fields.empty()) {
    fields = options.headers;
  } else if (!options.headers.empty()) {
    // A part of a compressed body cannot be decoded.
    const bool asks_for_part = fields.contains("range");
    headers missing;
    for (const field each : options.headers) {
      if (fields.contains(each.name) || (asks_for_part && is_word(each.name, "accept-encoding"))) continue;
      missing.add(each.name, each.value);
    }
    for (const field each : missing) fields.add(each.name, each.value);
  }
}

outgoing_head outgoing::head_for(const client_options& options, const proxy_server* proxy) {
  through_proxy_ = proxy != nullptr;
  if (options.cookies) set_cookies(*options.cookies);
  const bool proxy_reads_it = proxy != nullptr && proxy->reads_requests_to(where);
  if (std::exchange(has_proxy_credentials_, false)) fields.erase("proxy-authorization");
  if (proxy_reads_it && !proxy->address.credentials().empty()) {
    fields.set("Proxy-Authorization", proxy->address.credentials());
    has_proxy_credentials_ = true;
  }
  return {method, where, fields, framing(), proxy_reads_it && where.target().starts_with('/')};
}

h1::framing outgoing::framing() const noexcept {
  const std::optional<std::uint64_t> size = content.size();
  if (!size) {
    const std::optional<std::uint64_t> declared = h1::declared_length(fields);
    return declared ? h1::framing::of_length(*declared) : h1::framing::chunked();
  }
  const bool announced = *size != 0 || method == "POST" || method == "PUT" || method == "PATCH" ||
                         headers_access::has_any(fields, known::content_length);
  return announced ? h1::framing::of_length(*size) : h1::framing::none();
}

void outgoing::set_cookies(const cookie_jar& jar) {
  if (!own_cookies_) {
    std::string joined;
    for (const std::string_view each : fields.get_all("cookie")) joined.append(joined.empty() ? "" : "; ").append(each);
    own_cookies_ = std::move(joined);
  }
  std::string all = xf::detail::access::core_of(jar)->header_for(where, is_secure_for_cookies(where, through_proxy_));
  if (!own_cookies_->empty()) all.append(all.empty() ? "" : "; ").append(own_cookies_->view());
  fields.erase("cookie");
  if (!all.empty()) fields.add("Cookie", all);
}

void outgoing::keep_cookies(const cookie_jar& jar, const headers& answered) const {
  xf::detail::access::core_of(jar)->store_all(where, is_secure_for_cookies(where, through_proxy_), answered);
}

void outgoing::redirect(int status, std::string_view location, const client_options& options) {
  url next;
  try {
    next = where.follow(location);
  } catch (const exception& refusal) {
    throw exception(error_kind::protocol, "", refusal.what());
  }
  if (where.secure() && !next.secure() && !options.allow_downgrade) {
    throw exception(error_kind::permission, "", "it leads from HTTPS to " + std::string(next.origin()));
  }
  if (status == 303 ? method != "GET" && method != "HEAD" : status <= 302 && method == "POST") {
    method = "GET";
    content = {};
    content_is_spent = false;
    for (const char* name : {"content-type", "content-length", "content-encoding", "content-language",
                             "content-location", "expect", "trailer"}) {
      fields.erase(name);
    }
  } else if (content_is_spent) {
    throw exception(error_kind::unsupported, "", "it asks for the body again, which was streamed");
  }
  const bool leaves_origin = next.origin() != where.origin();
  if (leaves_origin) {
    for (const char* name : {"authorization", "cookie", "proxy-authorization", "host"}) fields.erase(name);
    own_cookies_ = bytes();
  }
  if (!next.credentials().empty() && (leaves_origin || next.credentials() != where.credentials())) {
    fields.set("Authorization", next.credentials());
  }
  where = std::move(next);
}

}  // namespace xf::http::detail
