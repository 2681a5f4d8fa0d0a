#include <xfuture/tls/listener.hpp>

#include <xfuture/core/log.hpp>

#include "net/internal/listener_core.hpp"
#include "tls/src/handshake.hpp"

namespace xf::tls {
namespace {

using net::detail::listener_core;

constexpr clock::duration time_between_reports = std::chrono::seconds(1);
constexpr clock::duration back_off_time = std::chrono::milliseconds(50);

/// Takes connections from a plain listener while it has places for them, whether or not anyone is accepting.
class secure_listener final : public listener_core,
                              private net::detail::listener_waiter,
                              private xf::detail::coarse_timer {
 public:
  secure_listener(listener_core& plain, const server_context& context, const listen_options& options) noexcept
      : listener_core(plain.loop(), plain.local()),
        coarse_timer([](coarse_timer& self) noexcept { static_cast<secure_listener&>(self).admit(); }),
        plain_(&plain),
        context_(context),
        timeout_(options.handshake_timeout),
        free_slots_(options.max_handshakes) {}

  bool is_secure() const noexcept override { return true; }

  void admit() noexcept {
    if (!closed() && free_slots_ != 0 && !listener_waiter::linked()) plain_->add(*this);
  }

 private:
  /// A connection, from the start of its handshake until it is accepted.
  struct pending_connection final : detail::handshake, xf::detail::list_node<pending_connection>, xf::detail::pooled {
    pending_connection(secure_listener& owner, net::stream plain) : handshake(std::move(plain), {}), listener(owner) {
      begin(detail::make_server_endpoint(listener.context_, {}), listener.timeout_);
    }

    void on_secured(net::stream made) noexcept override {
      secure = std::move(made);
      unlink();
      listener.finished_.push_back(*this);
      listener.serve_waiters();
    }
    void on_failed(const error& why) noexcept override {
      listener.report(why);
      listener.remove(*this);
    }

    secure_listener& listener;
    net::stream secure;
  };

  void serve(net::stream& next) noexcept override {
    if (!next.valid()) return listener_waiter::unlink();
    try {
      under_way_.push_back(*new pending_connection(*this, std::move(next)));
    } catch (...) {
      return give_up(xf::detail::current_error());
    }
    if (--free_slots_ == 0) listener_waiter::unlink();
  }

  void give_up(const error& why) noexcept override {
    listener_waiter::unlink();
    loop().arm(*this, back_off_time);
    report(why);
  }

  net::stream take_next() override {
    pending_connection* const first = finished_.front();
    if (first == nullptr) return {};
    net::stream taken = std::move(first->secure);
    remove(*first);
    return taken;
  }

  void remove(pending_connection& leaving) noexcept {
    leaving.unlink();
    delete &leaving;
    ++free_slots_;
    admit();
  }

  void stop_listening() noexcept override {
    listener_waiter::unlink();
    disarm();
    plain_->close();
    under_way_.splice(finished_);
    while (pending_connection* const each = under_way_.front()) remove(*each);
    stopped_listening();
  }

  // Health checks connect and leave, which is not worth a line.
  void report(const error& why) noexcept {
    if (why.kind() == error_kind::closed || why.kind() == error_kind::io || loop().now() < quiet_until_) return;
    quiet_until_ = loop().now() + time_between_reports;
    log_info(why.message());
  }

  xf::detail::counted<listener_core> plain_;
  const server_context context_;
  const clock::duration timeout_;
  std::size_t free_slots_;
  xf::detail::list<pending_connection> under_way_;
  xf::detail::list<pending_connection> finished_;
  clock::time_point quiet_until_;
};

}  // namespace

net::listener listen(const net::address& where, const server_context& context, const listen_options& options) {
  detail::checked_timeout(options.handshake_timeout);
  if (options.max_handshakes == 0) throw exception(error_kind::argument, "TLS options", "max_handshakes is zero");
  const net::listener plain =
      net::listen(where, {.backlog = options.backlog, .reuse_port = options.reuse_port, .stream = options.stream});
  auto* const core = new secure_listener(*xf::detail::access::core_of(plain), context, options);
  net::listener opened = net::detail::adopt_listener(core);
  core->admit();
  return opened;
}

net::listener listen(std::string_view where, const server_context& context, const listen_options& options) {
  return listen(net::address::parse(where), context, options);
}

}  // namespace xf::tls
