#include <sys/socket.h>

#include <atomic>
#include <cerrno>

#include "tests/net/helpers.hpp"

namespace {
std::atomic<bool> system_is_full{false};
}

// Loopback never runs out of room, so the linker sends the library's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" decltype(::sendto) __real_sendto;
extern "C" ssize_t __wrap_sendto(int socket, const void* data, size_t size, int flags, const sockaddr* to,
                                 socklen_t length) {
  if (!system_is_full) return __real_sendto(socket, data, size, flags, to, length);
  errno = EAGAIN;
  return -1;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace xf::net::test {
namespace {

std::string contents(xfuture<packet> receive) { return value(std::move(receive)).data.text(); }

TEST_CASE("packets keep their bounds and name their sender") {
  const loop own;
  const std::string where = GENERATE("127.0.0.1:0", "[::1]:0");
  const udp_socket near = bind_udp(where);
  const udp_socket far = bind_udp(where);
  for (const std::size_t size : {0, 1, 1500, 65'507}) {
    const auto waiting = far.receive();
    value(near.send({pattern(size), far.local()}));
    const packet arrived = value(waiting);
    CHECK((arrived.data == pattern(size)));
    CHECK(arrived.peer == near.local());
  }
}

TEST_CASE("a packet that cannot be sent spoils no other") {
  const loop own;
  const udp_socket socket = bind_udp("127.0.0.1:0");
  const auto too_large = socket.send({pattern(65'508), socket.local()});
  CHECK(fault(too_large) == "range");
  CHECK(message_of(too_large) == "send to UDP " + socket.local().text() + ": the packet is too large for a datagram");
  CHECK(fault(socket.send({"x", address()})) == "argument");
  CHECK(fault(socket.send({"x", bind_udp("[::1]:0").local()})) == "unsupported");
  value(socket.send({"fine", socket.local()}));
  CHECK(contents(socket.receive()) == "fine");
}

TEST_CASE("packets are received in order, and a cancelled receive loses none") {
  const loop own;
  const udp_socket socket = bind_udp("127.0.0.1:0");
  const std::vector receives = {socket.receive(), socket.receive(), socket.receive()};
  CHECK(waits_for(receives[0]) == "receive on UDP " + socket.local().text());
  for (const char* each : {"one", "two"}) static_cast<void>(socket.send({each, socket.local()}));
  receives[0].cancel();
  CHECK(outcome(receives[0]) == cancelled);
  CHECK(contents(receives[1]) == "one");
  CHECK(contents(receives[2]) == "two");
}

TEST_CASE("packets wait in order for room, up to a limit, and a cancelled one is withdrawn") {
  const loop own;
  const udp_socket socket = bind_udp("127.0.0.1:0", {.max_unsent = 1000});
  system_is_full = true;
  std::vector<xfuture<void>> sends;
  for (const char* each : {"a", "b", "c", "d"}) sends.push_back(socket.send({each, socket.local()}));
  CHECK(fault(sends[3]) == "again");
  sends[0].cancel();
  CHECK(outcome(sends[0]) == cancelled);
  sends.push_back(socket.send({"e", socket.local()}));
  CHECK(stays_pending(sends[1]));
  system_is_full = false;
  for (const char* each : {"b", "c", "e"}) CHECK(contents(socket.receive()) == each);
}

TEST_CASE("waiting packets may fill their limit exactly, and each counts 256 bytes extra") {
  const loop own;
  const udp_socket socket = bind_udp("127.0.0.1:0", {.max_unsent = 1000});
  system_is_full = true;
  const auto first = socket.send({"", socket.local()});
  CHECK(fault(socket.send({pattern(489), socket.local()})) == "again");
  const auto second = socket.send({pattern(488), socket.local()});
  CHECK(stays_pending(second));
  system_is_full = false;
  for (const auto& each : {first, second}) CHECK(fault(each) == "none");
}

TEST_CASE("a close comes after the packets that wait for room, unless they find none in time") {
  const loop own;
  const udp_socket near = bind_udp("127.0.0.1:0");
  const udp_socket far = bind_udp("127.0.0.1:0");
  const auto receive = near.receive();
  system_is_full = true;
  const auto before = near.send({"before", far.local()});
  const auto closing = near.close();
  const auto after = near.send({"after", far.local()});
  const bool room_comes = GENERATE(true, false);
  system_is_full = !room_comes;
  CHECK(receive.state() == closed);
  CHECK(after.state() == closed);
  value(closing);
  system_is_full = false;
  REQUIRE(before.state() == (room_comes ? succeeded : closed));
  if (room_comes) CHECK(contents(far.receive()) == "before");
  bind_udp(near.local());
}

TEST_CASE("the system drops the packets that a socket's receive buffer has no room for") {
  const loop own;
  const auto kept_by = [](std::size_t receive_buffer) {
    const udp_socket socket = bind_udp("127.0.0.1:0", {.receive_buffer = receive_buffer});
    for (int count = 0; count < 40; ++count) value(socket.send({pattern(1000), socket.local()}));
    int kept = 0;
    // The first empty packet that finds room comes after all that were kept.
    for (; !contents(socket.receive()).empty(); ++kept) value(socket.send({"", socket.local()}));
    return kept;
  };
  CHECK(kept_by(200'000) == 40);
  CHECK(kept_by(4000) < 10);
}

TEST_CASE("another thread uses a UDP socket with blocking calls") {
  runtime workers(1);
  const udp_socket socket = workers.spawn([] { return bind_udp("127.0.0.1:0"); }).get();
  for (int round = 0; round < 200; ++round) {
    const auto racing = socket.receive();
    socket.send({std::to_string(round), socket.local()}).get();
    racing.cancel();
    CHECK(contents(outcome(racing) == succeeded ? racing : socket.receive()) == std::to_string(round));
  }
}

TEST_CASE("closing a UDP socket, dropping it or stopping its loop frees the port") {
  CHECK(thrown_kind([] { bind_udp("127.0.0.1:0"); }) == "state");
  CHECK(thrown_kind([] { udp_socket().local(); }) == "state");
  loop own;
  CHECK(thrown_kind([] { bind_udp("unix:@a"); }) == "argument");
  udp_socket socket = bind_udp("127.0.0.1:0");
  const address where = socket.local();
  CHECK(thrown_kind([&] { bind_udp(where); }) == "io");
  const auto waiting = socket.receive();
  CHECK(stays_pending(waiting));
  value(socket.close());
  CHECK(waiting.state() == closed);
  CHECK(outcome(socket.send({"x", where})) == closed);

  bind_udp(where);
  socket = bind_udp(where, {.reuse_port = true});
  const auto outlived = bind_udp(where, {.reuse_port = true}).receive();
  own.stop();
  CHECK(outlived.state() == closed);
  CHECK(socket.receive().state() == closed);
}

}  // namespace
}  // namespace xf::net::test
