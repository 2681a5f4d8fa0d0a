// The kinds of stream that this program holds to the conformance suite.
#include <xfuture/net/asio.hpp>
#include <xfuture/tls.hpp>

#include "examples/own_transport/metered.hpp"
#include "tests/transport/fixtures.hpp"

namespace xf::net::test {
namespace {

xfuture<stream_pair> least_over_memory(const stream_options& options) {
  auto [near, far] = make_pipe();
  return resolved(stream_pair{wrapped(std::move(near), options), wrapped(std::move(far), options)});
}

xfuture<stream_pair> metered_over_unix(stream_options options) {
  const auto meter = [&](stream below) {
    return make_stream(
        std::make_unique<own_transport::metered>(std::move(below), std::make_shared<own_transport::traffic>()),
        options);
  };
  stream_pair plain = co_await connect_through(new_abstract_address(), {});
  stream older = meter(std::move(plain.first));
  co_return stream_pair(std::move(older), meter(std::move(plain.second)));
}

xfuture<stream_pair> tls_over_least(stream_options options) {
  static const tls::server_context server = tls::server_context::self_signed();
  static const tls::connect_options client{.context = tls::client_context({.ca_pem = server.certificate_pem()}),
                                           .server_name = "localhost"};
  stream_pair plain = co_await least_over_memory(options);
  xfuture<stream> accepting = tls::accept(std::move(plain.second), server);
  stream near = co_await tls::connect(std::move(plain.first), client);
  stream far = co_await std::move(accepting);
  co_return stream_pair(std::move(near), std::move(far));
}

}  // namespace

std::vector<transport_kind> transports() {
  static running_context elsewhere;
  const auto on_asio = [](const stream_options& options) {
    auto [near, far] = connected_sockets(elsewhere.context);
    return resolved(stream_pair{make_stream(std::move(near), options), make_stream(std::move(far), options)});
  };
  return {
      {.name = "least over memory", .connect = least_over_memory, .in_memory = true, .sees_reset_while_idle = false},
      {.name = "the example over unix",
       .connect = metered_over_unix,
       .shows_abort = false,
       .sees_reset_while_idle = false},
      {.name = "tls over least", .connect = tls_over_least, .in_memory = true, .sees_reset_while_idle = false},
      {.name = "asio on another thread", .connect = on_asio, .sees_reset_while_idle = false},
  };
}

}  // namespace xf::net::test
