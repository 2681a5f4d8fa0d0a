// Topics within one process.
#include <deque>

#include "tests/support/allocations.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

const accept_options quiet{.ping_interval = 0s};

TEST_CASE("a message reaches the subscribers of its topic, for as long as they subscribe") {
  const test_loop loop;
  const hub topics;
  const pairing first;
  const pairing second(role::client);
  topics.publish("a", message::text("too early"));
  subscription first_in_a = topics.subscribe("a", first.near);
  const subscription second_in_a = topics.subscribe("a", second.near);
  const subscription first_in_b = topics.subscribe("b", first.near);
  CHECK(topics.subscribers("a") == 2);

  topics.publish("a", message::text("1"));
  topics.publish("b", message::binary("2"));
  first_in_a = {};
  topics.publish("a", message::text("3"));
  first.near.send_text("direct").get();
  for (const char* expected : {"text 1", "binary 2", "text direct"}) CHECK(first.next() == expected);
  for (const char* expected : {"text 1", "text 3"}) CHECK(second.next() == expected);
  CHECK(topics.subscribers("a") == 1);

  first.near.abort();
  topics.publish("b", message::text("to a closed socket"));
  CHECK(thrown_kind([&] { static_cast<void>(topics.subscribe("a", {})); }) == "state");
  CHECK(thrown_kind([] { hub({.max_backlog = 0}); }) == "argument");
}

TEST_CASE("a topic with no subscribers leaves nothing behind") {
  const test_loop loop;
  const hub topics;
  const pairing link;
  const subscription lasting = topics.subscribe("lasting", link.near);
  const allocation_counter allocations;
  for (int count = 0; count < 100; ++count) static_cast<void>(topics.subscribe(std::to_string(count), link.near));
  CHECK(allocations.kept() == 0);
}

TEST_CASE("a message is framed once for the subscribers that negotiated alike") {
  const test_loop loop;
  const hub topics;
  const std::array<detail::deflate_settings, 4> agreements = {
      {{}, {true}, {true, false, false, 9}, {true, true, true}}};
  std::deque<pairing> links;
  std::vector<subscription> subscriptions;
  for (std::size_t index = 0; index < 8; ++index) {
    subscriptions.push_back(topics.subscribe("a", links.emplace_back(role::server, quiet, agreements[index / 2]).near));
  }
  const std::string news = noise(5000) + noise(5000);
  topics.publish("a", message::binary(news + std::string(1000, 'a')));

  const auto queued = [&](std::size_t index) {
    return detail::core_of(links[index].near).io().output().front().data();
  };
  for (const std::size_t index : {0U, 2U, 4U}) CHECK((queued(index) == queued(index + 1)));
  for (std::size_t index = 0; index < links.size(); ++index) {
    const raw_frame seen = *links[index].read();
    CHECK(seen.first_byte == (index < 2 ? binary_frame : binary_frame | deflated));
    CHECK((index < 2 ? seen.payload : inflate_text(seen.payload, agreements[index / 2].sender_window_bits))
              .starts_with(news));
  }
}

TEST_CASE("a subscriber that falls too far behind is closed, and the others miss nothing") {
  test_loop loop;
  const hub topics({.max_backlog = 100'000});
  const pairing slow;
  const pairing quick;
  const std::array subscriptions = {topics.subscribe("a", slow.near), topics.subscribe("a", quick.near)};
  const message news = message::binary(std::string(150'000, 'x'));
  for (int count = 0; count < 10; ++count) {
    topics.publish("a", news);
    CHECK(quick.read()->payload.size() == 150'000);
    loop.advance(1s);
  }
  CHECK(slow.near.closed().get() == close_status{1008, "the subscriber fell too far behind"});
  int delivered = 0;
  while (slow.read()->first_byte != close_frame) ++delivered;
  CHECK(delivered < 7);
}

TEST_CASE("a burst of more than the backlog closes no subscriber that gains on it") {
  test_loop loop;
  const hub topics;
  const pairing link(role::server, quiet);
  const subscription membership = topics.subscribe("a", link.near);
  const message news = message::binary(std::string(std::size_t{512} * 1024, 'x'));
  for (int count = 0; count < 24; ++count) topics.publish("a", news);
  for (int count = 0; count < 24; ++count) {
    REQUIRE(link.read()->payload.size() == news.data().size());
    loop.advance(1s);
    topics.publish("a", message::text("tick"));
  }
  for (int count = 0; count < 24; ++count) REQUIRE(link.next() == "text tick");
}

TEST_CASE("a burst may be exactly sixteen backlogs") {
  const test_loop loop;
  const bool is_over = GENERATE(false, true);
  const hub topics({.max_backlog = 100});
  const pairing link;
  const subscription membership = topics.subscribe("a", link.near);
  // The last finds frames of 100 bytes, of which one payload does not count, and one of 98 or 99.
  for (int count = 0; count < 16; ++count) topics.publish("a", message::text(std::string(98, 'x')));
  topics.publish("a", message::text(std::string(is_over ? 97 : 96, 'x')));
  topics.publish("a", message::text("last"));
  for (int count = 0; count < 17; ++count) CHECK(link.read()->first_byte == text_frame);
  CHECK(link.next() == (is_over ? "close 1008 the subscriber fell too far behind" : "text last"));
}

TEST_CASE("one message that is larger than the backlog closes no subscriber, and excuses no later lag") {
  const test_loop loop;
  const hub topics({.max_backlog = 100});
  const pairing link(each_role());
  const subscription membership = topics.subscribe("a", link.near);
  const message large = message::binary(std::string(100'000, 'x'));
  topics.publish("a", message::text("before"));
  GENERATE(true, false) ? topics.publish("a", large) : link.near.send(large).get();
  topics.publish("a", message::text("after"));
  CHECK(link.next() == "text before");
  CHECK(link.read()->payload.size() == 100'000);
  CHECK(link.next() == "text after");

  for (int count = 0; count < 20; ++count) topics.publish("a", message::text(std::string(100, 'x')));
  CHECK(link.near.closed().get().code == 1008);
}

TEST_CASE("the subscribers of a loop that has stalled cost bounded memory") {
  runtime workers(1);
  const hub topics({.max_backlog = std::size_t{64} << 20});
  const pairing link = workers.spawn([] { return pairing(); }).get();
  const subscription membership = topics.subscribe("a", link.near);
  std::barrier line(2);
  workers.at(0).execute([&] {
    line.arrive_and_wait();
    line.arrive_and_wait();
  });
  line.arrive_and_wait();
  const message news = message::binary(std::string(std::size_t{1} << 20, 'x'));
  const allocation_counter allocations;
  for (int count = 0; count < 1000; ++count) topics.publish("a", news);
  const std::ptrdiff_t kept = allocations.kept();
  line.arrive_and_wait();
  CHECK(kept < 200);  // two for each of the 64 that fit
  CHECK(link.near.closed().get().code == 1008);
  link.near.abort();
}

TEST_CASE("a loop that has stalled misses no message until 64 MiB are waiting for it") {
  runtime workers(1);
  const hub topics;
  const pairing link = workers.spawn([] { return pairing(); }).get();
  const subscription membership = topics.subscribe("a", link.near);
  const bool is_over = GENERATE(false, true);
  const std::size_t size = (std::size_t{64} << 20) - (is_over ? 0 : 1024);  // a message counts a little extra
  std::barrier line(2);
  workers.at(0).execute([&] {
    line.arrive_and_wait();
    line.arrive_and_wait();
  });
  line.arrive_and_wait();
  topics.publish("a", message::binary(std::string(size, 'x')));
  topics.publish("a", message::text("next"));
  line.arrive_and_wait();
  CHECK(link.read()->payload.size() == size);
  CHECK(link.next() == (is_over ? "close 1008 the subscriber fell too far behind" : "text next"));
  link.near.abort();
}

TEST_CASE("subscribers on every loop see all publishers' messages in one order, while others come and go") {
  runtime workers(2);
  const hub topics;
  std::vector<pairing> links;
  std::vector<subscription> subscriptions;
  for (std::size_t index = 0; index < 3; ++index) {
    links.push_back(workers.at(index % 2).spawn([] { return pairing(); }).get());
    for (const char* topic : {"even", "odd"}) subscriptions.push_back(topics.subscribe(topic, links.back().near));
  }
  const auto publish = [&](char name) {
    for (int count = 0; count < 300; ++count) {
      topics.publish(count % 2 == 0 ? "even" : "odd", message::text(name + std::to_string(count)));
    }
  };
  const std::array tasks = {workers.at(0).spawn([&] { publish('a'); }), workers.at(1).spawn([&] { publish('b'); })};
  {
    const pairing visitor = workers.spawn([] { return pairing(); }).get();
    const std::jthread outsider(publish, 'c');
    for (int count = 0; count < 300; ++count)
      static_cast<void>(topics.subscribe(count % 2 == 0 ? "odd" : "x", visitor.near));
  }
  for (const auto& each : tasks) each.get();

  std::array<int, 3> counts{};
  int wrong = 0;
  for (int total = 0; total < 900; ++total) {
    const std::string text = links[0].read()->payload;
    if (text.substr(1) != std::to_string(counts.at(static_cast<std::size_t>(text[0] - 'a'))++)) ++wrong;
    if (links[1].read()->payload != text || links[2].read()->payload != text) ++wrong;
  }
  CHECK(wrong == 0);

  workers.stop();
  topics.publish("even", message::text("to loops that have stopped"));
}

}  // namespace
}  // namespace xf::websocket::test
