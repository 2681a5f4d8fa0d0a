// What a server's sockets cost in memory, over real connections.
#include <xfuture/http/server.hpp>

#include "tests/net/raw_socket.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/testbed/routes.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

using net::test::descriptor;

// Runs this thread's loop until what the socket has received ends with `ending`.
void await_ending(const descriptor& client, std::string_view ending) {
  std::array<char, 1024> piece{};
  for (std::string seen; !seen.ends_with(ending);) {
    sleep(10us).get();
    const ssize_t count = ::recv(client.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) continue;
    REQUIRE(count > 0);
    seen.append(piece.data(), static_cast<std::size_t>(count));
  }
}

TEST_CASE("an idle socket holds no buffer and no compressor, and its size does not creep up") {
  constexpr std::size_t first_sockets = 20;  // they pay for what is set up once
  constexpr std::size_t measured_sockets = 300;
  const loop own;
  const http::server server(testbed::routes(), {.listen = "127.0.0.1:0"});
  const std::string talk = opening_request("/ws", "Sec-WebSocket-Extensions: permessage-deflate\r\n") +
                           frame(role::client, text_frame | deflated, deflate_text(std::string(3000, 'a'))) +
                           frame(role::client, text_frame, "done");
  std::vector<descriptor> clients;
  clients.reserve(first_sockets + measured_sockets);
  const auto heap_with_more = [&](std::size_t count) {
    for (; count != 0; --count) {
      clients.push_back(net::test::raw_socket(server.local(), ::connect));
      net::test::raw_send(clients.back(), talk);
      await_ending(clients.back(), "done");
    }
    sleep(1ms).get();
    return heap_in_use();
  };
  const std::size_t before = heap_with_more(first_sockets);
  const std::size_t each = (heap_with_more(measured_sockets) - before) / measured_sockets;
  CHECK(each > sizeof(detail::socket_core));
#ifdef __clang__
  constexpr unsigned on_uring = 1648;
#else
  constexpr unsigned on_uring = 1664;  // 1,651 with g++ 14
#endif
  // A sanitizer rounds sizes up, and lengthens coroutine frames.
  CHECK(each <= (own.driver() == driver::uring ? on_uring : 2176U) + (sanitized ? 1024U : 0U));
}

TEST_CASE("in the steady state an echo allocates nothing") {
  const std::string text(GENERATE(20U, 16'384U), 'a');
  const bytes sent = frame(role::client, text_frame, text);
  const bytes expected = frame(role::server, text_frame, text);
  const loop own;
  const http::server server(testbed::routes(), {.listen = "127.0.0.1:0"});
  const net::stream client = net::dial(server.local()).get();
  client.send(opening_request("/ws")).get();
  client.receive_until("\r\n\r\n").get();

  const allocation_counter counter;
  std::size_t made = 0;
  int echoed = 0;
  for (int pass = 0; pass < 2; ++pass) {
    const std::size_t before = counter.made();
    for (int round = 0; round < 200; ++round) {
      client.send(sent).get();
      echoed += client.receive_exactly(expected.size()).get() == expected ? 1 : 0;
    }
    made = counter.made() - before;
  }
  CHECK(echoed == 400);
  // AddressSanitizer switches the pool off.
  if (!sanitized) CHECK(made == 0);
}

}  // namespace
}  // namespace xf::websocket::test
