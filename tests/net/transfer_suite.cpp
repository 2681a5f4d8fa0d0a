// What every kind of stream does while it is open.
#include <array>
#include <random>

#include "tests/net/helpers.hpp"

namespace xf::net::test {
namespace {

using enum stream_condition;

constexpr stream_options small_buffers{.read_buffer = kibibyte, .high_water = kibibyte};

TEST_CASE("bytes arrive in order, both ways at once") {
  on_each_connection([](connection& c) {
    const std::array arrivals = {receive_all(c.near), receive_all(c.far)};
    std::size_t sent = 0;
    for (const std::size_t size : {1, 0, 2048, 2049, 7, 100'000, 3, 3'000'000, 5}) {
      const std::array sends = {c.near.send(flood().slice(sent, size)), c.far.send(flood().slice(sent, size))};
      for (const auto& send : sends) value(send);
      sent += size;
    }
    value(c.near.shutdown_write());
    value(c.far.shutdown_write());
    for (const auto& arrival : arrivals) CHECK((bytes(value(arrival).data) == pattern(sent)));
  });
}

TEST_CASE("a receive that can finish at once is complete at birth, and so is a send") {
  on_each_connection([](connection& c) {
    CHECK(c.near.send("now").done());
    value(c.far.wait(readable));
    const auto receive = c.far.receive();
    CHECK(receive.done());
    CHECK(text(receive) == "now");
  });
}

TEST_CASE("receives of every form are served in order") {
  on_each_connection([](connection& c) {
    const std::array receives = {c.far.receive_exactly(3), c.far.receive_until("\r\n"), c.far.receive_exactly(0),
                                 c.far.receive(), c.far.receive()};
    for (const char letter : std::string("abcd\re\r\nf")) {
      value(c.near.send(std::string(1, letter)));
      run_queued();
    }
    value(c.near.shutdown_write());
    strings got;
    for (const auto& receive : receives) got.push_back(text(receive));
    CHECK(got == strings{"abc", "d\re\r\n", "", "f", "(end)"});
  });
}

TEST_CASE("a receive may ask for more than the read buffer holds") {
  on_each_connection(small_buffers, [](connection& c) {
    const std::string line = std::string(3 * mebibyte, 'x') + '\n';
    const std::array sends = {c.near.send(pattern(3 * mebibyte)), c.near.send(line)};
    CHECK((value(c.far.receive_exactly(3 * mebibyte)) == pattern(3 * mebibyte)));
    CHECK((text(c.far.receive_until("\n", line.size())) == line));
    CHECK(outcome(sends[1]) == succeeded);
  });
}

TEST_CASE("bytes that a receive refuses stay unread") {
  on_each_connection([](connection& c) {
    value(c.near.send("12345;678"));
    value(c.near.shutdown_write());
    CHECK_THAT(message_of(c.far.receive_until(";", 5)), Catch::Matchers::EndsWith("no delimiter within 5 bytes"));
    CHECK(fault(c.far.receive_until("5;", 5)) == "range");
    CHECK(text(c.far.receive_until(";", 6)) == "12345;");
    CHECK(fault(c.far.receive_until(";")) == "closed");
    CHECK(fault(c.far.receive_exactly(4)) == "closed");
    CHECK(text(c.far.receive_exactly(3)) == "678");
    CHECK(text(c.far.receive_exactly(1)) == "(end)");
    CHECK(text(c.far.receive_until(";")) == "(end)");
    CHECK(text(c.far.receive()) == "(end)");
  });
}

TEST_CASE("a cancelled receive loses no bytes") {
  on_each_connection([](connection& c) {
    const auto idle = c.far.receive();
    idle.cancel();
    value(c.near.send("half"));
    CHECK(outcome(idle) == cancelled);
    value(c.far.wait(readable));

    const std::array receives = {c.far.receive_exactly(100), c.far.receive_until("\n"), c.far.receive_exactly(4)};
    CHECK(stays_pending(receives[2]));
    receives[1].cancel();
    receives[0].cancel();
    CHECK(outcome(receives[0]) == cancelled);
    CHECK(outcome(receives[1]) == cancelled);
    CHECK(text(receives[2]) == "half");
  });
}

TEST_CASE("on its loop a stream is read without futures") {
  on_each_connection([](connection& c) {
    CHECK(c.far.buffer().empty());
    CHECK(c.near.try_send("hello") == 5);
    value(c.far.wait(readable));
    CHECK(c.far.buffer() == "hello");
    CHECK(c.far.pullup(2) == "he");

    CHECK_FALSE(c.far.pullup(11));
    const auto enough = c.far.wait(readable);
    CHECK(stays_pending(enough));
    CHECK(c.near.try_send(" world") == 6);
    value(enough);
    CHECK(c.far.pullup(11) == "hello world");

    c.far.consume(6);
    std::string into(3, '\0');
    CHECK(c.far.read(into) == 3);
    CHECK(into == "wor");
    CHECK(c.far.read(into) == 2);
    CHECK(c.far.read(into) == 0);
  });
}

TEST_CASE("bytes taken by hand do not confuse a waiting receive") {
  on_each_connection([](connection& c) {
    value(c.near.send("abcdef"));
    value(c.far.wait(readable));
    const auto line = c.far.receive_until("\n");
    c.far.consume(5);
    value(c.near.send("\nghijkl"));
    CHECK(text(line) == "f\n");
  });
}

TEST_CASE("try_send takes only what fits below the high-water mark") {
  on_each_connection(small_buffers, [](connection& c) {
    const bytes data = pattern(3 * kibibyte);
    CHECK(c.near.try_send(data.view()) == kibibyte);
    CHECK(c.near.try_send("x") == 0);
    const auto room = c.near.wait(writable);
    CHECK_FALSE(room.done());
    value(room);
    const auto rest = c.near.send(data.slice(kibibyte));
    CHECK(c.near.try_send("x") == 0);
    CHECK((value(c.far.receive_exactly(data.size())) == data));
    CHECK(outcome(rest) == succeeded);
  });
}

TEST_CASE("a condition resolves when it holds, and takes nothing") {
  on_each_connection([](connection& c) {
    CHECK(c.near.wait(writable).done());
    CHECK(c.near.wait(drained).done());
    const auto bytes_came = c.far.wait(readable);
    const auto end_came = c.far.wait(ended);
    const auto withdrawn = c.far.wait(readable);
    withdrawn.cancel();
    CHECK(outcome(withdrawn) == cancelled);
    CHECK(stays_pending(bytes_came));

    value(c.near.send("kept"));
    const auto all_out = c.near.wait(drained);
    CHECK_FALSE(all_out.done());
    value(all_out);
    value(bytes_came);
    CHECK(stays_pending(end_came));
    value(c.near.shutdown_write());
    value(end_came);
    CHECK(fault(c.near.wait(writable)) == "closed");
    CHECK(text(c.far.receive()) == "kept");
    CHECK(c.far.wait(readable).done());
  });
}

TEST_CASE("reading pauses when the buffer is full, and that holds the sender back") {
  on_each_connection([](connection& c) {
    const auto send = c.near.send(flood());
    const std::array conditions = {c.near.wait(writable), c.near.wait(drained)};
    value(c.far.wait(readable));
    for (int round = 0; round < 100; ++round) run_queued();
    CHECK_FALSE(send.done());
    for (const auto& condition : conditions) CHECK_FALSE(condition.done());
    CHECK(c.far.buffer().size() <= stream_options().read_buffer + (2 * mebibyte));

    CHECK((value(c.far.receive_exactly(flood().size())) == flood()));
    value(send);
    for (const auto& condition : conditions) value(condition);
  });
}

TEST_CASE("a buffer that has been full once is never overrun by much again") {
  on_each_connection([](connection& c) {
    const auto send = c.near.send(flood());
    const std::size_t full = stream_options().read_buffer;
    std::size_t taken = 0;
    for (int fill = 0; fill < 4; ++fill) {
      while (c.far.buffer().size() < full) value(sleep(100us));
      for (int round = 0; round < 20; ++round) run_queued();
      const std::size_t held = c.far.buffer().size();
      if (fill != 0) CHECK(held <= 2 * full);
      c.far.consume(held);
      taken += held;
    }
    CHECK((value(c.far.receive_exactly(flood().size() - taken)) == flood().slice(taken, flood().size() - taken)));
    value(send);
  });
}

TEST_CASE("a send past the hard limit fails, and the stream goes on") {
  on_each_connection({.high_water = kibibyte, .max_unsent = 64 * kibibyte}, [](connection& c) {
    const std::size_t size = GENERATE(1, 5000);
    std::vector<xfuture<void>> sends;
    while (sends.empty() || sends.back().state() != future_state::failed) {
      REQUIRE(sends.size() < 2000);
      sends.push_back(c.near.send(flood().slice(sends.size() * size, size)));
    }
    CHECK(fault(sends.back()) == "again");
    sends.pop_back();
    CHECK(sends.size() * size <= 64 * kibibyte);
    CHECK((sends.size() + 2) * (size + 256) > 64 * kibibyte);
    const auto finished = c.near.shutdown_write();
    check_receives(c.far, pattern(sends.size() * size).text());
    CHECK(std::ranges::all_of(sends, [](const auto& send) { return send.state() == succeeded; }));
    value(finished);
  });
}

TEST_CASE("a send that still waits is cancelled cleanly") {
  on_each_connection(small_buffers, [](connection& c) {
    const std::array sends = {c.near.send(pattern(kibibyte)), c.near.send(pattern(4 * kibibyte)), c.near.send("one"),
                              c.near.send("two")};
    sends[1].cancel();
    sends[2].cancel();
    const auto finished = c.near.shutdown_write();
    check_receives(c.far, pattern(kibibyte).text() + "two");
    CHECK(outcome(sends[1]) == cancelled);
    CHECK(outcome(sends[2]) == cancelled);
    value(finished);
  });
}

TEST_CASE("a send that is cancelled just as its turn comes does not begin") {
  on_each_connection(small_buffers, [](connection& c) {
    const std::array sends = {c.near.send(pattern(kibibyte)), c.near.send("x"), c.near.send(pattern(4 * kibibyte))};
    const xf::test::listener on_second(sends[1], [&] { sends[2].cancel(); });
    const auto finished = c.near.shutdown_write();
    check_receives(c.far, pattern(kibibyte).text() + "x");
    CHECK(outcome(sends[2]) == cancelled);
    value(finished);
  });
}

TEST_CASE("cancelling a send that has begun aborts the stream") {
  on_each_connection(sends_behind_a_flood, [](connection& c) {
    const auto torn = c.near.send(flood().slice(1));
    const auto next = c.near.send("next");
    value(c.far.wait(readable));
    torn.cancel();
    CHECK(outcome(torn) == cancelled);
    CHECK(fault(next) == "closed");
    CHECK_THAT(message_of(c.near.send("more")), Catch::Matchers::EndsWith("after a part of it had gone out"));

    const delivery all = value(receive_all(c.far));
    CHECK(flood().view().substr(1).starts_with(all.data));
    if (c.kind.shows_abort) CHECK(all.ending != "end");
  });
}

TEST_CASE("a peer that takes nothing for the write timeout is aborted") {
  on_each_connection({.write_timeout = 60ms}, [](connection& c) {
    if (GENERATE(false, true)) value(c.far.shutdown_write());
    const auto send = c.near.send(flood());
    const auto all_out = c.near.wait(drained);
    CHECK(fault(send) == "timeout");
    CHECK_THAT(message_of(send), Catch::Matchers::EndsWith("the peer took nothing within the write timeout"));
    CHECK(fault(all_out) == "timeout");
    CHECK(fault(c.near.close()) == "timeout");
  });
}

TEST_CASE("a slow reader that keeps moving is not aborted") {
  on_each_connection({.write_timeout = 200ms}, [](connection& c) {
    const auto send = c.near.send(flood());
    std::size_t taken = 0;
    for (const auto until = clock::after(400ms); clock::now() < until && taken < flood().size();) {
      sleep(20ms).get();
      taken += value(c.far.receive())->size();
    }
    CHECK((value(c.far.receive_exactly(flood().size() - taken)) == flood().slice(taken)));
    CHECK(outcome(send) == succeeded);
  });
}

TEST_CASE("a stream with nothing to send has no write timeout") {
  on_each_connection({.write_timeout = 1ms}, [](connection& c) {
    value(c.near.send("one"));
    CHECK(fault(timeout(c.near.receive(), 150ms)) == "timeout");
    value(c.near.send("two"));
    CHECK(text(c.far.receive_exactly(6)) == "onetwo");
  });
}

constexpr int messages_of_a_sender = 40;

std::string message(int sender, int number) {
  return std::string(1 + (number * 977 % 9000), static_cast<char>('a' + sender)) + std::to_string(number) + '\n';
}

xfuture<void> send_messages(stream to, int sender) {
  for (int number = 0; number < messages_of_a_sender; number += 2) {
    const xfuture<void> first = to.send(message(sender, number));
    co_await to.send(message(sender, number + 1));
    co_await first;
  }
}

TEST_CASE("sends from several tasks and threads arrive whole, and each sender's in order") {
  const auto check = [](connection& c) {
    const runtime others(2);
    const std::array senders = {send_messages(c.near, 0), send_messages(c.near, 1),
                                others.spawn([to = c.near] { return send_messages(to, 2); }),
                                others.spawn([to = c.near] { return send_messages(to, 3); })};
    std::array<int, senders.size()> next{};
    for (std::size_t left = senders.size() * messages_of_a_sender; left != 0; --left) {
      const std::string got = text(c.far.receive_until("\n"));
      const int sender = got[0] - 'a';
      REQUIRE((got == message(sender, next.at(sender)++)));
    }
    for (const auto& sender : senders) value(sender);
  };
  on_each_connection(small_buffers, check, timing::real);
}

TEST_CASE("a plain thread blocks on a stream, and its cancelled receives lose nothing") {
  on_each_transport([](const transport_kind& kind) {
    const runtime other(1);
    const auto [near, far] = value(other.spawn([&] { return kind.connect({}); }));
    CHECK(near.loop() == other.at(0));
    std::string got;
    for (std::size_t sent = 0; sent < 300; ++sent) {
      const auto receive = far.receive();
      value(near.send(flood().slice(sent, 1)));
      receive.cancel();
      if (outcome(receive) != cancelled) got += text(receive);
    }
    value(near.close());
    for (std::optional<bytes> data; (data = value(far.receive()));) got += data->view();
    CHECK((bytes(got) == pattern(300)));
  });
}

TEST_CASE("a task whose operations all end at once starves nobody, and can be cancelled") {
  using operation = xfuture<void> (*)(stream);
  const operation repeat = GENERATE(
      as<operation>(),
      +[](stream on) -> xfuture<void> {
        for (;;) co_await on.send({});
      },
      +[](stream on) -> xfuture<void> {
        for (;;) co_await on.receive_exactly(0);
      },
      +[](stream on) -> xfuture<void> {
        for (;;) co_await on.wait(writable);
      });
  const auto check = [&](connection& c) {
    const auto busy = repeat(c.near);
    value(c.far.send("through"));
    value(c.near.wait(readable));
    CHECK_FALSE(busy.done());
    busy.cancel();
    CHECK(outcome(busy) == cancelled);
    value(c.near.send("usable"));
    CHECK(text(c.far.receive_exactly(6)) == "usable");
  };
  on_each_connection({}, check, timing::real);
}

TEST_CASE("misuse of a stream is refused with an error") {
  on_each_connection([](connection& c) {
    CHECK(fault(c.near.receive_until({})) == "argument");
    constexpr std::size_t most = 1024 * mebibyte;
    CHECK(fault(timeout(c.near.receive_exactly(most), 1ms)) == "timeout");
    CHECK(fault(c.near.receive_exactly(most + 1)) == "range");
    CHECK_FALSE(c.near.pullup(most));
    CHECK(thrown_kind([&] { c.near.pullup(most + 1); }) == "range");
    CHECK(thrown_kind([&] { c.near.consume(1); }) == "range");

    strings elsewhere;
    std::jthread([&] {
      elsewhere = {thrown_kind([&] { c.near.try_send("x"); }), thrown_kind([&] { c.near.buffer(); }),
                   thrown_kind([&] { c.near.pullup(1); }),     thrown_kind([&] { c.near.read({}); }),
                   thrown_kind([&] { c.near.consume(0); }),    thrown_kind([&] { c.near.local(); })};
    }).join();
    CHECK(elsewhere == strings(6, "state"));

    const stream taken = std::move(c.near);
    CHECK_FALSE(c.near.valid());
    CHECK(thrown_kind([&] { value(c.near.send("x")); }) == "state");
    CHECK(thrown_kind([&] { value(c.near.receive()); }) == "state");
    CHECK(thrown_kind([&] { value(c.near.close()); }) == "state");
    CHECK(thrown_kind([&] { c.near.abort(); }) == "state");
  });
}

// Makes random calls on both ends, and keeps what they say was sent and received.
class random_use {
 public:
  random_use(connection& ends, unsigned seed) : ends_(ends), random_(seed) {}

  void step() {
    switch (below(8)) {
      case 0:
      case 1: return send();
      case 2: return receives_.push_back(ends_.far.receive());
      case 3: return receives_.push_back(ends_.far.receive_exactly(size()));
      case 4: return receives_.push_back(ends_.far.receive_until(pattern(1), size()));
      case 5: return cancel_one();
      default: spawn([] { return resolved(); }).get();
    }
  }

  void check() {
    const auto finished = ends_.near.shutdown_write();
    std::string got;
    for (const auto& receive : receives_) {
      const std::string kind = fault(receive);
      if (kind == "none") got += receive.get().value_or(bytes()).text();
      REQUIRE((kind == "none" || kind == "cancelled" || kind == "range" || kind == "closed"));
    }
    got += value(receive_all(ends_.far)).data;
    value(finished);
    std::string sent;
    for (const auto& [data, send] : sends_) {
      if (outcome(send) == succeeded) sent += data.view();
    }
    CHECK(got.size() == sent.size());
    CHECK((got == sent));
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t size() { return below(std::size_t{2} << below(15)); }

  void send() {
    bytes data = flood().slice(below(mebibyte), size());
    if (below(4) == 0) {
      sends_.emplace_back(data.slice(0, ends_.near.try_send(data.view())), resolved());
    } else {
      sends_.emplace_back(data, ends_.near.send(data));
    }
  }

  void cancel_one() {
    if (!receives_.empty())
      receives_[receives_.size() - 1 - below(std::min<std::size_t>(4, receives_.size()))].cancel();
    // Only one that is behind another is sure not to have begun.
    const auto waits = [](const auto& each) { return !each.second.done(); };
    if (std::ranges::count_if(sends_, waits) > 1 && waits(sends_.back())) sends_.back().second.cancel();
  }

  connection& ends_;
  std::minstd_rand random_;
  std::vector<std::pair<bytes, xfuture<void>>> sends_;
  std::vector<xfuture<std::optional<bytes>>> receives_;
};

TEST_CASE("random sends, receives and cancels deliver exactly what was sent") {
  const unsigned seed = GENERATE(range(1U, 13U));
  CAPTURE(seed);
  const stream_options options{.read_buffer = std::size_t{64} << (seed % 4 * 3),
                               .high_water = std::size_t{128} << (seed % 3 * 4)};
  on_each_connection(options, [&](connection& c) {
    random_use use(c, seed);
    for (int step = 0; step < 300; ++step) use.step();
    use.check();
  });
}

}  // namespace
}  // namespace xf::net::test
