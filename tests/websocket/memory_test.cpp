// A socket's charge in the memory budget, and its share of the loop's time.
#include <malloc.h>

#include <deque>

#include <xfuture/http/test_client.hpp>

#include "tests/support/allocations.hpp"
#include "tests/support/heap.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

using http::detail::memory_account;

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;
constexpr int first_binary = 0x02;
constexpr detail::deflate_settings per_message{.agreed = true};
constexpr detail::deflate_settings both_contexts{true, true, true};

struct budgeted {
  explicit budgeted(std::size_t limit = 64 * mib) : account(memory_account::make_budget(limit)) {}

  pairing open(detail::deflate_settings deflate = {}, role own = role::server) const {
    return pairing(own, {.ping_interval = 0s}, deflate, account);
  }
  // Once the loop has done all that it can.
  std::size_t used() {
    loop.advance(1ms);
    return account->budget().used;
  }

  test_loop loop;
  http::detail::account_handle account;
};

xfuture<void> echo_all(socket peer) {
  while (auto next = co_await peer.receive()) co_await peer.send(std::move(*next));
}

TEST_CASE("small messages that are received as they come never touch the budget") {
  budgeted server;
  const pairing link = server.open();
  const xfuture<void> echoing = echo_all(link.near);
  for (const auto& [count, size] : {std::pair(100, 20UL), std::pair(1, 16 * kib)}) {
    std::string batch;
    for (int index = 0; index < count; ++index) batch += frame(role::client, text_frame, std::string(size, 'a'));
    link.write(batch);
    for (int index = 0; index < count; ++index) REQUIRE(link.read()->payload.size() == size);
  }
  CHECK(server.used() + server.account->given_back() == 0);
}

TEST_CASE("a message is charged while it comes, while it waits, and until its handler asks for the next") {
  budgeted server;
  const bool compressed = GENERATE(false, true);
  const pairing link = server.open(per_message);
  const std::string text(mib, 'a');
  link.write(first_text | (compressed ? deflated : 0), compressed ? deflate_text(text) : text);
  CHECK(server.used() >= mib);
  CHECK(server.used() < 2 * mib);
  link.write(last, "");
  CHECK(server.used() == mib);
  CHECK(link.received().size() == mib);
  CHECK(server.used() == mib);
  const xfuture<detail::received> next = link.near.receive();
  CHECK(server.used() == 0);
}

TEST_CASE("output is charged until it has gone out, or its socket has") {
  budgeted server;
  const pairing link = server.open();
  link.near.send_binary(std::string(mib, 'x')).get();
  const xfuture<void> waiting = link.near.send_binary(std::string(mib, 'x'));
  CHECK(server.used() > mib + (mib / 2));
  if (GENERATE(true, false)) {
    for (int count = 0; count < 2; ++count) CHECK(link.read()->payload.size() == mib);
  } else {
    link.far.abort();
  }
  CHECK(server.used() == 0);
}

TEST_CASE("a socket that the budget has no room for is closed with 1013, and one that holds little is served") {
  budgeted server(4 * mib);
  const pairing greedy = server.open(per_message);
  const pairing modest = server.open(per_message);
  const hub topics;
  const subscription membership = topics.subscribe("a", greedy.near);
  const message large = message::binary(noise(64 * kib));
  SECTION("plain") { greedy.write(first_binary, std::string(3 * mib, 'x')); }
  SECTION("inflated") { greedy.write(first_binary | deflated, deflate_text(std::string(3 * mib, 'x'))); }
  SECTION("sent") {
    xfuture<void> sent;
    for (int count = 0; count < 60; ++count) sent = greedy.near.send(large);
    CHECK(ending_of(sent) == closed);
  }
  SECTION("published") {
    for (int count = 0; count < 60; ++count) topics.publish("a", large);
  }
  CHECK(greedy.near.closed().get() == close_status{1013, "the memory that peers may use is used up"});
  modest.write(text_frame | deflated, deflate_text("hello"));
  CHECK(modest.received() == "hello");
  while (greedy.read()->first_byte != close_frame) continue;
  CHECK(server.used() == 0);
  CHECK(server.account->budget().refusals[0] == 1);
}

TEST_CASE("a waiting publication is charged once and in full, however many subscribers wait for it") {
  budgeted server;
  const hub topics;
  std::deque<pairing> links;
  std::vector<subscription> memberships;
  for (int count = 0; count < 8; ++count)
    memberships.push_back(topics.subscribe("a", links.emplace_back(server.open()).near));
  for (int count = 0; count < 3; ++count) topics.publish("a", message::binary(std::string(mib, 'x')));
  REQUIRE(server.used() > 2 * mib);
  CHECK(server.used() <= 4 * mib);
  for (std::size_t index = 1; index < links.size(); ++index) links[index].far.abort();
  CHECK(server.used() > 2 * mib);
  SECTION("until the last subscriber has it") {
    for (int count = 0; count < 3; ++count) CHECK(links.front().read()->payload.size() == mib);
  }
  SECTION("until the last subscriber leaves") { links.front().far.abort(); }
  CHECK(server.used() == 0);
}

TEST_CASE("small waiting publications leave the last quarter of the budget to others") {
  budgeted server(4 * mib);
  const pairing link = server.open();
  const hub topics;
  const subscription membership = topics.subscribe("a", link.near);
  for (int count = 0; count < 4000; ++count) topics.publish("a", message::binary(std::string(kib, 'x')));
  CHECK(server.used() <= 3 * mib);
  CHECK(link.near.closed().get().code == 1013);
}

TEST_CASE("an answer that is still being compressed goes out before the reply to a close") {
  budgeted server;
  const pairing link = server.open(per_message);
  const hub topics;
  const subscription membership = topics.subscribe("a", link.near);
  const bool publishes = GENERATE(false, true);
  const bool closes = GENERATE(false, true);
  const std::string text(mib, 'a');
  const auto answer = [&]() -> xfuture<void> {
    co_await link.near.receive();
    co_await sleep(1ms);  // by when the close has been read
    publishes ? topics.publish("a", message::text(text)) : static_cast<void>(link.near.send_text(text));
    if (closes) {
      co_await link.near.close();
    } else {
      co_await link.near.receive();
    }
  };
  const xfuture<void> answering = answer();
  link.write(frame(role::client, text_frame, "ask") + frame(role::client, close_frame, close_payload(1000)));
  const raw_frame seen = link.read().value();
  REQUIRE(seen.first_byte == (text_frame | deflated));
  CHECK((inflate_text(seen.payload) == text));
  CHECK(link.next() == "close 1000 ");
  answering.get();
  CHECK(server.loop.elapsed() < 1s);
}

TEST_CASE("zlib's state is charged, and under pressure a socket does without it") {
  budgeted server(4 * mib);
  const pairing link = server.open(both_contexts);
  const std::string text(1000, 'a');
  const auto sends_deflated = [&] {
    link.near.send_text(text).get();
    const raw_frame seen = *link.read();
    const bool is_deflated = (seen.first_byte & deflated) != 0;
    CHECK((is_deflated ? inflate_text(seen.payload) : seen.payload) == text);
    return is_deflated;
  };
  CHECK(sends_deflated());
  CHECK(server.used() == 256 * kib);
  http::detail::memory_charge others(server.account);
  others.set(2 * mib);
  CHECK_FALSE(sends_deflated());
  others.set(0);
  CHECK(server.used() == 0);
  CHECK(sends_deflated());
}

TEST_CASE("running out of memory in zlib ends one socket") {
  budgeted server;
  const pairing bystander = server.open(per_message);
  const xfuture<void> serving = echo_all(bystander.near);
  const std::string input = frame(role::client, text_frame | deflated, deflate_text(std::string(3000, 'a')));
  std::deque<pairing> links;  // each keeps its inflater, so that the next needs a new one
  const captured_log log;
  int ended = 0;
  for (bool met_failure = true; met_failure;) {
    const pairing& link = links.emplace_back(server.open(both_contexts));
    const xfuture<void> echoing = echo_all(link.near);
    const xfuture<void> pause = sleep(1ms);
    static_cast<void>(link.far.send(input));
    {
      const failing_allocation failing(links.size() - 1);
      pause.wait();
      met_failure = failing.happened();
    }
    if (echoing.done()) ++ended;
    bystander.write(input);
    REQUIRE(inflate_text(bystander.read()->payload).size() == 3000);
  }
  CHECK(ended >= 6);  // zlib's compressor alone makes five allocations
  CHECK(links.back().read()->first_byte == (text_frame | deflated));
}

TEST_CASE("many sockets that inflate much take turns with the loop's other work") {
  budgeted server;
  const std::string bomb = frame(role::client, first_binary | deflated, deflate_text(std::string(mib, '\0')));
  std::deque<pairing> links;
  for (int count = 0; count < 16; ++count)
    static_cast<void>(links.emplace_back(server.open(per_message)).far.send(bomb));
  std::size_t most_in_a_turn = 0;
  const auto observe = [&]() -> xfuture<void> {
    for (std::size_t before = 0; before < 17 * mib;) {
      co_await yield();
      const std::size_t now = server.account->budget().used;
      most_in_a_turn = std::max(most_in_a_turn, now - std::exchange(before, now));
    }
  };
  observe().get();
  CHECK(most_in_a_turn < 3 * mib);
}

TEST_CASE("a large message is compressed over several turns, keeps its place, and can be withdrawn meanwhile") {
  budgeted server;
  const pairing link = server.open(GENERATE(per_message, both_contexts));
  const hub topics;
  const subscription membership = topics.subscribe("a", link.near);
  const std::string text = noise(10'000) + std::string(mib, 'a');
  link.near.send_binary(noise(10'000)).get();
  const xfuture<void> withdrawn = link.near.send_binary(text);
  CHECK_FALSE(withdrawn.done());
  withdrawn.cancel();
  CHECK(ending_of(withdrawn) == cancelled);
  GENERATE(true, false) ? topics.publish("a", message::binary(text)) : static_cast<void>(link.near.send_binary(text));
  CHECK(detail::core_of(link.near).has_waiting_sends());
  const xfuture<void> behind = link.near.send_text("behind");

  link.read();
  const raw_frame seen = *link.read();
  CHECK(seen.first_byte == (binary_frame | deflated));
  CHECK((inflate_text(seen.payload) == text));
  CHECK(link.read()->payload.size() < 20);
}

TEST_CASE("the unfinished messages of one HTTP/2 connection hold less than 96 MiB, and one of 16 MiB still comes") {
  const auto count_bytes = [](socket peer) -> xfuture<void> {
    while (auto next = co_await peer.receive()) co_await peer.send_text(std::to_string(next->data().size()));
  };
  const http::test_client client(
      [&](const http::request& req) { return accept(req, count_bytes, {.compression = compression::per_message}); },
      {.client = {.http2 = http::http2_mode::prior_knowledge}});
  const bytes bomb = frame(role::client, first_binary | deflated, deflate_text(std::string(16 * mib, '\0')));
  const auto in_use = [] { return heap_in_use() + ::mallinfo2().hblkhd; };
  const std::size_t before = in_use();
  std::vector<socket> peers;
  for (int count = 0; count < 128; ++count) {
    peers.push_back(connect("/", {.client = client, .compression = compression::per_message}).get());
  }
  const auto write = [](const socket& peer, const bytes& raw) {
    detail::core_of(peer).io().output().push(raw);
    detail::core_of(peer).io().flush_soon();
  };
  for (const socket& peer : peers) write(peer, bomb);
  sleep(100ms).get();
  CHECK(in_use() - before < 96 * mib);

  const auto refused = std::ranges::partition(peers, [](const socket& peer) { return !peer.closed().done(); });
  REQUIRE(refused.size() < peers.size());
  REQUIRE(refused.size() >= 125);
  CHECK(refused.front().closed().get() == close_status{1013, "the sockets of this connection hold too much memory"});
  write(peers.front(), frame(role::client, last, ""));
  CHECK(peers.front().receive().get()->view() == "16777216");
}

}  // namespace
}  // namespace xf::websocket::test
