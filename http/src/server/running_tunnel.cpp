#include "http/src/server/running_tunnel.hpp"

#include <xfuture/core/log.hpp>

#include "core/internal/future_watch.hpp"
#include "http/src/exchange/tunnel_end.hpp"
#include "http/src/server/worker.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {
namespace {

// Waits for the tunnel's two futures, and then for its stream to close. Its worker owns it.
class running_tunnel final : public connection, private xf::detail::future_watch {
 public:
  running_tunnel(worker& owner, net::stream stream, agreed_tunnel agreed) noexcept
      : future_watch([](future_watch& self) noexcept { static_cast<running_tunnel&>(self).resume(); }),
        owner_(owner),
        stream_(std::move(stream)),
        agreed_(std::move(agreed)) {}

  void start() noexcept {
    if (owner_.aborted()) return conclude(xf::error::cancelled());
    xf::detail::this_thread.refill_budget();
    try {
      const local_scope inherited = agreed_.run->locals.enter();
      awaited_ = agreed_.run->start(stream_);
    } catch (...) {
      return conclude(xf::detail::current_error());
    }
    if (owner_.draining()) drain();
    await();
  }

 private:
  void drain() noexcept override {
    if (agreed_.run != nullptr && !finishing_ && !std::exchange(drains_, true)) agreed_.run->drain();
  }
  void abort() noexcept override {
    awaited_.cancel();
    io().abort();
  }

  const net::address* client() const noexcept override {
    return dynamic_cast<const tunnel_end*>(&io()) != nullptr ? nullptr : &io().peer();
  }

  net::detail::stream_core& io() const noexcept { return *xf::detail::access::core_of(stream_); }
  void await() noexcept { queue_after(awaited_, owner_.loop()); }

  void resume() noexcept {
    if (agreed_.run != nullptr && !std::exchange(finishing_, true)) return finish();
    std::optional<xf::error> failure;
    if (awaited_.state() != future_state::resolved) {
      failure = awaited_.valid() ? xf::detail::access::state_of(awaited_)->read_error() : xf::error::closed();
    }
    if (agreed_.run != nullptr) return conclude(failure);
    owner_.remove(*this);
  }

  void finish() noexcept {
    try {
      const local_scope inherited = agreed_.run->locals.enter();
      awaited_ = agreed_.run->finish(std::move(awaited_));
    } catch (...) {
      return conclude(xf::detail::current_error());
    }
    await();
  }

  void conclude(const std::optional<xf::error>& failure) noexcept {
    const bool routine =
        !failure || io().failure() || failure->is(error_kind::cancelled) || failure->is(error_kind::closed);
    if (!routine) {
      const local_scope for_the_log = agreed_.run->locals.enter();
      xf::detail::log_without_waiting(log_level::error, "a tunnel failed", failure->message());
    }
    awaited_ = {};
    agreed_.run.reset();
    agreed_.hooks.run({.failure = failure});
    if (failure) io().abort();
    try {
      awaited_ = stream_.close();
    } catch (...) {
      io().abort();
    }
    await();
  }

  worker& owner_;
  net::stream stream_;
  agreed_tunnel agreed_;
  xfuture<void> awaited_;
  bool drains_ = false;
  bool finishing_ = false;
};

}  // namespace

void run_tunnel(worker& owner, net::stream stream, agreed_tunnel agreed) noexcept {
  try {
    auto* opened = new running_tunnel(owner, stream, std::move(agreed));
    owner.add(*opened);
    opened->start();
  } catch (const std::bad_alloc&) {
    log_dropped_connection();
    xf::detail::access::core_of(stream)->abort();
  }
}

}  // namespace xf::http::detail
