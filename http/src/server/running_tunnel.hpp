#pragma once

#include <memory>

#include <xfuture/http/response.hpp>

namespace xf::http::detail {

class worker;

/// What is left of a response once its head has made a tunnel of the exchange.
struct agreed_tunnel {
  std::unique_ptr<tunnel_task> run;
  finish_hooks hooks;
};

/// Runs it over `stream`, which has no observer, as one more connection of `owner`. It may start in this call.
void run_tunnel(worker& owner, net::stream stream, agreed_tunnel agreed) noexcept;

}  // namespace xf::http::detail
