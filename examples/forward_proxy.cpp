// A forward proxy for this machine: it fetches absolute URLs, and opens tunnels for CONNECT.
#include <algorithm>
#include <cstdio>
#include <sstream>
#include <string>
#include <vector>

#include <xfuture/http.hpp>
#include <xfuture/net.hpp>

using xf::xfuture;
namespace http = xf::http;
namespace net = xf::net;
using namespace std::chrono_literals;

namespace {

constexpr const char* usage = R"(usage: forward_proxy [ADDRESS]

An HTTP proxy for clients on this machine, at HOST:PORT (default: 127.0.0.1:3128). Try: curl -x 127.0.0.1:3128 URL
)";

/// The fields that are meant for the far end, and not just for one connection.
http::headers end_to_end(http::headers fields) {
  std::string names = "connection keep-alive te transfer-encoding upgrade proxy-connection proxy-authorization";
  for (const std::string_view listed : fields.get_all("connection")) names.append(" ").append(listed);
  if (names.size() > 1000) throw http::error(400, "Connection names too many fields");
  std::ranges::replace(names, ',', ' ');
  std::istringstream words(names);
  for (std::string name; words >> name;) fields.erase(name);
  fields.add("Via", "1.1 forward_proxy");
  return fields;
}

xfuture<http::response> open_tunnel(std::string target) {
  if (target.starts_with("unix:")) co_return http::error(403, "Unix sockets are not offered");
  net::stream upstream = co_await net::dial(target, {.timeout = 10s});
  co_return http::response(200).with_tunnel([upstream](net::stream client) -> xfuture<void> {
    // A peer that resets is no fault of this program, and the relay has passed that on.
    co_await xf::settle(net::relay(client, upstream, {.idle_timeout = 10min}));
  });
}

xfuture<http::response> fetch(http::client client, http::request req) {
  if (req.target().starts_with('/')) co_return http::error(400, "this is a proxy: ask for an absolute URL");
  req.headers() = end_to_end(std::move(req.headers()));
  req.headers().erase("host");  // the URL decides
  http::response answer = co_await client(std::move(req));
  answer.headers() = end_to_end(std::move(answer.headers()));
  co_return answer;
}

xfuture<http::response> forward(http::client client, http::request req) {
  if (!net::address_range("127.0.0.0/8").contains(req.peer()) && !net::address_range("::1").contains(req.peer())) {
    co_return http::error(403, "only for clients on this machine");
  }
  auto attempt = req.method() == "CONNECT" ? open_tunnel(std::string(req.target())) : fetch(client, std::move(req));
  xf::result<http::response> answer = co_await xf::settle(std::move(attempt));
  if (answer.state() != xf::future_state::failed) co_return std::move(answer).value();
  co_return http::error(answer.error().is(xf::error_kind::timeout) ? 504 : 502, answer.error().message());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string address = argc > 1 ? argv[1] : "127.0.0.1:3128";
  if (address == "--help") return std::fputs(usage, stdout) < 0 ? 1 : 0;
  if (argc > 2 || address.starts_with('-')) {
    std::fputs("forward_proxy: it takes one ADDRESS at most: see --help\n", stderr);
    return 1;
  }
  // A raw client follows no redirect, decodes no body and adds no field.
  const http::client client({.proxy = "", .raw = true});
  return http::serve([client](http::request req) { return forward(client, std::move(req)); }, {.listen = address});
}
