#include <xfuture/net/relay.hpp>

#include <memory>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/gather.hpp>
#include <xfuture/core/time.hpp>

#include "core/internal/unlogged.hpp"
#include "net/internal/filtered_relay.hpp"

namespace xf::net {
namespace {

using xf::detail::unlogged;

struct relay_progress {
  relay_totals totals;
  clock::time_point last_move = clock::now();
  std::optional<error> lost_send;
};

xfuture<void> pump(stream from, stream to, std::shared_ptr<relay_progress> progress,
                   std::uint64_t relay_totals::* count, detail::relay_filter* filter) {
  for (;;) {
    result<std::optional<bytes>> next = co_await settle(from.receive());
    if (!next) {
      co_await settle(to.wait(stream_condition::drained));  // what came before the fault
      next.error().raise();
    }
    if (!next->has_value()) break;
    bytes piece = *std::move(next).value();
    if (filter != nullptr) piece = filter->pass(std::move(piece));
    const std::size_t size = piece.size();
    progress->last_move = clock::now();
    if (size == 0) continue;
    const result<void> sent = co_await settle(to.send(std::move(piece)));
    if (sent.state() == future_state::cancelled) confirm_cancel();
    if (!sent) {
      // The other direction goes on, since a peer may answer and leave without reading to the end.
      progress->lost_send = sent.error();
      co_return;
    }
    progress->totals.*count += size;
    progress->last_move = clock::now();
  }
  // A peer that has gone needs no notice, and closing tells whether it missed any bytes.
  if ((co_await settle(to.shutdown_write())).state() == future_state::cancelled) confirm_cancel();
}

xfuture<relay_totals> pump_both_ways(stream first, stream second, clock::duration idle_timeout,
                                     detail::relay_filter* backward) {
  if (idle_timeout <= clock::duration::zero()) {
    throw exception(error_kind::argument, "relay", "idle_timeout is not positive");
  }
  const auto progress = std::make_shared<relay_progress>();
  const xfuture<void> both = gather(unlogged(pump(first, second, progress, &relay_totals::forward, nullptr)),
                                    unlogged(pump(second, first, progress, &relay_totals::backward, backward)));
  wait_status status = wait_status::timeout;
  for (auto left = idle_timeout; status == wait_status::timeout && left > clock::duration::zero();
       left = idle_timeout - (clock::now() - progress->last_move)) {
    status = co_await wait(both, clock::after(left));
  }
  if (status == wait_status::timeout) {
    both.cancel();
    co_await settle(both);
    throw exception(error_kind::timeout, "relay between " + first.peer().text() + " and " + second.peer().text(),
                    "nothing passed within the idle timeout");
  }
  co_await both;
  if (const std::optional<error> lost = progress->lost_send) lost->raise();
  co_await gather(unlogged(first.close()), unlogged(second.close()));
  co_return progress->totals;
}

}  // namespace

xfuture<relay_totals> relay(stream first, stream second, relay_options options) {
  return detail::filtered_relay(std::move(first), std::move(second), options, nullptr);
}

xfuture<relay_totals> detail::filtered_relay(stream first, stream second, relay_options options,
                                             relay_filter* backward) {
  if (first.valid() && first == second) throw exception(error_kind::argument, "relay", "the two streams are the same");
  const result<relay_totals> outcome = co_await settle(pump_both_ways(first, second, options.idle_timeout, backward));
  if (!outcome) {
    first.abort();
    second.abort();
    co_await settle(shield(first.close()));
    co_await settle(shield(second.close()));
  }
  co_return outcome.value();
}

}  // namespace xf::net
