// Closing a TCP stream whose last bytes the system still holds.
#include <sys/socket.h>

#include <array>
#include <string>

#include <xfuture/net.hpp>

#include "core/internal/descriptor.hpp"
#include "net/internal/native_address.hpp"
#include "tests/core/helpers.hpp"

namespace xf::net::test {
namespace {

using namespace xf::test;

constexpr std::size_t tail_size = 30'000;

/// A stream that has handed `tail_size` bytes to the system, and a peer with room for only a few of them.
struct held_tail {
  explicit held_tail(const stream_options& options = {}) {
    const listener server = listen("127.0.0.1:0", {.stream = options});
    const int room = 2048;
    ::setsockopt(peer.get(), SOL_SOCKET, SO_RCVBUF, &room, sizeof(room));
    detail::native_address native(server.local());
    REQUIRE(::connect(peer.get(), native.data(), native.size()) == 0);
    near = server.accept().get();
    near.send(std::string(tail_size, 'x')).get();
    REQUIRE(near.wait(stream_condition::drained).wait_for(30s) == wait_status::ok);
  }

  /// How many bytes come before the end. It runs the loop meanwhile.
  std::size_t read_to_end(bool talks) const {
    std::array<char, 4096> piece{};
    for (std::size_t total = 0;; sleep(1ms).get()) {
      if (talks) ::send(peer.get(), "more", 4, MSG_NOSIGNAL | MSG_DONTWAIT);
      const ssize_t count = ::recv(peer.get(), piece.data(), piece.size(), MSG_DONTWAIT);
      if (count == 0 || (count < 0 && errno != EAGAIN)) return total;
      if (count > 0) total += static_cast<std::size_t>(count);
    }
  }

  loop own;
  xf::detail::descriptor peer{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  stream near;
};

TEST_CASE("a close loses nothing to a peer that sends while it reads the last bytes") {
  const held_tail pair({.close_timeout = 1h});
  const xfuture<void> closing = pair.near.close();
  CHECK(closing.wait_for(50ms) == wait_status::timeout);
  CHECK(pair.read_to_end(true) == tail_size);
  REQUIRE(closing.wait_for(30s) == wait_status::ok);
  CHECK(closing.state() == future_state::resolved);
}

TEST_CASE("a close that stops waiting leaves the last bytes to the system") {
  const bool aborts = GENERATE(false, true);
  const held_tail pair({.close_timeout = aborts ? clock::duration(1h) : 200ms});
  const xfuture<void> closing = pair.near.close();
  if (aborts) {
    sleep(200ms).get();
    pair.near.abort();
  }
  REQUIRE(closing.wait_for(30s) == wait_status::ok);
  CHECK(closing.state() == future_state::resolved);
  CHECK(pair.read_to_end(false) == tail_size);
}

TEST_CASE("a close does not wait for a peer that has finished sending, or has gone") {
  held_tail pair({.close_timeout = 1h});
  const xfuture<void> closing = pair.near.close();
  CHECK(closing.wait_for(50ms) == wait_status::timeout);
  const bool leaves = GENERATE(false, true);
  if (leaves) {
    pair.peer = {};
  } else {
    ::shutdown(pair.peer.get(), SHUT_WR);
  }
  REQUIRE(closing.wait_for(30s) == wait_status::ok);
  if (!leaves) CHECK(pair.read_to_end(false) == tail_size);
}

}  // namespace
}  // namespace xf::net::test
