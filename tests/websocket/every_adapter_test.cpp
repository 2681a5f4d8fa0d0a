// Every adapter ends its pending futures through the bridge. It is here because this is the highest layer of them.
#include <csignal>
#include <latch>

#include <xfuture/http/client.hpp>
#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>

#include "core/internal/wait_link.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

// Follows the tasks and combinators above the operations that a future waits for.
bool rests_on_bridges(xf::detail::state_base& waiting) {
  const xf::detail::wait_link link = waiting.inspect();
  if (link.sources.empty()) return link.has_operation;
  return std::ranges::all_of(link.sources, [](const xf::detail::cancel_ref& each) {
    return rests_on_bridges(xf::detail::pinned_state(each));
  });
}

bool rests_on_bridges(const any_future& pending) { return rests_on_bridges(*xf::detail::access::state_of(pending)); }

using named_futures = std::vector<std::pair<std::string, any_future>>;

void check_and_cancel(const named_futures& pending) {
  for (const auto& [name, future] : pending) {
    INFO(name);
    CHECK_FALSE(future.done());
    CHECK(rests_on_bridges(future));
  }
  for (const auto& each : pending) each.second.cancel();
}

TEST_CASE("a future that a bare promise ends is told from one that a bridge ends") {
  const loop own;
  const auto bare = make_promise<void>();
  const auto both = all(sleep(1h), shield(bare.future));
  CHECK_FALSE(rests_on_bridges(bare.future));
  CHECK_FALSE(rests_on_bridges(both));
  both.cancel();
}

TEST_CASE("the waits of the core end through the bridge") {
  const loop own;
  const channel<int> empty(0);
  const channel<int> full(0);
  const mutex locked;
  const permit held = locked.try_lock();
  const event flag;
  check_and_cancel({{"sleep", sleep(1h)},
                    {"yield", yield()},
                    {"signal", signal(SIGUSR1)},
                    {"channel receive", empty.receive()},
                    {"channel send", full.send(1)},
                    {"lock", locked.lock()},
                    {"event", flag.wait()}});
}

TEST_CASE("work on pools and files ends through the bridge") {
  const loop own;
  const file opened = file::open("/dev/zero").get();
  std::latch checked(1);
  const auto hold_thread = [&] { checked.wait(); };
  const thread_pool pool({.threads = 1});
  named_futures pending = {{"running work", pool.submit(hold_thread)}, {"queued work", pool.submit(hold_thread)}};
  for (int thread = 0; thread < 32; ++thread) pending.emplace_back("blocking", blocking(hold_thread));
  pending.emplace_back("read a file", opened.read_at(0, 1));
  pending.emplace_back("close a file", opened.close());
  pending.emplace_back("open a file", file::open("/dev/zero"));
  check_and_cancel(pending);
  checked.count_down();
  for (const auto& each : pending) each.second.wait();
}

TEST_CASE("the operations of the network end through the bridge") {
  const loop own;
  const net::listener idle = net::listen("127.0.0.1:0");
  const net::listener silent = net::listen("127.0.0.1:0");
  const net::udp_socket name_server = net::bind_udp("127.0.0.1:0");
  const net::udp_socket datagrams = net::bind_udp("127.0.0.1:0");
  const net::resolver names({.name_servers = {name_server.local().text()}});
  const auto [near, far] = net::make_pipe();
  const auto [plain, plain_far] = net::make_pipe();
  const pairing link;
  const topic_reader reader = hub().subscribe("a");
  const http::client web;
  const bytes large(std::string(std::size_t{1} << 20, 'x'));
  static_cast<void>(link.near.send(message::binary(large)));
  check_and_cancel({{"receive", near.receive()},
                    {"send", near.send(large)},
                    {"wait", near.wait(net::stream_condition::ended)},
                    {"shutdown_write", near.shutdown_write()},
                    {"accept", idle.accept()},
                    {"UDP receive", datagrams.receive()},
                    {"lookup", names.lookup("nothing.test")},
                    {"TLS handshake", tls::connect(plain, {.server_name = "nothing.test"})},
                    {"HTTP request", web.get("http://" + silent.local().text())},
                    {"WebSocket connect", connect("ws://" + silent.local().text())},
                    {"WebSocket receive", link.near.receive()},
                    {"WebSocket send", link.near.send(message::binary(large))},
                    {"topic receive", reader.receive()},
                    {"WebSocket closed", link.near.closed()}});
  link.near.abort();
  near.abort();
}

}  // namespace
}  // namespace xf::websocket::test
