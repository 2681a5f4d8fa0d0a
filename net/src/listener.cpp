#include <xfuture/core/cleanup.hpp>

#include "core/internal/queued_operation.hpp"
#include "net/internal/listener_core.hpp"
#include "net/internal/network.hpp"

namespace xf::net {
namespace detail {

void retain(listener_core& core) noexcept { core.add_handle(); }
void release(listener_core& core) noexcept { core.drop_handle(); }

stream listener_core::try_accept() {
  if (closed_ || !waiters_.empty()) return {};
  return next_.valid() ? std::move(next_) : take_next();
}

void listener_core::add(listener_waiter& waiter) noexcept {
  waiters_.push_back(waiter);
  serve_waiters();
}

void listener_core::serve_waiters() noexcept {
  waiters_.serve([this](listener_waiter& first) {
    try {
      if (!closed_ && !next_.valid()) next_ = take_next();
    } catch (...) {
      first.give_up(xf::detail::current_error());
      return true;
    }
    if (!closed_ && !next_.valid()) return false;
    first.serve(next_);
    return true;
  });
}

void listener_core::close() noexcept {
  if (std::exchange(closed_, true)) return;
  next_ = stream();
  stop_listening();
  serve_waiters();
}

void listener_core::close(listener_waiter& waiter) noexcept {
  closers_.push_back(waiter);
  closed_ ? serve_closers() : close();
}

void listener_core::stopped_listening() noexcept {
  stopped_ = true;
  serve_waiters();
  serve_closers();
  retire();
}

void listener_core::serve_closers() noexcept {
  if (stopped_) closers_.serve_each([this](listener_waiter& each) { each.serve(next_); });
}

}  // namespace detail

namespace {

using detail::listener_core;

/// Takes a connection if `T` is a stream, and only waits for one if it is void.
template <class T>
class accept_operation final : public xf::detail::queued_operation<T, listener_core, detail::listener_waiter> {
 public:
  explicit accept_operation(listener_core& core) : accept_operation::queued_operation(core) {}

 private:
  std::string describe() const override { return "accept on " + this->core().local().text(); }
  void start() noexcept override { this->core().add(*this); }
  void withdraw() noexcept override {
    this->unlink();
    this->core().waiter_left();
  }
  void give_up(const error& why) noexcept override { this->fail(why); }

  void serve(stream& next) noexcept override {
    if (!next.valid()) return this->close();
    if constexpr (std::is_void_v<T>) {
      this->resolve();
    } else {
      this->resolve(std::move(next));
    }
  }
};

class close_operation final : public xf::detail::queued_operation<void, listener_core, detail::listener_waiter> {
 public:
  explicit close_operation(listener_core& core) : queued_operation(core) {}

 private:
  std::string describe() const override { return "close the listener on " + core().local().text(); }
  void start() noexcept override { core().close(*this); }
  void serve(stream& /*next*/) noexcept override { resolve(); }
  void give_up(const error& why) noexcept override { fail(why); }
};

listener_core& core_of(const listener& handle) {
  if (!handle.valid()) throw exception(error_kind::state, "listener", "it is a default one, or was moved from");
  return *xf::detail::access::core_of(handle);
}

}  // namespace

address listener::local() const { return core_of(*this).local(); }

xfuture<stream> listener::accept() const { return (new accept_operation<stream>(core_of(*this)))->launch_in_order(); }

xfuture<void> listener::wait_acceptable() const {
  return (new accept_operation<void>(core_of(*this)))->launch_in_order();
}

std::optional<stream> listener::try_accept() const {
  listener_core& core = core_of(*this);
  if (!core.loop().is_current()) {
    throw exception(error_kind::state, "try_accept",
                    "this is not the thread of the listener's loop, or that loop has stopped: use accept()");
  }
  core.loop().operations().start_all();
  stream next = core.try_accept();
  if (!next.valid()) return std::nullopt;
  return next;
}

xfuture<void> listener::close() const {
  return shield((new close_operation(core_of(*this)))->launch(xf::detail::budget_rule::ignore));
}

listener listen(const address& where, const listen_options& options) {
  return xf::detail::network::current().listen(where, options);
}

listener listen(std::string_view where, const listen_options& options) {
  return listen(address::parse(where), options);
}

}  // namespace xf::net
