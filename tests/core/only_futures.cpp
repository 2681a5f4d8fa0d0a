// Uses futures, tokens, waits, watches and combinators, and nothing else. `only_futures.cmake` reads its symbols.
#include <chrono>
#include <vector>

#include <xfuture/core.hpp>

int main() {
  const xf::token_source stop;
  const auto [promise, future] = xf::make_promise<int>(stop.token());
  xf::watch listener([](xf::watch& /*self*/) noexcept {});
  if (future.add_watch(listener) != xf::watch_status::pending) return 1;

  const auto listed = xf::all(xf::any(future), xf::race(std::vector{future}));
  const auto gathered = xf::gather(xf::first(future), [] { return 2; });
  if (listed.wait_for(std::chrono::seconds(0), stop.token()) != xf::wait_status::timeout) return 1;
  promise.resolve(1);
  return listed.get().size() == 2 && gathered.get() == std::tuple(1, 2) ? 0 : 1;
}
