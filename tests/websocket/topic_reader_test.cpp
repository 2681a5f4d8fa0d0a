// Subscribers that are no sockets, and a backplane of one's own.
#include <xfuture/websocket/backplane.hpp>

#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

std::string next_of(const topic_reader& reader) { return reader.receive().get().data().text(); }

TEST_CASE("a reader gets its topic's messages beside the sockets, and counts as they do") {
  const test_loop loop;
  const hub topics;
  const pairing link;
  const subscription member = topics.subscribe("a", link.near);
  topics.publish("a", message::text("too early"));
  std::optional<topic_reader> reader = topics.subscribe("a");
  CHECK(topics.subscribers("a") == 2);

  const xfuture<message> given_up = reader->receive();
  given_up.cancel();
  topics.publish("a", message::text("1"));
  topics.publish("b", message::text("elsewhere"));
  topics.publish("a", message::binary("2"));
  CHECK(given_up.state() == cancelled);
  CHECK(next_of(*reader) == "1");
  CHECK(reader->receive().get() == message::binary("2"));
  for (const char* expected : {"text too early", "text 1", "binary 2"}) CHECK(link.next() == expected);

  const xfuture<message> left_waiting = reader->receive();
  reader.reset();
  CHECK(left_waiting.state() == closed);
  CHECK(topics.subscribers("a") == 1);
}

TEST_CASE("a reader's listener may call the hub") {
  const hub topics;
  const topic_reader questions = topics.subscribe("questions");
  const topic_reader answers = topics.subscribe("answers");
  const xfuture<void> relayed = questions.receive().then([&](const message& each) { topics.publish("answers", each); });
  topics.publish("questions", message::text("why"));
  relayed.get();
  CHECK(next_of(answers) == "why");
}

TEST_CASE("readers get the messages of several threads in one order") {
  const hub topics;
  const std::array readers = {topics.subscribe("a"), topics.subscribe("a")};
  const auto publish = [&](const std::string& name) {
    for (int count = 0; count < 200; ++count) topics.publish("a", message::text(name + std::to_string(count)));
  };
  const std::jthread one(publish, "x");
  const std::jthread other(publish, "y");
  std::array<strings, 2> seen;
  for (std::size_t count = 0; count < 800; ++count) seen[count % 2].push_back(next_of(readers[count % 2]));
  CHECK(seen[0] == seen[1]);
}

TEST_CASE("a reader outlasts a burst, but is cut off if it does not gain, and delays no other") {
  test_loop loop;
  const hub topics({.max_backlog = 10'000});
  const topic_reader quick = topics.subscribe("a");
  const topic_reader stalled = topics.subscribe("a");
  const message news = message::text(std::string(1000, 'x'));
  for (int count = 0; count < 100; ++count) topics.publish("a", news);
  for (int count = 0; count < 100; ++count) REQUIRE(quick.receive().get() == news);

  const bool by_time = GENERATE(true, false);
  for (int count = 0; count < (by_time ? 2 : 100); ++count) {
    if (by_time) loop.advance(1s);
    topics.publish("a", news);
    REQUIRE(quick.receive().get() == news);
  }
  for (int count = 0; count < 2; ++count) CHECK(stalled.receive().result().error().kind() == error_kind::range);
}

TEST_CASE("a topic's texts reach a client as events, until it leaves") {
  test_loop loop;
  const hub topics;
  const http::test_client client([&](http::request req) { return topics.events("a", req); });
  {
    http::event_reader stream(client.stream("GET", "/").get());
    CHECK(topics.subscribers("a") == 1);
    topics.publish("a", message::binary("\xff"));
    topics.publish("a", message::text("one\n\nevent: forged"));
    topics.publish("a", message::text("two"));
    const http::event_reader::event first = stream.next().get().value();
    CHECK(first.name == "message");
    CHECK(first.data == "one\n\nevent: forged");
    CHECK(stream.next().get().value().data == "two");
  }
  loop.advance(1min);
  CHECK(topics.subscribers("a") == 0);
}

TEST_CASE("the event stream of a client that takes nothing is broken off, by the backlog or by the server's budget") {
  test_loop loop;
  const captured_log log;
  const bool by_budget = GENERATE(false, true);
  const hub topics({.max_backlog = std::size_t{1} << (by_budget ? 30 : 16)});
  const http::test_client client([&](http::request req) { return topics.events("a", req); },
                                 {.server = {.max_memory = std::size_t{1} << (by_budget ? 22 : 30)}});
  http::response answer = client.stream("GET", "/").get();
  for (int count = 0; count < 200; ++count) {
    topics.publish("a", message::text(std::string(50'000, 'x')));
    loop.advance(1ms);
  }
  std::size_t taken = 0;
  const auto read_on = [&] {
    while (const auto piece = answer.body().read().get()) {
      taken += piece->size();
      if (taken >= 200 * 50'000) return;
    }
  };
  CHECK_THROWS_AS(read_on(), exception);
  CHECK(topics.subscribers("a") == 0);
  if (!by_budget) CHECK(log.lines.empty());
}

class noting_backplane final : public backplane {
 public:
  explicit noting_backplane(strings& calls) : calls_(calls) {}

  void join(std::string_view topic) override {
    if (topic == "refused") throw exception(error_kind::permission, "join", "no");
    calls_.push_back("join " + std::string(topic));
  }
  void leave(std::string_view topic) noexcept override { calls_.push_back("leave " + std::string(topic)); }
  void forward(std::string_view /*topic*/, const message& published) override { calls_.emplace_back(published.view()); }

 private:
  strings& calls_;
};

TEST_CASE("a backplane hears of each topic's first and last subscriber, and may outlive its hub with its way in") {
  strings calls;
  std::optional<local_topics> way_in;
  {
    const hub topics = make_hub([&](local_topics own) {
      way_in = own;
      return std::make_unique<noting_backplane>(calls);
    });
    const std::array readers = {topics.subscribe("a"), topics.subscribe("a")};
    CHECK_THROWS_AS(topics.subscribe("refused"), exception);
    topics.publish("a", message::text("from here"));
    way_in->publish("a", message::text("from afar"));
    for (const char* expected : {"from here", "from afar"}) CHECK(next_of(readers[1]) == expected);
  }
  way_in->publish("a", message::text("too late"));
  CHECK(calls == strings{"join a", "from here", "leave a"});
}

}  // namespace
}  // namespace xf::websocket::test
