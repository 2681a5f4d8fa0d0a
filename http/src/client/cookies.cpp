#include <string>

#include "http/src/client/wrappers.hpp"
#include "http/src/content/cookie_store.hpp"

namespace xf::http::detail {
namespace {

void set_cookie_field(headers& fields, std::string_view pairs) {
  fields.erase("cookie");
  if (!pairs.empty()) fields.add("Cookie", pairs);
}

}  // namespace

void cookies::send() {
  if (const std::optional<cookie_jar>& jar = call_.options().cookies) {
    outgoing& message = call_.message;
    is_secure_ = is_secure_for_cookies(message.where, call_.client->proxy_for(message.where) != nullptr);
    std::string own;
    for (const std::string_view each : message.fields.get_all("cookie"))
      own.append(own.empty() ? "" : "; ").append(each);
    const std::string stored = xf::detail::access::core_of(*jar)->header_for(message.where, is_secure_);
    set_cookie_field(message.fields, stored + (stored.empty() || own.empty() ? "" : "; ") + own);
    own_ = std::move(own);
  }
  step::send();
}

void cookies::on_answer(response&& answer) {
  if (const std::optional<cookie_jar>& jar = call_.options().cookies) {
    for (const std::string_view each : answer.headers().get_all("set-cookie")) {
      xf::detail::access::core_of(*jar)->store(call_.message.where, is_secure_, each);
    }
    // A redirect starts again from the caller's own.
    set_cookie_field(call_.message.fields, own_.view());
  }
  step::on_answer(std::move(answer));
}

}  // namespace xf::http::detail
