#include <xfuture/net/udp.hpp>

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include <xfuture/core/cleanup.hpp>

#include "core/internal/descriptor.hpp"
#include "core/internal/queued_operation.hpp"
#include "net/internal/loop_object.hpp"
#include "net/internal/native_address.hpp"
#include "net/internal/network.hpp"

namespace xf::net {
namespace detail {

// How long a close waits for the system to take the packets that were sent before it.
constexpr clock::duration udp_close_timeout = std::chrono::seconds(1);

/// A pending send, receive or close.
class udp_waiter : public xf::detail::waiter {
 public:
  /// Reports and returns true, unless the socket is not ready. `socket` is negative once it has been closed.
  virtual bool try_on(int socket) noexcept = 0;

 protected:
  udp_waiter() = default;
  ~udp_waiter() = default;
};

/// A packet stays with the system until a receive asks for it, so the socket has no buffer of its own.
class udp_core final : public loop_object, private xf::detail::descriptor_observer, private xf::detail::coarse_timer {
 public:
  udp_core(loop_core& owner, xf::detail::descriptor socket, address local, std::size_t most_waiting) noexcept
      : loop_object(owner),
        coarse_timer([](coarse_timer& self) noexcept { static_cast<udp_core&>(self).release_socket(); }),
        max_unsent(most_waiting),
        local_(std::move(local)),
        socket_(std::move(socket)) {}

  void start_watching() { watch_ = loop().poller().watch(socket_.get(), *this); }
  const address& local() const noexcept { return local_; }

  /// The waiter may be gone when this returns.
  void add(udp_waiter& waiter, xf::detail::readiness needs) noexcept {
    if (closing_) return static_cast<void>(waiter.try_on(-1));
    queue& joined = queue_for(needs);
    const bool is_first = joined.empty();
    joined.push_back(waiter);
    if (is_first) serve(needs);
  }

  /// Closes the socket after the sends that wait, and then tries `waiter`.
  void close_for(udp_waiter& waiter) noexcept {
    closes_.push_back(waiter);
    close();
  }

  const std::size_t max_unsent;
  std::size_t waiting_send_size = 0;

 private:
  using queue = xf::detail::wait_queue<udp_waiter>;

  queue& queue_for(xf::detail::readiness needs) noexcept {
    return needs == xf::detail::readiness::readable ? receives_ : sends_;
  }

  // A listener may close the socket, so it waits for the last of these steps too.
  void serve(xf::detail::readiness needs) noexcept {
    xf::detail::with_listeners_after([&] {
      queue& served = queue_for(needs);
      served.serve([this](udp_waiter& first) { return first.try_on(socket_.get()); });
      if (!served.empty()) watch_->await(needs);
      if (closing_ && sends_.empty()) release_socket();
    });
  }

  void close() noexcept {
    const bool is_first = !std::exchange(closing_, true);
    if (sends_.empty()) return release_socket();
    if (is_first) loop().arm(*this, udp_close_timeout);
    close_all(receives_);
  }

  void release_socket() noexcept {
    if (socket_) {
      disarm();
      watch_.reset();
      socket_ = {};
      retire();
    }
    for (queue* each : {&receives_, &sends_, &closes_}) close_all(*each);
  }

  static void close_all(queue& waiters) noexcept {
    waiters.serve([](udp_waiter& first) { return first.try_on(-1); });
  }

  void on_ready(xf::detail::readiness condition) noexcept override { serve(condition); }
  void on_last_handle() noexcept override { close(); }
  void on_loop_stop() noexcept override { close(); }

  const address local_;
  xf::detail::descriptor socket_;
  xf::detail::descriptor_watch::pointer watch_;
  queue receives_;
  queue sends_;
  queue closes_;
  bool closing_ = false;
};

void retain(udp_core& core) noexcept { core.add_handle(); }
void release(udp_core& core) noexcept { core.drop_handle(); }

}  // namespace detail

namespace {

using detail::udp_core;

constexpr std::size_t cost_of_a_waiting_packet = 256;

template <class T>
class udp_operation : public xf::detail::queued_operation<T, udp_core, detail::udp_waiter> {
 protected:
  explicit udp_operation(udp_core& core) : udp_operation::queued_operation(core) {}

  /// Returns the call's `errno` value, or else zero after it has reported.
  virtual int transfer(int socket) = 0;
  virtual error failure(int errno_value) const noexcept = 0;

 private:
  bool try_on(int socket) noexcept override {
    if (socket < 0) {
      this->close();
      return true;
    }
    try {
      const int number = transfer(socket);
      if (number == EAGAIN || number == EINTR) return false;
      if (number != 0) this->fail(failure(number));
    } catch (...) {
      this->fail(xf::detail::current_error());
    }
    return true;
  }
};

class packet_receive final : public udp_operation<packet> {
 public:
  explicit packet_receive(udp_core& core) : udp_operation(core) {}

  std::string describe() const override { return "receive on UDP " + core().local().text(); }

 private:
  void start() noexcept override { core().add(*this, xf::detail::readiness::readable); }

  int transfer(int socket) override {
    std::array<char, std::size_t{64} * 1024> arrived;
    detail::native_address peer;
    const ssize_t count = ::recvfrom(socket, arrived.data(), arrived.size(), 0, peer.data(), &peer.size());
    if (count < 0) return errno;
    resolve(packet{std::string_view(arrived.data(), static_cast<std::size_t>(count)), peer.to_address()});
    return 0;
  }
  error failure(int errno_value) const noexcept override {
    return detail::error_at("receive on UDP", core().local(), errno_value);
  }
};

class packet_send final : public udp_operation<void> {
 public:
  packet_send(udp_core& core, packet outgoing) : udp_operation(core), outgoing_(std::move(outgoing)) {}

  std::string describe() const override { return "send to UDP " + outgoing_.peer.text(); }

 private:
  std::size_t cost() const noexcept { return outgoing_.data.size() + cost_of_a_waiting_packet; }
  error refusal(error_kind kind, std::string_view reason) const noexcept {
    return detail::error_at("send to UDP", outgoing_.peer, kind, reason);
  }

  void start() noexcept override {
    const std::size_t ahead = std::exchange(core().waiting_send_size, core().waiting_send_size + cost());
    if (outgoing_.peer.port() == 0) return fail(refusal(error_kind::argument, "it is not an IP address with a port"));
    if (ahead != 0 && ahead + cost() > core().max_unsent) {
      return fail(refusal(error_kind::again, "too many packets are waiting"));
    }
    core().add(*this, xf::detail::readiness::writable);
  }
  void withdraw() noexcept override {
    core().waiting_send_size -= cost();
    unlink();
  }

  int transfer(int socket) override {
    detail::native_address peer(outgoing_.peer);
    if (::sendto(socket, outgoing_.data.data(), outgoing_.data.size(), 0, peer.data(), peer.size()) < 0) return errno;
    resolve();
    return 0;
  }
  error failure(int errno_value) const noexcept override {
    if (errno_value == EMSGSIZE) return refusal(error_kind::range, "the packet is too large for a datagram");
    return detail::error_at("send to UDP", outgoing_.peer, errno_value);
  }

  const packet outgoing_;
};

class udp_close final : public xf::detail::queued_operation<void, udp_core, detail::udp_waiter> {
 public:
  explicit udp_close(udp_core& core) : queued_operation(core) {}

  std::string describe() const override { return "close UDP " + core().local().text(); }

 private:
  void start() noexcept override { core().close_for(*this); }
  bool try_on(int /*socket*/) noexcept override {
    resolve();
    return true;
  }
};

udp_core& core_of(const udp_socket& handle) {
  if (!handle.valid()) throw exception(error_kind::state, "UDP socket", "it is a default one, or was moved from");
  return *xf::detail::access::core_of(handle);
}

}  // namespace

address udp_socket::local() const { return core_of(*this).local(); }

xfuture<void> udp_socket::send(packet outgoing) const {
  return (new packet_send(core_of(*this), std::move(outgoing)))->launch_in_order();
}

xfuture<packet> udp_socket::receive() const { return (new packet_receive(core_of(*this)))->launch_in_order(); }

xfuture<void> udp_socket::close() const {
  return shield((new udp_close(core_of(*this)))->launch(xf::detail::budget_rule::ignore));
}

udp_socket bind_udp(const address& where, const udp_options& options) {
  constexpr std::string_view action = "bind UDP";
  detail::loop_core& owner = detail::loop_core::current(action);
  if (where.family() != address_family::ipv4 && where.family() != address_family::ipv6) {
    detail::error_at(action, where, error_kind::argument, "it is not an IP address").raise();
  }
  detail::native_address native(where);
  xf::detail::descriptor socket = xf::detail::network::current().open_udp_socket(action, where);
  const auto set = [&](int option, std::size_t wanted) {
    const int value = static_cast<int>(std::min<std::size_t>(wanted, INT_MAX));
    return value == 0 || ::setsockopt(socket.get(), SOL_SOCKET, option, &value, sizeof(value)) == 0;
  };
  if (!set(SO_REUSEPORT, options.reuse_port ? 1 : 0) || !set(SO_BROADCAST, options.broadcast ? 1 : 0) ||
      !set(SO_RCVBUF, options.receive_buffer) || ::bind(socket.get(), native.data(), native.size()) != 0) {
    detail::error_at(action, where, errno).raise();
  }
  address local = detail::native_address::local_end_of(socket.get());
  auto* core = new udp_core(owner, std::move(socket), std::move(local), options.max_unsent);
  auto bound = xf::detail::access::make<udp_socket>(detail::counted<udp_core>::adopt(core));
  core->start_watching();
  return bound;
}

udp_socket bind_udp(std::string_view where, const udp_options& options) {
  return bind_udp(address::parse(where), options);
}

}  // namespace xf::net
