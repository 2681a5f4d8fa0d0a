#include "exit_code.hpp"

#include <xfuture/http/client.hpp>

namespace xfetch {

exit_code code_for(const xf::error& cause) noexcept {
  using kind = xf::error_kind;
  using phase = xf::http::request_phase;
  const std::optional<phase> reached = xf::http::phase_of(cause);
  if (!reached) return exit_code::usage;
  if (cause.is(kind::timeout)) return exit_code::timeout;
  switch (*reached) {
    case phase::preparing: return exit_code::bad_url;
    case phase::resolving: return exit_code::unknown_host;
    case phase::queued:
    case phase::connecting: return exit_code::no_connection;
    case phase::securing:
      return cause.message().find(": certificate ") != std::string_view::npos ? exit_code::bad_certificate
                                                                              : exit_code::bad_handshake;
    case phase::redirecting: return cause.is(kind::range) ? exit_code::too_many_redirects : exit_code::bad_url;
    case phase::receiving:
      if (cause.is(kind::range)) return exit_code::too_large;
      return cause.is(kind::protocol) ? exit_code::cut_short : exit_code::broken;
    case phase::sending:
    case phase::waiting:
      if (cause.is(kind::closed)) return exit_code::no_answer;
      return cause.is(kind::protocol) ? exit_code::bad_answer : exit_code::broken;
    case phase::tunnelling: break;
  }
  return exit_code::broken;
}

}  // namespace xfetch
