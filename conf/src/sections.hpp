#pragma once

#include <xfuture/http/router.hpp>
#include <xfuture/http/server.hpp>

#include "conf/src/setting.hpp"

// Each of these reads one part of the file, and refuses whatever is wrong in it.
namespace xf::conf::detail {

/// The path of a Unix socket is taken from the configuration's folder.
net::address read_address(const setting& address);
/// Leaves `into` alone if `timeouts` lacks the key, and refuses zero.
void read_timeout(const setting& timeouts, std::string_view key, clock::duration& into);

std::vector<http::endpoint> read_listeners(const setting& list);
void read_limits(const setting& limits, http::server_options& into);
void read_timeouts(const setting& timeouts, http::server_options& into);

http::router read_routes(const setting& list);
http::handler read_proxy(const setting& proxy);
http::handler read_respond(const setting& respond);
http::handler read_files(const setting& files);
http::handler read_websocket(const setting& websocket);

}  // namespace xf::conf::detail
