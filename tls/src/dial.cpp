#include <xfuture/tls/dial.hpp>

#include <algorithm>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/net/dial.hpp>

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
  const net::dial_options first_stage{.timeout = options.timeout, .stream = options.stream};
  net::stream plain = co_await net::dial(target, first_stage);
  const connect_options second_stage{
      .timeout = std::max(deadline - clock::now(), clock::duration(1)),
      .context = options.context,
      .server_name = options.server_name.empty() ? host_of(target) : std::move(options.server_name),
      .alpn = std::move(options.alpn)};
  co_return co_await detail::connect_as("dial " + target, std::move(plain), second_stage);
}

}  // namespace

xfuture<net::stream> dial(std::string_view target, const dial_options& options) {
  return dial_and_connect(std::string(target), options);
}

xfuture<net::stream> dial(const net::address& target, const dial_options& options) {
  return dial_and_connect(target.text(), options);
}

}  // namespace xf::tls
