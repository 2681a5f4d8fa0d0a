// Listening on 0.0.0.0 and [::]. Every connection is made over loopback.
#include <netinet/in.h>
#include <sys/socket.h>

#include <xfuture/net.hpp>

#include "core/internal/descriptor.hpp"
#include "tests/core/helpers.hpp"

namespace xf::net {
namespace {

using namespace xf::test;

std::string at_port_of(const listener& other, const std::string& host) {
  return host + ':' + std::to_string(other.local().port());
}

bool reaches(const listener& door, const std::string& host) {
  const stream client = dial(at_port_of(door, host)).get();
  return timeout(door.accept(), 30s).get().peer() == client.local();
}

bool has_ipv6() {
  try {
    return listen("[::1]:0").valid();
  } catch (const exception&) {
    WARN("skipped: this machine has no IPv6");
    return false;
  }
}

}  // namespace

TEST_CASE("0.0.0.0 and [::] share a port in either order, and each gets its own family") {
  const loop own;
  if (!has_ipv6()) return;
  const bool ipv4_first = GENERATE(false, true);
  // A port that [::] can have is free in both families.
  const std::string port = std::to_string(listen("[::]:0").local().port());
  const listener first = listen((ipv4_first ? "0.0.0.0:" : "[::]:") + port);
  const listener second = listen((ipv4_first ? "[::]:" : "0.0.0.0:") + port);
  for (int round = 0; round < 16; ++round) {
    CHECK(reaches(ipv4_first ? first : second, "127.0.0.1"));
    CHECK(reaches(ipv4_first ? second : first, "[::1]"));
  }
  for (const char* host : {"0.0.0.0", "[::]", "127.0.0.1", "[::1]"}) {
    CHECK(thrown_kind([&] { listen(at_port_of(first, host)); }) == "io");
  }
}

TEST_CASE("[::] alone takes IPv4 too, also on a port that 0.0.0.0 has left") {
  const loop own;
  if (!has_ipv6()) return;
  const std::string port = std::to_string(listen("[::]:0").local().port());
  listen("0.0.0.0:" + port).close().get();
  const listener door = listen("[::]:" + port);
  CHECK(reaches(door, "127.0.0.1"));
  CHECK(reaches(door, "[::1]"));
}

TEST_CASE("[::] is refused if someone else has the port for IPv4") {
  const loop own;
  if (!has_ipv6()) return;
  const xf::detail::descriptor foreign(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  REQUIRE(::listen(foreign.get(), 1) == 0);
  sockaddr_in local{};
  socklen_t size = sizeof local;
  REQUIRE(::getsockname(foreign.get(), reinterpret_cast<sockaddr*>(&local), &size) == 0);
  CHECK(thrown_kind([&] { listen("[::]:" + std::to_string(ntohs(local.sin_port))); }) == "io");
}

}  // namespace xf::net
