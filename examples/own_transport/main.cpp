// An HTTP server on a transport of its own, which counts the bytes on the wire.
//
//   own_transport [HOST:PORT]
//   curl http://127.0.0.1:8080/
#include <csignal>
#include <iostream>
#include <string>

#include <xfuture/http.hpp>

#include "metered.hpp"

namespace {

using namespace xf;

xfuture<void> serve(std::string address) {
  signal_set signals({SIGINT, SIGTERM});
  const auto totals = std::make_shared<own_transport::traffic>();

  http::router app;
  app.get("/", [totals](const http::request& request) {
    return http::text(request.peer().host() + ": " + std::to_string(totals->received) + " bytes in, " +
                      std::to_string(totals->sent) + " bytes out\n");
  });

  const http::server server(app, {.listeners = {{.listener = own_transport::meter(net::listen(address), totals)}}});
  std::cout << "listening on " << server.urls().front() << '\n' << std::flush;
  co_await signals.next();
  co_await server.shutdown();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string address = argc > 1 ? argv[1] : "127.0.0.1:8080";
  if (address == "--help") {
    std::cout << "usage: own_transport [HOST:PORT]\n";
    return 0;
  }
  try {
    run([&] { return serve(address); });
  } catch (const std::exception& failure) {
    std::cerr << "own_transport: " << failure.what() << '\n';
    return 1;
  }
}
