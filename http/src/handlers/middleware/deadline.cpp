#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "parts.hpp"

namespace xf::http {

middleware deadline(clock::duration limit) {
  detail::require_option(limit > clock::duration::zero(), "deadline", "the limit is not positive");
  return [limit](request incoming, next rest) -> xfuture<response> {
    const clock::time_point due = clock::after(limit);
    result<response> outcome = co_await xf::settle(xf::timeout(rest(std::move(incoming)), due));
    if (!outcome && outcome.error().is(error_kind::timeout) && clock::now() >= due) {
      co_return error(503, "the request took too long");
    }
    co_return std::move(outcome).value();
  };
}

}  // namespace xf::http
