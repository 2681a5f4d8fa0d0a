#include <xfuture/net/stream.hpp>

#include "net/src/stream_waiters.hpp"

namespace xf::net {
namespace {

using detail::stream_core;
using detail::stream_waiters;
using xf::detail::budget_rule;

class condition_wait final : public detail::stream_operation<void> {
 public:
  condition_wait(stream_core& core, stream_condition condition)
      : stream_operation(core, &stream_waiters::conditions), condition_(condition) {}

 private:
  std::string describe() const override {
    if (condition_ == stream_condition::readable) return with_peer("bytes from");
    if (condition_ == stream_condition::writable) return with_peer("room to send to");
    return with_peer(condition_ == stream_condition::drained ? "drain the stream to" : "the end of the stream from");
  }

  bool advance() noexcept override {
    if (holds()) {
      resolve();
      return true;
    }
    return can_never_hold() && give_up();
  }

  bool holds() const noexcept {
    const stream_core& stream = core();
    if (condition_ == stream_condition::drained) return stream.drained() && !stream.lost_output();
    if (stream.closed_locally()) return false;
    if (condition_ == stream_condition::writable) {
      return stream.accepts_output() && stream.room() != 0 && !stream.waiters_if_any()->has_sends();
    }
    if (stream.input_finished()) return true;
    return condition_ == stream_condition::readable &&
           stream.input().size() >= std::max<std::size_t>(1, stream.wanted_input());
  }

  bool can_never_hold() const noexcept {
    if (condition_ == stream_condition::drained) return core().lost_output();
    if (condition_ == stream_condition::writable) return !core().accepts_output();
    return core().input_over() || (condition_ == stream_condition::ended && core().failure());
  }

  stream_condition condition_;
};

class shutdown_wait final : public detail::stream_operation<void> {
 public:
  explicit shutdown_wait(stream_core& core) : stream_operation(core, &stream_waiters::conditions) {}

 private:
  std::string describe() const override { return with_peer("finish sending to"); }

  void start() noexcept override {
    if (core().closed_locally()) return close();
    stream_operation::start();
  }

  bool advance() noexcept override {
    if (!core().output_finished()) return core().output_over() && give_up();
    resolve();
    return true;
  }
};

class close_wait final : public detail::stream_operation<void> {
 public:
  explicit close_wait(stream_core& core) : stream_operation(core, &stream_waiters::conditions) {}

 private:
  std::string describe() const override { return with_peer("close the stream to"); }

  bool advance() noexcept override {
    if (!core().released()) return false;
    if (core().lost_output()) return give_up();
    resolve();
    return true;
  }
};

// Apart from the wait for its outcome, so that cancelling that wait cannot take it back.
template <class Action>
void give_command(stream_core& core, Action action) {
  if (!core.loop().is_current()) return static_cast<void>((new xf::detail::command_operation(core, action))->launch());
  core.loop().operations().start_all();
  action(core);
}

}  // namespace

stream_core& detail::core_of(const stream& handle) {
  if (!handle.valid()) throw exception(error_kind::state, "stream", "it is a default one, or was moved from");
  return *xf::detail::access::core_of(handle);
}

stream_core& detail::core_on_its_loop(const stream& handle, std::string_view operation) {
  stream_core& core = core_of(handle);
  if (!core.loop().is_current()) {
    throw exception(error_kind::state, operation,
                    "this is not the thread of the stream's loop, or that loop has stopped: use send() and receive()");
  }
  core.loop().operations().start_all();
  return core;
}

address stream::peer() const { return detail::core_of(*this).peer(); }

address stream::local() const { return detail::core_on_its_loop(*this, "local").local(); }

loop_handle stream::loop() const { return loop_handle(detail::counted(&detail::core_of(*this).loop())); }

xfuture<void> stream::wait(stream_condition condition) const {
  return (new condition_wait(detail::core_of(*this), condition))->launch_in_order();
}

xfuture<void> stream::shutdown_write() const {
  stream_core& core = detail::core_of(*this);
  give_command(core, [](stream_core& own) { own.end_output(); });
  return (new shutdown_wait(core))->launch(budget_rule::ignore);
}

xfuture<void> stream::close() const {
  stream_core& core = detail::core_of(*this);
  give_command(core, [](stream_core& own) { own.close(); });
  return (new close_wait(core))->launch(budget_rule::ignore);
}

void stream::abort() const {
  give_command(detail::core_of(*this), [](stream_core& own) { own.abort(); });
}

}  // namespace xf::net
