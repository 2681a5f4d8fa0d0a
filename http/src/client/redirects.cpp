#include <string>

#include <xfuture/core/continuation.hpp>

#include "http/src/client/call.hpp"

namespace xf::http::detail {
namespace {

bool is_redirect(int status) noexcept { return (status >= 301 && status <= 303) || status == 307 || status == 308; }

// Makes `message` the request that a redirect asks for. Throws if that is not allowed.
void redirect(outgoing& message, int status, std::string_view location, const client_options& options) {
  auto& [method, where, fields, content, content_is_spent] = message;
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
  }
  if (!next.credentials().empty() && (leaves_origin || next.credentials() != where.credentials())) {
    fields.set("Authorization", next.credentials());
  }
  where = std::move(next);
}

xfuture<response> follow(const call_handle& request, int status, const bytes& location, std::size_t followed) {
  request->phase = request_phase::redirecting;
  try {
    if (followed == request->settings.max_redirects) {
      throw exception(error_kind::range, "", "there were more than " + std::to_string(followed) + " redirects");
    }
    redirect(request->message, status, location.view(), request->options());
    return send_with_redirects(request, followed + 1);
  } catch (...) {
    return failed<response>(request->failure(xf::detail::current_error()));
  }
}

}  // namespace

xfuture<response> send_with_redirects(const call_handle& request, std::size_t followed) {
  if (request->settings.max_redirects == 0) return send_with_cookies(request);
  return send_with_cookies(request).then([request, followed](response answer) {
    const std::optional<std::string_view> location =
        is_redirect(answer.status()) ? answer.header("location") : std::nullopt;
    if (!location) return resolved(std::move(answer));
    auto next = [request, status = answer.status(), where = bytes(*location), followed] {
      return follow(request, status, where, followed);
    };
    answer.body() = {};
    return request->released.valid() ? std::exchange(request->released, {}).then(std::move(next)) : next();
  });
}

}  // namespace xf::http::detail
