#include <xfuture/tls/stream.hpp>

#include "core/internal/loop_operation.hpp"
#include "tls/src/connect.hpp"
#include "tls/src/handshake.hpp"

namespace xf::tls {
namespace {

using detail::endpoint;

class handshake_operation final : public xf::detail::loop_operation<net::stream>, private detail::handshake {
 public:
  /// If the options are bad, the operation still runs, to close the stream.
  template <class MakeEndpoint>
  handshake_operation(std::string operation, const net::stream& plain, clock::duration timeout, MakeEndpoint make)
      : loop_operation(net::detail::core_of(plain).loop()),
        handshake(plain, std::move(operation)),
        peer_(plain.peer()) {
    try {
      timeout_ = detail::checked_timeout(timeout);
      endpoint_ = make();
    } catch (...) {
      refusal_ = xf::detail::current_error();
    }
  }

  std::string describe() const override { return "TLS handshake with " + peer_.text(); }

 private:
  void start() noexcept override {
    if (plain().in_use()) {
      return loop_operation::fail(named(error_kind::state, "the stream has a pending send, receive or handshake"));
    }
    if (refusal_) return give_up(refusal_->kind(), refusal_->message());
    begin(std::move(endpoint_), timeout_);
  }
  void withdraw() noexcept override {}
  void on_cancel() noexcept override { give_up(error_kind::cancelled, "it was cancelled"); }

  void on_secured(net::stream secure) noexcept override { resolve(std::move(secure)); }
  void on_failed(const error& why) noexcept override {
    if (why.kind() == error_kind::cancelled) return cancel();
    if (was_closed()) return close();
    loop_operation::fail(why);
  }

  const net::address peer_;
  std::unique_ptr<endpoint> endpoint_;
  std::optional<error> refusal_;
  clock::duration timeout_{};
};

}  // namespace

xfuture<net::stream> detail::connect_as(std::string operation, net::stream plain, const connect_options& options) {
  const auto make = [&] {
    return make_client_endpoint(options.context, options.server_name, plain.peer(), options.alpn);
  };
  return (new handshake_operation(std::move(operation), plain, options.timeout, make))
      ->launch(xf::detail::budget_rule::ignore);
}

xfuture<net::stream> accept(net::stream plain, const server_context& context, const accept_options& options) {
  const auto make = [&] { return detail::make_server_endpoint(context, options.alpn); };
  return (new handshake_operation({}, plain, options.timeout, make))->launch(xf::detail::budget_rule::ignore);
}

xfuture<net::stream> connect(net::stream plain, const connect_options& options) {
  return detail::connect_as({}, std::move(plain), options);
}

}  // namespace xf::tls
