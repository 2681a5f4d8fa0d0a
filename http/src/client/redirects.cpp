#include <string>

#include "http/src/client/wrappers.hpp"

namespace xf::http::detail {

void redirects::on_answer(response&& answer) {
  const int status = answer.status();
  const bool is_redirect = (status >= 301 && status <= 303) || status == 307 || status == 308;
  const std::optional<std::string_view> location = is_redirect ? answer.header("location") : std::nullopt;
  if (!location || call_.settings.max_redirects == 0) return step::on_answer(std::move(answer));
  call_.enter(request_phase::redirecting);
  if (followed_++ == call_.settings.max_redirects) {
    throw exception(error_kind::range, "",
                    "there were more than " + std::to_string(call_.settings.max_redirects) + " redirects");
  }
  location_ = *location;
  status_ = status;
  answer.body() = {};
  if (call_.under_way == nullptr) on_released();
}

void redirects::on_released() {
  if (status_ == 0) return step::on_released();
  change_request();
  step::send();
}

void redirects::change_request() {
  auto& [method, where, fields, content, content_is_spent] = call_.message;
  const int status = std::exchange(status_, 0);
  url next;
  try {
    next = where.follow(location_.view());
  } catch (const exception& refusal) {
    throw exception(error_kind::protocol, "", refusal.what());
  }
  if (where.secure() && !next.secure() && !call_.options().allow_downgrade) {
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
  }
  if (!next.credentials().empty() && (leaves_origin || next.credentials() != where.credentials())) {
    fields.set("Authorization", next.credentials());
  }
  where = std::move(next);
}

}  // namespace xf::http::detail
