// Calls on a socket and on its hubs take effect in the order in which they were made.
#include <array>
#include <latch>

#include "tests/support/call_order.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

const accept_options never_pings{.ping_interval = 0s};
const bytes past_high_water(std::string(300'000, 'x'));

/// A socket in a topic of each of two hubs, to which two messages have come.
struct subscribed_socket {
  pairing link{role::server, never_pings};
  hub topics;
  hub other_topics;
  subscription membership = topics.subscribe("a", link.near);
  subscription other_membership = other_topics.subscribe("a", link.near);
  std::vector<subscription> added;
};

/// The same, if it did each call whole before the next.
struct socket_model {
  std::string send(const std::string& text, int copies = 1) {
    for (; open && copies != 0; --copies) sent += text;
    return open ? "ok" : "closed";
  }

  int memberships = 1;
  int next = 0;
  bool open = true;
  std::string sent = "0";
};

struct socket_call {
  std::string name;
  call_result (*make)(subscribed_socket& on, const std::string& text);
  std::string (*predict)(socket_model& on, const std::string& text);
};

const std::vector<socket_call> socket_calls = {
    {"send", [](subscribed_socket& on, const std::string& text) { return gave(on.link.near.send_text(text)); },
     [](socket_model& on, const std::string& text) { return on.send(text); }},
    {"publish",
     [](subscribed_socket& on, const std::string& text) {
       on.topics.publish("a", message::text(text));
       return gave("");
     },
     [](socket_model& on, const std::string& text) {
       on.send(text, on.memberships);
       return std::string();
     }},
    {"publish on another hub",
     [](subscribed_socket& on, const std::string& text) {
       on.other_topics.publish("a", message::text(text));
       return gave("");
     },
     [](socket_model& on, const std::string& text) {
       on.send(text);
       return std::string();
     }},
    {"subscribe",
     [](subscribed_socket& on, const std::string&) {
       on.added.push_back(on.topics.subscribe("a", on.link.near));
       return gave("");
     },
     [](socket_model& on, const std::string&) {
       ++on.memberships;
       return std::string();
     }},
    {"unsubscribe",
     [](subscribed_socket& on, const std::string&) {
       on.membership = {};
       return gave("");
     },
     [](socket_model& on, const std::string&) {
       on.memberships = 0;
       return std::string();
     }},
    {"receive",
     [](subscribed_socket& on, const std::string&) {
       return gave(on.link.near.receive(), [](const detail::received& got) { return got ? got->data().text() : ""; });
     },
     [](socket_model& on, const std::string&) { return std::to_string(on.next++); }},
    {"close", [](subscribed_socket& on, const std::string&) { return gave(on.link.near.close()); },
     [](socket_model& on, const std::string&) {
       on.open = false;
       return std::string("ok");
     }},
};

// The texts that the peer gets before the close frame.
std::string texts_until_closed(const pairing& link) {
  std::string texts;
  for (raw_frame next; (next = link.read().value()).first_byte != close_frame;) {
    if (next.first_byte == text_frame) texts += next.payload;
  }
  return texts;
}

TEST_CASE("each pair of calls on a socket and its hubs takes effect in order, whatever the budget and the caller") {
  const test_loop loop;
  const bool sends_wait = GENERATE(false, true);
  CAPTURE(sends_wait);
  const auto run = [&](const socket_call& first, const socket_call& second, const circumstance& how) {
    subscribed_socket on;
    for (const char* text : {"0", "1"}) on.link.write(text_frame, text);
    sleep(1ms).get();
    std::array<call_result, 2> results;
    const auto call_first = [&] {
      if (sends_wait) static_cast<void>(on.link.near.send_binary(past_high_water));
      on.topics.publish("a", message::text("0"));  // which the later ones must not travel with
      results[0] = first.make(on, "1");
    };
    call_after(sleep(1ms), [] {}, how, call_first, [&] { results[1] = second.make(on, "2"); });
    yield().get();
    const xfuture<void> closing = on.link.near.close();
    const std::string sent = texts_until_closed(on.link);
    on.link.write(close_frame, "");
    closing.get();
    return std::optional(strings{results[0](), results[1](), sent});
  };
  check_each_pair(socket_calls, sends_wait ? budgets::spent_and_full : budgets::all, run,
                  [](const socket_call& first, const socket_call& second) {
                    socket_model model;
                    return strings{first.predict(model, "1"), second.predict(model, "2"), model.sent};
                  });
}

TEST_CASE("a publication on the socket's loop does not disturb the order of another thread's calls") {
  const test_loop loop;
  const subscribed_socket on;
  std::jthread([&] {
    on.topics.publish("a", message::text("1"));
    static_cast<void>(on.link.near.send_text("2"));
    on.other_topics.publish("a", message::text("3"));
    on.topics.publish("a", message::text("4"));
  }).join();
  on.topics.publish("a", message::text("5"));
  on.link.near.send_text("6").get();
  static_cast<void>(on.link.near.close().canceller());
  CHECK(texts_until_closed(on.link) == "123456");
}

TEST_CASE("publications behind a send that waits count as backlog, and go on if it is withdrawn") {
  const test_loop loop;
  const hub topics({.max_backlog = 625});
  const pairing link(role::server, never_pings);
  const subscription membership = topics.subscribe("a", link.near);
  link.near.send_binary(past_high_water).get();
  const xfuture<void> waiting = link.near.send_text("w");
  if (GENERATE(true, false)) {
    topics.publish("a", message::text("p"));
    waiting.cancel();
    static_cast<void>(link.near.close().canceller());
    CHECK(texts_until_closed(link) == "p");
  } else {
    for (int count = 0; count < 1000; ++count) topics.publish("a", message::text("p"));
    REQUIRE(link.near.closed().done());
    CHECK(link.near.closed().get().code == 1008);
    CHECK(texts_until_closed(link) == 'w' + std::string(39, 'p'));  // each counts 257 bytes
  }
}

TEST_CASE("a lone send may pass max_unsent behind a publication that waits") {
  const test_loop loop;
  const subscribed_socket on;
  on.link.near.send_binary(past_high_water).get();
  on.topics.publish("a", message::binary(past_high_water));
  const xfuture<void> lone = on.link.near.send_binary(std::string(std::size_t{16} << 20, 'x'));
  for (int count = 0; count < 2; ++count) CHECK(on.link.read()->payload.size() == past_high_water.size());
  CHECK(error_kind_of(lone) == "none");
  on.link.far.abort();
}

TEST_CASE("a subscriber that is counted gets what is published next") {
  runtime workers(1);
  const hub topics;
  const pairing link = workers.spawn([] { return pairing(); }).get();
  subscription membership;
  race([&] { membership = {}; },
       [&] {
         link.near.send_text("after").get();
         const bool got_it = link.next() == "text news";
         if (got_it) link.next();
         return got_it;
       },
       [&] { membership = topics.subscribe("a", link.near); },
       [&] {
         workers
             .spawn([&] {
               while (topics.subscribers("a") == 0) std::this_thread::yield();
               topics.publish("a", message::text("news"));
             })
             .get();
       });
}

TEST_CASE("a pending receive keeps its socket open, whichever thread called it") {
  test_loop loop;
  pairing link(role::server, never_pings);
  xfuture<detail::received> waiting;
  const auto receive_and_drop = [&] { waiting = std::exchange(link.near, {}).receive(); };
  GENERATE(false, true) ? std::jthread(receive_and_drop).join() : receive_and_drop();
  loop.advance(1s);
  REQUIRE_FALSE(waiting.done());
  if (GENERATE(true, false)) {
    link.write(text_frame, "still open");
    CHECK(waiting.get().value().view() == "still open");
  } else {
    waiting.cancel();
    CHECK(ending_of(waiting) == cancelled);
  }
  CHECK(link.next() == "close 1000 ");
}

TEST_CASE("the listener of a cancelled receive may wait for a lock that the loop holds while it receives") {
  runtime workers(1);
  const pairing link = workers.spawn([] { return pairing(); }).get();
  xfuture<detail::received> waiting;
  workers.spawn([&] { waiting = link.near.receive(); }).get();
  std::timed_mutex shared;
  bool got_the_lock = false;
  const xfuture<detail::received> heard = waiting.finally(
      [&] { got_the_lock = std::unique_lock(shared, std::chrono::system_clock::now() + 5s).owns_lock(); });
  std::latch locked(1);
  const xfuture<void> next = workers.spawn([&] {
    const std::lock_guard guard(shared);
    locked.count_down();
    while (!xf::detail::access::state_of(waiting)->cancel_requested()) std::this_thread::yield();
    std::this_thread::sleep_for(20ms);  // for the canceller to get as far as it will
    link.near.receive().cancel();
  });
  locked.wait();
  waiting.cancel();
  next.get();
  CHECK(ending_of(heard) == cancelled);
  CHECK(got_the_lock);
}

TEST_CASE("a socket whose reading has paused still finds that its peer has gone") {
  test_loop loop;
  const pairing link;
  for (int count = 0; count < 2; ++count) link.write(binary_frame, std::string(70'000, 'x'));
  link.far.close().get();
  CHECK(link.near.closed().get().code == 1006);
  CHECK(loop.elapsed() < 61s);
}

}  // namespace
}  // namespace xf::websocket::test
