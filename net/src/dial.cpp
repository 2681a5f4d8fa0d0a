#include <xfuture/net/dial.hpp>

#include <algorithm>
#include <cerrno>
#include <memory>

#include <xfuture/core/log.hpp>

#include "core/internal/loop_operation.hpp"
#include "net/internal/address_text.hpp"
#include "net/internal/dialling.hpp"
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

/// Hands a dial's result to a callback, through the loop's queue.
class callback_delivery final : private watch, private xf::detail::work, public xf::detail::pooled {
 public:
  explicit callback_delivery(dial_callback done)
      : watch([](watch& self) noexcept { static_cast<callback_delivery&>(self).post(); }),
        work([](work& self) noexcept { static_cast<callback_delivery&>(self).deliver(); }),
        loop_(&detail::loop_core::current("dial")),
        done_(std::move(done)) {}

  /// From now on it owns itself.
  void follow(xfuture<stream> dialling) noexcept {
    dialling_ = std::move(dialling);
    if (dialling_.add_watch(*this) != watch_status::pending) post();
  }

 private:
  void post() noexcept {
    const detail::counted<detail::loop_core> owner = loop_;
    if (!owner->post(*this)) deliver();
  }

  void deliver() noexcept {
    try {
      done_(std::move(dialling_).result());
    } catch (...) {
      log(log_level::error, "a dial's callback threw", xf::detail::current_error().message());
    }
    delete this;
  }

  detail::counted<detail::loop_core> loop_;
  dial_callback done_;
  xfuture<stream> dialling_;
};

}  // namespace

xfuture<stream> dial(const address& target, const dial_options& options) {
  try {
    detail::announce(options, dial_phase::connect);
    if (auto* network = xf::detail::simulated_network::current()) return network->dial(target, options);
    return (new connect_operation(target, options))->launch();
  } catch (const exception& refusal) {
    return failed<stream>(refusal.error());
  }
}

xfuture<stream> dial(std::string_view target, const dial_options& options) {
  try {
    if (target.starts_with("unix:") || target.starts_with('[')) return dial(address::parse(target), options);
    const detail::host_and_port parts = detail::split_host_and_port(target);
    if (const std::optional<address> ip = detail::parse_ip(parts.host)) return dial(ip->with_port(parts.port), options);
    return detail::dial_by_name(detail::checked_host_name(parts.host), parts.port, options);
  } catch (const exception& refusal) {
    return failed<stream>(refusal.error());
  }
}

canceller dial(std::string_view target, const dial_options& options, dial_callback done) {
  return detail::dial_with_callback([&] { return dial(target, options); }, std::move(done));
}

void detail::announce(const dial_options& options, dial_phase phase) noexcept {
  try {
    if (options.on_phase) options.on_phase(phase);
  } catch (...) {
    log(log_level::error, "a dial's on_phase threw", xf::detail::current_error().message());
  }
}

canceller detail::dial_with_callback(const unique_function<xfuture<stream>()>& begin, dial_callback done) {
  if (!done) throw exception(error_kind::argument, "dial", "the callback is empty");
  auto delivery = std::make_unique<callback_delivery>(std::move(done));
  xfuture<stream> dialling = begin();
  canceller stop = dialling.canceller();
  delivery.release()->follow(std::move(dialling));
  return stop;
}

}  // namespace xf::net
