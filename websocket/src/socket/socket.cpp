#include <xfuture/websocket/socket.hpp>

#include "core/internal/queued_operation.hpp"
#include "net/internal/native_address.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket {
namespace {

using detail::backlog;
using detail::received;
using detail::socket_core;
using detail::write_outcome;
using xf::detail::budget_rule;
using xf::detail::queued_operation;

// Another thread's calls join the loop's queue of operations too, where they keep their order with its publications.
template <class T>
xfuture<T> start_or_enqueue(xf::detail::loop_operation<T>* operation, bool at_once) noexcept {
  return at_once ? operation->launch(budget_rule::ignore) : operation->enqueue();
}

// An operation that waits in the socket's backlog.
template <class T>
class socket_operation : public queued_operation<T, socket_core, detail::socket_waiter> {
 protected:
  using queue_member = backlog::queue backlog::*;

  socket_operation(socket_core& core, queue_member queue) : socket_operation::queued_operation(core), queue_(queue) {}

  // Returns whether it did. If not, the operation has failed and is gone.
  bool join_queue() noexcept {
    try {
      (this->core().waiting().*queue_).push_back(*this);
      return true;
    } catch (...) {
      this->fail(xf::detail::current_error());
      return false;
    }
  }

  void start() noexcept override {
    if (join_queue()) this->core().advance();
  }
  void on_cancel() noexcept override {
    this->core().advance_soon();  // the next in line may be able to go
    this->cancel();
  }

 private:
  queue_member queue_;
};

// An idle socket has one, so it is no larger than it must be.
class receive_operation final : public queued_operation<received, socket_core, detail::message_waiter> {
 public:
  explicit receive_operation(socket_core& core) : queued_operation(core) {}

 private:
  std::string describe() const override { return "WebSocket receive from " + core().io().peer().text(); }
  void start() noexcept override { core().add_receiver(*this); }
  void deliver(received&& value) noexcept override { resolve(std::move(value)); }
};

class send_operation final : public socket_operation<void> {
 public:
  send_operation(socket_core& core, message&& outgoing)
      : socket_operation(core, &backlog::sends),
        size_(outgoing.data().size() + detail::queued_overhead),
        outgoing_(std::move(outgoing)) {}

  std::string describe() const override { return "WebSocket send to " + core().io().peer().text(); }

 private:
  void start() noexcept override {
    socket_core& owner = core();
    if (owner.writes_at_once(outgoing_.data().size())) return report(owner.write(outgoing_));
    if (!owner.accepts_messages()) return end_closed();
    const std::size_t ahead = owner.has_waiting_sends() ? owner.waiting_if_any()->waiting_send_size : 0;
    if (ahead != 0 && ahead + size_ > owner.io().limits().max_unsent) {
      return fail(net::detail::error_at("send a message to", owner.io().peer(), error_kind::again,
                                        "too much is waiting to be sent: await a send before the next"));
    }
    if (!owner.admits(size_)) return end_closed();
    if (!join_queue()) return;
    owner.waiting_if_any()->waiting_send_size += size_;
    owner.advance();
  }

  void withdraw() noexcept override {
    if (!linked()) return;
    backlog& all = *core().waiting_if_any();
    if (all.sends.is_first(*this)) all.compression.reset();
    unlink();
    all.waiting_send_size -= size_;
  }

  bool advance() noexcept override {
    if (!core().writes_messages()) {
      end_closed();
      return true;
    }
    if (core().io().room() == 0) return false;
    const write_outcome outcome = core().write(outgoing_);
    if (outcome == write_outcome::later) return false;
    report(outcome);
    return true;
  }

  void report(write_outcome outcome) noexcept {
    outcome == write_outcome::written ? resolve() : fail(error::out_of_memory());
  }
  void end_closed() noexcept {
    core().make_close_known();
    close();
  }

  const std::size_t size_;
  message outgoing_;
};

class status_wait final : public socket_operation<close_status> {
 public:
  explicit status_wait(socket_core& core) : socket_operation(core, &backlog::watchers) {}

 private:
  bool advance() noexcept override {
    core().make_close_known();
    try {
      resolve(core().status());
    } catch (...) {
      fail(xf::detail::current_error());
    }
    return true;
  }
};

class release_wait final : public socket_operation<void> {
 public:
  explicit release_wait(socket_core& core) : socket_operation(core, &backlog::watchers) {}

 private:
  bool advance() noexcept override {
    if (!core().released()) return false;
    const net::detail::stream_core& stream = core().io();
    if (!stream.lost_output() || core().peer_has_closed()) {
      resolve();
    } else if (stream.failure()) {
      fail(error(*stream.failure()));
    } else {
      close();
    }
    return true;
  }
};

}  // namespace

// Apart from the wait for its outcome, so that cancelling that wait cannot take it back.
void socket_core::close_from_any_thread(std::uint16_t code, std::string_view reason) {
  if (!loop().is_current()) {
    auto command = [code, kept = bytes(reason)](socket_core& own) { own.close(code, kept.view()); };
    return static_cast<void>((new xf::detail::command_operation(*this, std::move(command)))->enqueue());
  }
  loop().operations().start_all();
  close(code, reason);
}

net::address socket::peer() const { return detail::core_of(*this).io().peer(); }

std::string_view socket::subprotocol() const { return detail::core_of(*this).subprotocol(); }

bool socket::compresses() const { return detail::core_of(*this).compresses(); }

xfuture<received> socket::receive() const {
  socket_core& core = detail::core_of(*this);
  const bool at_once = core.loop().make_way_for_operation();
  if (at_once && core.may_have_message()) {
    // The future first, so that no message is lost if there is no memory for it.
    xfuture<received> ready = resolved(received());
    if (core.take_message(const_cast<received&>(ready.get()))) return ready;
  }
  return start_or_enqueue(new receive_operation(core), at_once);
}

xfuture<void> socket::send(message outgoing) const {
  socket_core& core = detail::core_of(*this);
  if (outgoing.data().size() > detail::largest_message) {
    return failed<void>(error(error_kind::range, "send a message", "it is larger than 1 GiB"));
  }
  const bool at_once = core.loop().make_way_for_operation();
  if (at_once && core.writes_at_once(outgoing.data().size())) {
    xfuture<void> queued = resolved();
    return core.write(outgoing) == write_outcome::written ? std::move(queued) : failed<void>(error::out_of_memory());
  }
  return start_or_enqueue(new send_operation(core, std::move(outgoing)), at_once);
}

xfuture<void> socket::send_text(bytes data) const {
  received checked;
  try {
    checked = message::text(std::move(data));
  } catch (const exception& refusal) {
    return failed<void>(refusal.error());
  }
  return send(std::move(*checked));
}

xfuture<void> socket::close(int code, std::string_view reason) const {
  socket_core& core = detail::core_of(*this);
  const auto refuse = [](const std::string& fault) {
    return failed<void>(error(error_kind::argument, "close a WebSocket", fault));
  };
  if (!detail::is_wire_code(code)) return refuse("the code " + std::to_string(code) + " may not be sent");
  if (reason.size() > detail::longest_close_reason || !detail::is_utf8(reason)) {
    return refuse("the reason is not UTF-8 of at most 123 bytes");
  }
  core.make_close_known();
  core.close_from_any_thread(static_cast<std::uint16_t>(code), reason);
  return start_or_enqueue(new release_wait(core), core.loop().is_current());
}

void socket::abort() const {
  socket_core& core = detail::core_of(*this);
  core.make_close_known();
  core.close_from_any_thread(detail::close_code::abnormal, "it was aborted");
}

xfuture<close_status> socket::closed() const {
  socket_core& core = detail::core_of(*this);
  if (!core.has_closed()) return start_or_enqueue(new status_wait(core), core.loop().is_current());
  core.make_close_known();
  return resolved(core.status());
}

}  // namespace xf::websocket
