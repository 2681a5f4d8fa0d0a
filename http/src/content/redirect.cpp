#include <xfuture/http/redirect.hpp>

#include <algorithm>

#include "http/src/message/escape.hpp"

namespace xf::http {

response redirect(std::string_view location, int status) {
  const auto require = [](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "redirect", fault);
  };
  require((status >= 301 && status <= 303) || status == 307 || status == 308,
          "the status is not 301, 302, 303, 307 or 308");
  require(!location.empty(), "the location is empty");
  require(std::ranges::none_of(location, [](unsigned char c) { return c < ' ' || c == 0x7f; }),
          "the location holds a line break or another control character");
  // A browser reads a backslash as a slash, which would make "/\host" another site.
  const auto stays = [](unsigned char c) { return c > ' ' && c < 0x7f && c != '\\'; };
  return response(status).with_header("Location", detail::escape(location, stays));
}

}  // namespace xf::http
