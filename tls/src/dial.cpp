#include <xfuture/tls/dial.hpp>

#include <algorithm>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/net/dial.hpp>

#include "net/internal/dialling.hpp"
#include "tls/src/connect.hpp"

namespace xf::tls {
namespace {

/// Without the port, the brackets and the zone. Empty for a Unix socket.
std::string host_of(std::string_view target) {
  if (target.starts_with("unix:")) return {};
  if (target.starts_with('[')) return std::string(target.substr(1, target.find_first_of("%]") - 1));
  return std::string(target.substr(0, target.rfind(':')));
}

xfuture<net::stream> dial_and_connect(std::string target, dial_options options) {
  const clock::time_point deadline = clock::after(options.timeout);
  const net::dial_options first_stage{.timeout = options.timeout,
                                      .stream = options.stream,
                                      .resolver = options.resolver,
                                      .attempt_delay = options.attempt_delay,
                                      .on_phase = options.on_phase};
  net::stream plain = co_await net::dial(target, first_stage);
  net::detail::report_phase(first_stage, net::dial_phase::tls);
  const connect_options second_stage{
      .timeout = std::max(deadline - clock::now(), clock::duration(1)),
      .context = options.context,
      .server_name = options.server_name.empty() ? host_of(target) : std::move(options.server_name),
      .alpn = std::move(options.alpn)};
  co_return co_await detail::connect_as("dial " + target + ": TLS", std::move(plain), second_stage);
}

}  // namespace

xfuture<net::stream> dial(std::string_view target, const dial_options& options) {
  return dial_and_connect(std::string(target), options);
}

xfuture<net::stream> dial(const net::address& target, const dial_options& options) {
  return dial_and_connect(target.text(), options);
}

canceller dial(std::string_view target, const dial_options& options, net::dial_callback done) {
  return net::detail::dial_with_callback([&] { return dial(target, options); }, std::move(done));
}

}  // namespace xf::tls
