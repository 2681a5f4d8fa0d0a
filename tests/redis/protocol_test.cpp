// Replies that are cut anywhere, and those that no Redis would send.
#include <xfuture/net.hpp>

#include "tests/redis/server.hpp"

namespace xf::redis::test {
namespace {

struct scripted_peer {
  /// What a call makes of those bytes, which come in pieces of that size.
  xfuture<reply> answer_with(std::string_view wire, std::size_t piece = SIZE_MAX) {
    const xfuture<reply> asked = client("redis://192.0.2.1", {.max_reply = 2'000'000}).call("GET", "a");
    far = redis.accept().get();
    far.receive().get();
    for (; !wire.empty() && !asked.done(); wire.remove_prefix(std::min(piece, wire.size()))) {
      static_cast<void>(far.send(wire.substr(0, piece)).result());
      own.advance(1ms);
    }
    return asked;
  }

  test_loop own;
  const net::test_network network;
  const net::listener redis = net::listen("192.0.2.1:6379");
  net::stream far;
};

TEST_CASE_METHOD(scripted_peer, "a reply is the same however it is cut") {
  using parts = std::tuple<std::string, int, std::optional<int>, strings, std::optional<strings>, std::string>;
  const std::string wire = "*6\r\n+OK\r\n:-12\r\n$-1\r\n*2\r\n$0\r\n\r\n$4\r\n\r\n\r\n\r\n*-1\r\n$1\r\n*\r\n";
  for (std::size_t piece = 1; piece <= wire.size(); ++piece) {
    CHECK(answer_with(wire, piece).get().as<parts>() == parts{"OK", -12, {}, {"", "\r\n\r\n"}, {}, "*"});
  }
}

TEST_CASE_METHOD(scripted_peer, "what is not Redis's protocol ends the connection") {
  for (const char* wire : {"HTTP/1.1 400 Bad Request\r\n", "\r\n", "+OK\n", ":1x\r\n", ":\r\n", "$-2\r\n", "*-0\r\n",
                           "$1\r\nab\r\n", "%1\r\n", ":9223372036854775808\r\n", "*9223372036854775807\r\n"}) {
    CAPTURE(wire);
    CHECK(error_kind_of(answer_with(wire)) == "protocol");
  }
  CHECK(answer_with('+' + std::string(65'533, 'x') + "\r\n").get().kind() == reply_kind::text);
  CHECK_THAT(failure_of(answer_with('+' + std::string(65'535, 'x'))), Contains("longer than 64 KiB"));
}

TEST_CASE_METHOD(scripted_peer, "a length is refused as it is announced, and depth takes no stack") {
  for (const char* wire : {"*2147483647\r\n", "$2000000\r\n", "*2\r\n*400000\r\n*400000\r\n"}) {
    const xfuture<reply> asked = answer_with(wire);
    REQUIRE(asked.done());
    CHECK(error_kind_of(asked) == "range");
  }
  std::string deep;
  for (int level = 0; level < 100'000; ++level) deep += "*1\r\n";
  CHECK(answer_with(deep + ":1\r\n").get().as<std::vector<reply>>().at(0).kind() == reply_kind::list);
}

TEST_CASE_METHOD(scripted_peer, "a reply that is cut short is no value, and one to no command goes to no call") {
  const xfuture<reply> cut = answer_with("$5\r\nab");
  far.close().get();
  CHECK(error_kind_of(cut) == "closed");

  const client cache("redis://192.0.2.1");
  const xfuture<int> first = cache.call<int>("GET", "a");
  far = redis.accept().get();
  far.send(":1\r\n:2\r\n").get();
  CHECK(first.get() == 1);
  const xfuture<int> second = cache.call<int>("GET", "b");
  far = redis.accept().get();
  far.send(":3\r\n").get();
  CHECK(second.get() == 3);
}

}  // namespace
}  // namespace xf::redis::test
