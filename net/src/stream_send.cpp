#include "net/internal/native_address.hpp"
#include "net/src/stream_waiters.hpp"

namespace xf::net {
namespace {

using detail::stream_core;
using detail::stream_waiters;

// What a waiting send costs beside its bytes, so that tiny ones are bounded too.
constexpr std::size_t send_overhead = 256;

bool sends_are_waiting(const stream_core& core) noexcept {
  return core.waiters_if_any() != nullptr && core.waiters_if_any()->has_sends();
}

error closed_for_sending(const stream_core& core) noexcept {
  return detail::error_at("send to", core.peer(), error_kind::closed, "the stream is closed for sending");
}

class send_operation final : public detail::stream_operation<void> {
 public:
  send_operation(stream_core& core, bytes data)
      : stream_operation(core, &stream_waiters::sends), rest_(std::move(data)), size_(rest_.size()) {}

 private:
  std::string describe() const override { return with_peer("send to"); }

  void start() noexcept override {
    if (!core().accepts_output()) {
      if (!core().closed_locally() && !core().failure()) return fail(closed_for_sending(core()));
      give_up();
      return;
    }
    if (sends_are_waiting(core()) &&
        core().output().size() + core().waiters().waiting_send_size + size_ > core().limits().max_unsent) {
      return fail(detail::error_at("send to", core().peer(), error_kind::again,
                                   "too much is waiting to be sent: await a send before the next"));
    }
    if (!join_queue()) return;
    core().waiters().waiting_send_size += size_ + send_overhead;
    core().waiters().update();
  }

  void withdraw() noexcept override {
    if (!linked()) return;
    unlink();
    core().waiters().waiting_send_size -= size_ + send_overhead;
  }

  void on_cancel() noexcept override {
    if (rest_.size() != size_) abort_torn_message();
    stream_operation::on_cancel();
  }

  bool advance() noexcept override {
    if (core().output_over()) return give_up();
    const std::size_t room = core().room();
    const bool fits = rest_.size() <= room;
    if (!fits && room * 2 < core().limits().high_water) return false;
    try {
      core().output().push(rest_.slice(0, room));
    } catch (...) {
      if (rest_.size() != size_) abort_torn_message();
      fail(xf::detail::current_error());
      return true;
    }
    core().flush_soon();
    rest_.remove_prefix(room);
    if (fits) resolve();
    return fits;
  }

  void abort_torn_message() noexcept {
    core().fail(detail::error_at("send to", core().peer(), error_kind::closed,
                                 "the stream was aborted, because a send ended after a part of it had gone out"));
  }

  bytes rest_;
  const std::size_t size_;
};

}  // namespace

xfuture<void> stream::send(bytes data) const {
  stream_core& core = detail::core_of(*this);
  if (core.loop().make_way_for_operation() && core.accepts_output() && data.size() <= core.room() &&
      !sends_are_waiting(core)) {
    xfuture<void> queued = resolved();
    core.output().push(std::move(data));
    core.flush_soon();
    return queued;
  }
  return (new send_operation(core, std::move(data)))->launch_in_order();
}

std::size_t stream::try_send(std::string_view data) const {
  stream_core& core = detail::core_on_its_loop(*this, "try_send");
  if (!core.accepts_output()) {
    if (core.failure()) core.failure()->raise();
    closed_for_sending(core).raise();
  }
  if (sends_are_waiting(core)) return 0;
  data = data.substr(0, core.room());
  core.output().tail().append(data);
  core.flush_soon();
  return data.size();
}

}  // namespace xf::net
