#include <xfuture/net/dial.hpp>

#include <algorithm>
#include <cerrno>

#include "core/internal/loop_operation.hpp"
#include "net/internal/native_address.hpp"
#include "net/internal/simulated_network.hpp"
#include "net/internal/socket.hpp"

namespace xf::net {
namespace {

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

}  // namespace

xfuture<stream> dial(const address& target, const dial_options& options) {
  try {
    if (auto* network = xf::detail::simulated_network::current()) return network->dial(target, options);
    return (new connect_operation(target, options))->launch();
  } catch (const exception& refusal) {
    return failed<stream>(refusal.error());
  }
}

xfuture<stream> dial(std::string_view target, const dial_options& options) {
  try {
    return dial(address::parse(target), options);
  } catch (const exception& refusal) {
    return failed<stream>(refusal.error());
  }
}

}  // namespace xf::net
