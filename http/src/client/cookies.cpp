#include <string>

#include <xfuture/core/continuation.hpp>

#include "http/src/client/call.hpp"
#include "http/src/client/cookie_store.hpp"

namespace xf::http::detail {
namespace {

void set_cookie_field(headers& fields, std::string_view cookies) {
  fields.erase("cookie");
  if (!cookies.empty()) fields.add("Cookie", cookies);
}

}  // namespace

xfuture<response> send_with_cookies(const call_handle& request) {
  const std::optional<cookie_jar>& jar = request->options().cookies;
  if (!jar) return send_with_replay(request);
  cookie_store& store = *xf::detail::access::core_of(*jar);
  outgoing& message = request->message;
  const bool secure = is_secure_for_cookies(message.where, request->client->proxy_for(message.where) != nullptr);

  std::string own;
  for (const std::string_view each : message.fields.get_all("cookie")) own.append(own.empty() ? "" : "; ").append(each);
  const std::string stored = store.header_for(message.where, secure);
  set_cookie_field(message.fields, stored + (stored.empty() || own.empty() ? "" : "; ") + own);

  return send_with_replay(request).then([request, &store, secure, own = std::move(own)](response answer) {
    store.store_all(request->message.where, secure, answer.headers());
    // A redirect starts again from the caller's own.
    set_cookie_field(request->message.fields, own);
    return answer;
  });
}

}  // namespace xf::http::detail
