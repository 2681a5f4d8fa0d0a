#include <algorithm>
#include <cerrno>

#include "core/internal/loop_operation.hpp"
#include "net/internal/acceptor.hpp"
#include "net/internal/listener_core.hpp"
#include "net/internal/network.hpp"
#include "net/internal/platform.hpp"

namespace xf::net {
namespace {

using detail::listener_core;
using xf::detail::readiness;

constexpr clock::duration time_between_tries = std::chrono::milliseconds(10);

class connect_operation final : public xf::detail::loop_operation<stream>,
                                private xf::detail::descriptor_observer,
                                private xf::detail::timer,
                                private xf::detail::loop_resource {
 public:
  connect_operation(address target, const dial_options& options)
      : loop_operation(detail::loop_core::current("dial")),
        target_(std::move(target)),
        limits_(options.stream),
        deadline_(clock::after(options.timeout)) {}

  std::string describe() const override { return "dial " + target_.text(); }

 private:
  void start() noexcept override {
    try {
      socket_ = detail::open_socket("dial", target_);
      loop().add(static_cast<loop_resource&>(*this));
      arm(deadline_);
    } catch (...) {
      return fail(xf::detail::current_error());
    }
    connect();
  }

  void on_ready(readiness /*condition*/) noexcept override {
    if (const int number = detail::take_socket_error(socket_.get()); number != 0) {
      return fail(detail::error_at("dial", target_, number));
    }
    connect();
  }

  // Asking again tells a finished connection from a spurious wake-up.
  void connect() noexcept {
    detail::native_address native(target_);
    const int number = ::connect(socket_.get(), native.data(), native.size()) == 0 ? 0 : errno;
    try {
      if (number == 0 || number == EISCONN) {
        watch_.reset();
        resolve(detail::open_stream(loop(), {std::move(socket_), target_}, limits_));
      } else if (number == EINPROGRESS || number == EALREADY || number == EINTR) {
        if (watch_ == nullptr) watch_ = loop().poller().watch(socket_.get(), *this);
        watch_->await(readiness::writable);
      } else if (number == EAGAIN && target_.family() == address_family::unix_socket) {
        // The listener's backlog is full, and nothing signals when it has room again.
        arm(std::min(deadline_, clock::after(time_between_tries)));
      } else {
        fail(detail::error_at("dial", target_, number));
      }
    } catch (...) {
      fail(xf::detail::current_error());
    }
  }

  void withdraw() noexcept override {
    disarm();
    unlink();
    watch_.reset();
  }
  void on_time() noexcept override {
    if (loop().now() < deadline_) return connect();
    fail(detail::error_at("dial", target_, error_kind::timeout, "no answer in time"));
  }
  void on_loop_stop() noexcept override { close(); }

  address target_;
  detail::stream_limits limits_;
  clock::time_point deadline_;
  detail::descriptor socket_;
  xf::detail::descriptor_watch::pointer watch_;
};

class socket_listener final : public listener_core, private detail::accept_observer {
 public:
  socket_listener(const address& local, const detail::stream_limits& limits)
      : listener_core(detail::loop_core::current("listen"), local), limits_(limits) {}

  static listener open(detail::listening_socket socket, const stream_options& options) {
    auto* core = new socket_listener(socket.local(), detail::stream_limits(options));
    listener opened = detail::adopt_listener(core);
    core->acceptor_.emplace(core->loop(), std::move(socket), static_cast<accept_observer&>(*core));
    return opened;
  }

 private:
  stream take_next() override {
    if (auto connection = acceptor_->try_accept()) return detail::open_stream(loop(), std::move(*connection), limits_);
    acceptor_->await();
    return {};
  }
  void stop_listening() noexcept override {
    acceptor_.reset();
    stopped_listening();
  }
  void on_acceptable() noexcept override { serve_waiters(); }

  detail::stream_limits limits_;
  std::optional<detail::acceptor> acceptor_;
};

class system_network final : public xf::detail::network {
 public:
  xfuture<stream> dial(const address& target, const dial_options& options) override {
    return (new connect_operation(target, options))->launch();
  }

  listener listen(const address& where, const listen_options& options) override {
    return socket_listener::open(detail::listening_socket(where, options), options.stream);
  }

  detail::descriptor open_udp_socket(std::string_view action, const address& where) override {
    detail::descriptor made = detail::platform::open_socket(detail::native_address(where).family(), SOCK_DGRAM);
    if (!made) detail::error_at(action, where, errno).raise();
    return made;
  }
};

}  // namespace

listener adopt_listener(int descriptor, const listen_options& options) {
  return socket_listener::open(detail::listening_socket(detail::descriptor(descriptor)), options.stream);
}

}  // namespace xf::net

xf::detail::network& xf::detail::network::current() noexcept {
  static constinit net::system_network of_the_system;
  const loop_core* const own = this_thread.loop;
  return own != nullptr && own->network != nullptr ? *own->network : of_the_system;
}
