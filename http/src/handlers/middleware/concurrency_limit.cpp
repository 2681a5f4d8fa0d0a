#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/semaphore.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "parts.hpp"

namespace xf::http {

middleware concurrency_limit(const concurrency_limit_options& options) {
  detail::require_option(options.max_running != 0, "concurrency_limit", "max_running is zero");
  const semaphore admitted(options.max_running + std::min(options.max_waiting, SIZE_MAX - options.max_running));
  return [admitted, running = semaphore(options.max_running)](request incoming, next rest) -> xfuture<response> {
    const permit place = admitted.try_acquire();
    if (!place) co_return response(error(503, "too many requests are under way")).with_header("Retry-After", "1");
    const permit turn = co_await running.acquire();
    co_return co_await rest(std::move(incoming));
  };
}

}  // namespace xf::http
