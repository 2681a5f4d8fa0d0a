// Streams that are made from Asio's. kinds.cpp also runs the conformance suite on its TCP socket.
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/read.hpp>
#include <asio/ssl.hpp>
#include <asio/strand.hpp>

#include <xfuture/net/asio.hpp>
#include <xfuture/tls.hpp>

#include "tests/transport/fixtures.hpp"

namespace xf::net::test {
namespace {

xfuture<void> echo_back(stream peer) {
  while (auto data = co_await peer.receive()) co_await peer.send(std::move(*data));
  co_await peer.close();
}

TEST_CASE("a stream from Asio's socket has its addresses, and names them in errors") {
  running_context elsewhere;
  const loop own;
  auto [near, far] = connected_sockets(elsewhere.context);
  const std::string peer = "127.0.0.1:" + std::to_string(far.local_endpoint().port());
  const stream made = make_stream(std::move(near));
  CHECK(made.peer().text() == peer);
  CHECK(made.local().port() == far.remote_endpoint().port());
  far.set_option(asio::socket_base::linger(true, 0));
  far.close();
  CHECK(message_of(made.receive()) == "receive from " + peer + ": Connection reset by peer");
  CHECK(thrown_kind([&] { make_stream(asio::ip::tcp::socket(elsewhere.context)); }) == "argument");
}

TEST_CASE("streams from Asio's run on a loop that lives on their context, and then let it return") {
  asio::io_context context;
  const loop own(context);
  const std::size_t before = open_descriptors();
  asio::local::stream_protocol::socket first(context);
  asio::local::stream_protocol::socket second(asio::make_strand(context));
  asio::local::connect_pair(first, second);
  const auto echoing = echo_back(make_stream(std::move(second)));
  const stream near = make_stream(std::move(first));
  const std::array steps = {near.send(pattern(2 * mebibyte)), near.shutdown_write()};
  const auto arrival = receive_all(near).finally([&] { return near.close(); });
  context.run();
  CHECK((bytes(arrival.get().data) == pattern(2 * mebibyte)));
  CHECK(echoing.state() == succeeded);
  CHECK(open_descriptors() == before);
}

TEST_CASE("a hosted loop that stops closes a stream from Asio's without running the context") {
  asio::io_context context;
  loop own(context);
  auto [near, far] = connected_sockets(context);
  const stream made = make_stream(std::move(near));
  const auto receive = made.receive();
  context.poll();
  made.send("last").get();
  own.stop();
  CHECK(receive.state() == closed);
  std::string arrived;
  std::error_code ending;
  asio::read(far, asio::dynamic_buffer(arrived), ending);
  CHECK(arrived == "last");
  CHECK(ending == asio::error::eof);
}

xfuture<void> say_bye_when_cancelled(stream peer) {
  co_await settle(peer.receive());
  co_await shield(peer.send("bye"));
}

TEST_CASE("a task that a hosted loop's stop cancels can still send on a stream from Asio's") {
  asio::io_context context;
  loop own(context);
  auto [near, far] = connected_sockets(context);
  const auto talking = say_bye_when_cancelled(make_stream(std::move(near)));
  context.poll();
  own.stop();
  std::string arrived;
  std::error_code ending;
  asio::read(far, asio::dynamic_buffer(arrived), ending);
  CHECK(arrived == "bye");
}

TEST_CASE("a stream from Asio's descriptor carries bytes, and ends when it closes") {
  running_context elsewhere;
  const loop own;
  asio::local::stream_protocol::socket first(elsewhere.context);
  asio::local::stream_protocol::socket second(elsewhere.context);
  asio::local::connect_pair(first, second);
  const stream near = make_stream(asio::posix::stream_descriptor(elsewhere.context, first.release()));
  const stream far = make_stream(std::move(second));
  CHECK(near.peer() == address());
  value(near.send("through"));
  value(near.close());
  check_receives(far, "through");
}

TEST_CASE("a stream from Asio's TLS talks to the library's, and closes with close_notify") {
  running_context elsewhere;
  asio::ssl::context security(asio::ssl::context::tls_client);
  const loop own;
  const net::listener door = tls::listen("127.0.0.1:0", tls::server_context::self_signed());
  asio::ssl::stream<asio::ip::tcp::socket> client(elsewhere.context, security);
  client.lowest_layer().connect(loopback(door.local().port()));
  value(client.async_handshake(asio::ssl::stream_base::client, use_xfuture));
  const auto echoing = echo_back(value(door.accept()));

  const stream near = make_stream(std::move(client));
  CHECK(near.peer() == door.local());
  const auto send = near.send(pattern(mebibyte));
  CHECK((value(near.receive_exactly(mebibyte)) == pattern(mebibyte)));
  value(near.close());
  CHECK(fault(echoing) == "none");
}

TEST_CASE("closing a stream from Asio's socket delivers what it has sent, although the peer still sends") {
  running_context elsewhere;
  const loop own;
  const net::listener door = listen("127.0.0.1:0", {.stream = {.read_buffer = kibibyte}});
  asio::ip::tcp::socket socket(elsewhere.context);
  socket.connect(loopback(door.local().port()));
  const stream near = make_stream(std::move(socket));
  const stream far = value(door.accept());

  // The peer has paused, so most of this stays with the sender's system.
  value(near.send(pattern(mebibyte)));
  value(near.wait(stream_condition::drained));
  const auto gone = near.close();
  value(sleep(20ms));
  value(far.send("still talking"));
  value(sleep(20ms));
  check_receives(far, pattern(mebibyte).text());
  value(gone);
}

}  // namespace
}  // namespace xf::net::test
