#include "http/src/client/outgoing.hpp"

#include "http/internal/access.hpp"
#include "http/src/message/known_fields.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::detail {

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

outgoing_head outgoing::head_for(const proxy_server* proxy, headers& spare_fields) const {
  const bool proxy_reads_it = proxy != nullptr && proxy->reads_requests_to(where);
  const bool needs_account = proxy_reads_it && !proxy->address.credentials().empty();
  if (needs_account) {
    spare_fields = fields;
    spare_fields.set("Proxy-Authorization", proxy->address.credentials());
  }

  std::optional<std::uint64_t> length = content.size();
  if (!length) length = declared_length(fields);
  const bool has_trailers = access::has_trailers(content);
  const bool has_body = length != 0 || has_trailers;
  const bool announces_length = has_body || method == "POST" || method == "PUT" || method == "PATCH" ||
                                headers_access::has_any(fields, known::content_length);
  return {.fields = needs_account ? spare_fields : fields,
          .follows = has_body ? after_head::body : after_head::nothing,
          .length = announces_length ? length : std::nullopt,
          .has_trailers = has_trailers,
          .method = method,
          .authority = where.authority(),
          .target = proxy_reads_it && where.target().starts_with('/') ? where.text().view() : where.target(),
          .secure = where.secure()};
}

}  // namespace xf::http::detail
