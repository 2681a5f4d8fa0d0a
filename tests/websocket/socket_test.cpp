// An open socket against a raw peer, in virtual time.
#include <set>

#include "tests/support/allocations.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

const accept_options no_pings{.ping_interval = 0s};
const bytes large(std::string(100'000, 'x'));

xfuture<void> echo(socket peer) {
  while (auto next = co_await peer.receive()) co_await peer.send(std::move(*next));
}

// Sends until a send has to wait, and returns that one.
xfuture<void> fill(const socket& peer) {
  for (;;) {
    xfuture<void> sent = peer.send_binary(large);
    if (sent.wait_for(1ms) != wait_status::ok) return sent;
  }
}

// The summaries of what is not `large`, up to a close frame.
strings rest_of(const pairing& link) {
  strings seen;
  while (const std::optional<raw_frame> next = link.read()) {
    if (next->payload.size() != large.size()) seen.push_back(next->summary());
    if (next->first_byte == close_frame) break;
  }
  return seen;
}

TEST_CASE("a ping between two fragments gets a pong, and the message comes whole") {
  const test_loop loop({.strict = GENERATE(false, true)});
  const pairing link(each_role());
  const xfuture<void> echoing = echo(link.near);
  link.write(first_text, "he");
  link.write(ping_frame, "now");
  CHECK(link.next() == "pong now");
  link.write(last, "llo");
  CHECK(link.next() == "text hello");
  link.write(close_frame, close_payload(4000, "bye"));
  CHECK(link.next() == "close 4000 bye");
  echoing.get();
  CHECK(link.near.closed().get() == close_status{4000, "bye"});
  CHECK(link.next() == "end");
}

TEST_CASE("a client masks each frame with a new key") {
  const test_loop loop;
  const pairing link(role::client);
  std::set<std::string> keys;
  for (int count = 0; count < 600; ++count) {
    link.near.send_text("a").get();
    keys.insert(link.read()->key);
  }
  CHECK(keys.size() > 590);
}

TEST_CASE("receives are served in order, and a cancelled one loses nothing") {
  const test_loop loop({.strict = GENERATE(false, true)});
  const pairing link;
  const std::array receives = {link.near.receive(), link.near.receive(), link.near.receive(), link.near.receive()};
  const std::size_t dropped = GENERATE(0U, 1U);
  receives[dropped].cancel();
  receives[2].cancel();
  for (const char* text : {"a", "b", "c"}) link.write(text_frame, text);
  CHECK(ending_of(receives[dropped]) == cancelled);
  CHECK(ending_of(receives[2]) == cancelled);
  CHECK(receives[1 - dropped].get()->view() == "a");
  CHECK(receives[3].get()->view() == "b");
  CHECK(link.received() == "c");
  CHECK(error_kind_of(timeout(link.near.receive(), 1s)) == "timeout");
  link.write(text_frame, "d");
  CHECK(link.received() == "d");
}

TEST_CASE("a cancel from another thread races with a message, and loses none") {
  runtime workers(1);
  const pairing link = workers.spawn([] { return pairing(); }).get();
  xfuture<detail::received> waiting;
  race([&] { workers.spawn([&] { waiting = link.near.receive(); }).get(); },
       [&] { return (ending_of(waiting) == cancelled ? link.near.receive() : waiting).get()->view() == "a"; },
       [&] { waiting.cancel(); }, [&] { link.write(text_frame, "a"); });
}

TEST_CASE("a listener may use the socket that called it") {
  const test_loop loop;
  const pairing link;
  xfuture<void> closing;
  const auto second = link.near.receive().then([&](const detail::received& first) {
    static_cast<void>(link.near.send(*first));
    return link.near.receive().finally([&] { closing = link.near.close(); });
  });
  link.write(frame(role::client, text_frame, "a") + frame(role::client, text_frame, "b"));
  CHECK(second.get()->view() == "b");
  CHECK(rest_of(link) == strings{"text a", "close 1000 "});
  link.far.close().get();
  closing.get();
}

TEST_CASE("a task that never has to wait can still be cancelled") {
  const test_loop loop;
  const pairing link;
  const auto chatter = [](socket peer) -> xfuture<void> {
    for (;;) co_await peer.send_text("");
  };
  const xfuture<void> sending = chatter(link.near);
  sending.cancel();
  CHECK(ending_of(sending) == cancelled);
  CHECK(link.far.buffer().size() < 2000);
}

TEST_CASE("messages from many threads go out whole, and each thread's in order") {
  runtime workers(1);
  const pairing link = workers.spawn([] { return pairing(); }).get();
  const auto text_of = [](int count) {
    return std::string(count % 50 == 0 ? 100'000 : 10, 'x') + std::to_string(count);
  };
  std::vector<std::jthread> senders;
  for (const char name : {'a', 'b', 'c'}) {
    senders.emplace_back([&, name] {
      for (int count = 0; count < 200; ++count) link.near.send_text(name + text_of(count)).get();
    });
  }
  std::array<int, 3> counts{};
  int wrong = 0;
  for (int total = 0; total < 600; ++total) {
    const std::string text = link.read()->payload;
    if (text.substr(1) != text_of(counts.at(static_cast<std::size_t>(text[0] - 'a'))++)) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("sends to a peer that takes nothing wait, can be withdrawn, and are refused past a limit") {
  const test_loop loop;
  const pairing link(role::server, no_pings);
  const xfuture<void> first = fill(link.near);
  const xfuture<void> withdrawn = link.near.send_text("withdrawn");
  const xfuture<void> kept = link.near.send_text("kept");
  withdrawn.cancel();
  CHECK(ending_of(withdrawn) == cancelled);
  CHECK(error_kind_of(link.near.send_binary(std::string(std::size_t{16} << 20, 'x'))) == "again");

  const xfuture<void> closing = link.near.close(4001, "done");
  CHECK(ending_of(link.near.send_text("late")) == closed);
  CHECK(rest_of(link) == strings{"text kept", "close 4001 done"});
  first.get();
  kept.get();
  link.write(close_frame, "");
  closing.get();
}

TEST_CASE("waiting messages may fill max_unsent exactly, and each counts 256 bytes extra") {
  const test_loop loop;
  const pairing link(role::server, no_pings);
  const xfuture<void> first = fill(link.near);
  const std::size_t room = (std::size_t{16} << 20) - (large.size() + 256) - 256;
  CHECK(error_kind_of(link.near.send_binary(std::string(room + 1, 'x'))) == "again");
  const xfuture<void> exact = link.near.send_binary(std::string(room, 'x'));
  while (link.read().value().payload.size() != room) continue;
  for (const auto& each : {first, exact}) CHECK(error_kind_of(each) == "none");
}

TEST_CASE("a peer that pings and never reads is owed only the last pong") {
  test_loop loop;
  const pairing link(role::server, no_pings);
  const xfuture<void> waiting = fill(link.near);
  for (int count = 0; count <= 100; ++count) link.write(ping_frame, std::to_string(count));
  loop.advance(1s);
  static_cast<void>(link.near.close().canceller());
  CHECK(rest_of(link) == strings{"pong 100", "close 1000 "});
}

TEST_CASE("a handler that does not receive holds the peer back, and its pings are still answered") {
  test_loop loop;
  const pairing link;
  link.write(binary_frame, large.view());
  link.write(ping_frame, "behind a large one");
  CHECK(link.next() == "pong behind a large one");

  const bytes empties = [] {
    std::string all;
    for (int count = 0; count < 1000; ++count) all += frame(role::client, text_frame, "");
    return all;
  }();
  int sent = 1;
  while (link.far.send(empties).wait_for(1ms) == wait_status::ok) REQUIRE(++sent < 150);
  loop.advance(5min);
  CHECK(link.received().size() == large.size());
  const auto count_rest = [](socket peer, int count) -> xfuture<int> {
    while (count != 0 && (co_await peer.receive()).has_value()) --count;
    co_return count;
  };
  CHECK(count_rest(link.near, sent * 1000).get() == 0);
}

TEST_CASE("unreceived messages are too many at 64 KiB, and each counts 256 bytes extra") {
  for (const std::size_t size : {65'535, 65'536}) {
    detail::inbox waiting;
    waiting.push(message::binary(""));
    waiting.push(message::binary(std::string(size - 512, 'x')));
    CHECK(waiting.full() == (size == 65'536));
  }
}

TEST_CASE("a silent peer is pinged, and aborted if it stays silent") {
  test_loop loop;
  const pairing link(each_role(), {.ping_interval = 10s, .ping_timeout = 3s});
  const auto seconds = [&] { return std::chrono::floor<std::chrono::seconds>(loop.elapsed()).count(); };
  loop.advance(5s);
  link.write(text_frame, "alive");
  CHECK(link.next() == "ping ");
  CHECK(seconds() == 15);
  link.write(pong_frame, "");
  CHECK(link.next() == "ping ");
  CHECK(seconds() == 25);
  CHECK(link.near.closed().get() == close_status{1006, "the peer did not answer a ping"});
  CHECK(seconds() == 28);
  CHECK(link.received() == "alive");
  CHECK(link.received() == "closed 1006");
}

TEST_CASE("the messages before a close, a violation or a cut can still be answered") {
  const test_loop loop;
  const pairing link(each_role());
  const auto [ending, expected] = GENERATE_REF(table<std::string, std::string>(
      {{frame(link.far_role, close_frame, ""), "close"},
       {frame(link.far_role, 0x83, ""), "close 1002 an opcode is reserved"},
       {frame(link.far_role, text_frame, "\xFF"), "close 1007 a text is not UTF-8"},
       {header(link.far_role, text_frame, 16 * 1024 * 1024 + 1), "close 1009 a message is larger than 16777216 bytes"},
       {"", "end"}}));
  const xfuture<void> echoing = echo(link.near);
  link.write(frame(link.far_role, text_frame, "a") + frame(link.far_role, text_frame, "b") + ending);
  if (ending.empty()) link.far.shutdown_write().get();
  CHECK(link.next() == "text a");
  CHECK(link.next() == "text b");
  CHECK(link.next() == expected);
  echoing.get();
  CHECK(loop.elapsed() == 0s);
}

TEST_CASE("a close is answered even if the handler never receives") {
  const test_loop loop;
  const pairing link;
  const bool has_unread = GENERATE(false, true);
  if (has_unread) link.write(text_frame, "unread");
  link.write(close_frame, close_payload(1001));
  CHECK(link.near.closed().get().code == 1001);
  CHECK(loop.elapsed() <= (has_unread ? 1100ms : 0ms));
  CHECK(link.next() == "close 1001 ");
  CHECK(link.received() == (has_unread ? "unread" : "closed 1001"));
}

TEST_CASE("after a violation the peer can go on sending, and still read the close frame") {
  const test_loop loop;
  const pairing link(role::server, {.max_message = 10});
  link.write(binary_frame, std::string(std::size_t{2} << 20, 'x'));
  CHECK(link.next() == "close 1009 a message is larger than 10 bytes");
  CHECK(link.next() == "end");
  CHECK(link.received() == "closed 1009");
}

TEST_CASE("closing ends receives, drops later messages, and waits for the peer within a limit") {
  const test_loop loop;
  const pairing link(each_role(), {.close_timeout = 5s});
  for (const int code : {999, 1005, 1006, 5000}) CHECK(error_kind_of(link.near.close(code)) == "argument");
  CHECK(error_kind_of(link.near.close(1000, std::string(124, 'x'))) == "argument");
  CHECK(error_kind_of(link.near.close(1000, "\xFF")) == "argument");
  CHECK(error_kind_of(link.near.send_text("\xFF")) == "argument");

  const xfuture<detail::received> waiting = link.near.receive();
  const xfuture<void> closing = link.near.close(3000, "enough");
  CHECK_FALSE(waiting.get());
  CHECK(link.next() == "close 3000 enough");
  link.write(text_frame, "late");
  CHECK(closing.wait_for(1s) == wait_status::timeout);
  const bool answers = GENERATE(true, false);
  if (answers) link.write(close_frame, close_payload(1000));
  closing.get();
  const int expected_seconds = !answers ? 5 : link.far_role == role::server ? 3 : 1;
  CHECK(std::chrono::floor<std::chrono::seconds>(loop.elapsed()).count() == expected_seconds);
  CHECK(link.received() == "closed 3000");
}

TEST_CASE("an abort on either side ends everything that waits") {
  const test_loop loop;
  const pairing link;
  const xfuture<void> sending = fill(link.near);
  const std::array receives = {link.near.receive(), link.near.receive()};
  const xfuture<close_status> status = link.near.closed();
  GENERATE(true, false) ? link.near.abort() : link.far.abort();
  CHECK(ending_of(sending) == closed);
  for (const auto& each : receives) CHECK_FALSE(each.get());
  CHECK(status.get().code == 1006);
  CHECK(error_kind_of(link.near.close()) != "none");
}

TEST_CASE("dropping the last handle closes the socket") {
  const test_loop loop;
  pairing link;
  link.near.send_text("last words").get();
  link.near = {};
  CHECK(rest_of(link) == strings{"text last words", "close 1000 "});
  CHECK(thrown_kind([&] { static_cast<void>(link.near.receive()); }) == "state");
}

TEST_CASE("a socket outlives its loop, whose stop closes it with 1001") {
  test_loop loop;
  const pairing link;
  const xfuture<detail::received> waiting = link.near.receive();
  loop.stop();
  CHECK_FALSE(waiting.get());
  CHECK(link.near.closed().get().code == 1001);
  CHECK(link.near.send_text("a").state() == closed);
  CHECK(link.near.receive().state() == closed);
}

TEST_CASE("a socket compresses within the window that was agreed, and only what shrinks") {
  const test_loop loop;
  const pairing link(each_role(), {}, {.agreed = true, .sender_window_bits = 9});
  const std::string far_repeats = noise(600) + noise(600) + std::string(1000, 'a');
  link.near.send_binary(far_repeats).get();
  const raw_frame seen = *link.read();
  CHECK(seen.first_byte == (binary_frame | deflated));
  CHECK((inflate_text(seen.payload, 9) == far_repeats));
  link.near.send_binary(noise(1000)).get();
  CHECK(link.read()->first_byte == binary_frame);
}

TEST_CASE("an echo leaves nothing behind, and running out of memory ends only its socket") {
  test_loop loop;
  const std::string input = frame(role::client, text_frame | deflated, deflate_text(std::string(3000, 'a'))) +
                            frame(role::client, ping_frame, "p") + frame(role::client, text_frame, "b");
  const auto round = [&](const pairing& link) {
    static_cast<void>(link.far.send(input).result());
    loop.advance(1ms);
    link.far.consume(link.far.buffer().size());
  };
  {
    const pairing link(role::server, no_pings, {.agreed = true});
    const xfuture<void> echoing = echo(link.near);
    round(link);
    const allocation_counter allocations;
    for (int count = 0; count < 20; ++count) round(link);
    CHECK(allocations.kept() == 0);
  }

  const captured_log log;
  for (std::size_t skipped = 0;; ++skipped) {
    const pairing link(role::server, no_pings, {.agreed = true});
    const xfuture<void> echoing = echo(link.near);
    const xfuture<void> pause = sleep(1ms);
    static_cast<void>(link.far.send(input));
    bool met_failure = false;
    {
      const failing_allocation failing(skipped);
      pause.wait();
      met_failure = failing.happened();
    }
    link.far.abort();
    echoing.wait();
    if (!met_failure) break;
  }
}

}  // namespace
}  // namespace xf::websocket::test
