// What the operations of every layer are called in a dump.
#include <xfuture/graph.hpp>
#include <xfuture/http.hpp>
#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>

#include "tests/core/helpers.hpp"

namespace xf::test {
namespace {

/// The last line of a dump of this thread's loop, on which no task waits for anything else.
std::string shown_as(const any_future& pending) {
  const auto waiting = spawn([pending] { return xf::wait(pending); });
  const std::string dump = dump_tasks(this_loop()).get();
  waiting.cancel();
  waiting.wait();
  const std::string below_the_task = dump.substr(dump.find('\n') + 1);
  return below_the_task.substr(2, below_the_task.size() - 3);
}

TEST_CASE("a dump names the operations of streams, listeners and TLS, with their addresses") {
  const loop own;
  const net::listener listener = net::listen("127.0.0.1:0");
  const std::string address = listener.local().text();
  const auto accepted = listener.accept();
  CHECK(shown_as(accepted) == "accept on " + address);

  const net::stream near = net::dial(address).get();
  CHECK(shown_as(near.receive()) == "receive from " + address);
  CHECK(shown_as(near.wait(net::stream_condition::readable)) == "bytes from " + address);
  CHECK(shown_as(near.send(std::string(std::size_t{32} << 20, 'x'))) == "send to " + address);
  near.abort();

  const auto handshake = tls::connect(net::dial(address).get());
  CHECK(shown_as(handshake) == "TLS handshake with " + address);
  handshake.cancel();
  handshake.wait();
}

TEST_CASE("a dump shows a handler that reads its request's body") {
  const loop own;
  const auto reading = make_promise<void>();
  http::router app;
  app.post("/", [&](http::request req) -> xfuture<http::response> {
    reading.promise.resolve();
    co_await req.body().read();
    co_return http::response(204);
  });
  const http::server server(app, {.listen = "127.0.0.1:0"});
  const net::stream client = net::dial(server.local()).get();
  client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n").get();
  reading.future.get();
  const std::string dump = dump_tasks(own).get();
  CAPTURE(dump);
  CHECK(dump.find(__FILE__) != std::string::npos);
  CHECK(dump.find(" ms\n  read a body\n") != std::string::npos);
}

}  // namespace
}  // namespace xf::test
