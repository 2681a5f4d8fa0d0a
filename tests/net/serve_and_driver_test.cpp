#include <linux/io_uring.h>
#include <sys/ioctl.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "net/internal/stream_core.hpp"
#include "tests/net/raw_socket.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/sanitized.hpp"

namespace {
thread_local bool next_ring_is_tiny = false;
}

// The real queues overflow only with thousands of sockets. Weak, for a build without liburing.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] int __real_io_uring_queue_init_params(unsigned entries, void* ring, io_uring_params* wishes);
extern "C" int __wrap_io_uring_queue_init_params(unsigned entries, void* ring, io_uring_params* wishes) {
  if (std::exchange(next_ring_is_tiny, false)) entries = wishes->cq_entries = 4;
  return __real_io_uring_queue_init_params(entries, ring, wishes);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace xf::net::test {
namespace {

xfuture<void> echo(stream peer) {
  while (auto data = co_await peer.receive()) co_await peer.send(std::move(*data));
  co_await peer.close();
}

std::string round_trip(const stream& client, const std::string& line) {
  value(client.send(line + '\n'));
  return text(client.receive_until("\n"));
}

TEST_CASE("serve runs a task for each connection, and resolves when the listener and they have ended") {
  const loop own;
  const listener server = listen(either_family());
  bool handler_is_gone = false;
  const auto served = serve(
      server, [guard = on_destruction([&] { handler_is_gone = true; })](stream peer) { return echo(std::move(peer)); });
  const std::array clients = {value(dial(server.local())), value(dial(server.local()))};
  CHECK(round_trip(clients[1], "second") == "second\n");
  CHECK(round_trip(clients[0], "first") == "first\n");

  value(server.close());
  value(clients[0].close());
  CHECK(stays_pending(served));
  CHECK(round_trip(clients[1], "still") == "still\n");
  CHECK_FALSE(handler_is_gone);
  value(clients[1].close());
  value(served);
  CHECK(handler_is_gone);
}

TEST_CASE("cancelling serve frees the port, cancels the handlers and waits for them") {
  const loop own;
  const captured_log log;
  const auto wound_down = make_promise<void>();
  listener server = listen("127.0.0.1:0");
  const address where = server.local();
  const auto handler = [&](stream peer) {
    return with_cleanup([peer] { return echo(peer); }, [&] { return wound_down.future; });
  };
  const auto served = serve(std::move(server), handler, {.max_connections = GENERATE(as<std::size_t>(), 1, 2)});
  const stream client = value(dial(where));
  CHECK(round_trip(client, "up") == "up\n");

  served.cancel();
  CHECK(stays_pending(served));
  CHECK(listen(where).local() == where);
  wound_down.promise.resolve();
  CHECK(outcome(served) == cancelled);
  CHECK(text(client.receive()) == "(end)");
  CHECK(log.lines.empty());
}

TEST_CASE("a stopping loop ends serve") {
  loop own;
  const captured_log log;
  const listener server = listen("127.0.0.1:0");
  const auto served = serve(server, echo);
  const stream client = value(dial(server.local()));
  CHECK(round_trip(client, "up") == "up\n");
  own.stop();
  CHECK(served.done());
  CHECK(served.state() != future_state::failed);
  CHECK(log.lines.empty());
}

TEST_CASE("past max_connections, new ones stay in the backlog") {
  const loop own;
  const listener server = listen(either_family());
  const auto served = serve(server, echo, {.max_connections = 2});
  const std::array first = {value(dial(server.local())), value(dial(server.local()))};
  for (const stream& client : first) CHECK(round_trip(client, "in") == "in\n");

  const std::size_t before = open_descriptors();
  const stream third = value(dial(server.local()));
  value(third.send("late"));
  const auto answer = third.receive();
  CHECK(stays_pending(answer));
  CHECK(open_descriptors() == before + 1);
  value(first[0].close());
  CHECK(text(answer) == "late");
}

TEST_CASE("a handler's failure is logged by its kind, and disturbs no other") {
  std::vector<std::pair<log_level, std::string>> lines;
  const auto restore = on_destruction([earlier = set_log_sink([&](log_level level, std::string_view line) {
                                         lines.emplace_back(level, line);
                                       })]() mutable { set_log_sink(std::move(earlier)); });
  const loop own;
  const listener server = listen("127.0.0.1:0");
  unique_function<xfuture<void>(stream)> behaviour = echo;
  const auto served = serve(server, [&](stream peer) { return behaviour(std::move(peer)); });
  const stream bystander = value(dial(server.local()));
  CHECK(round_trip(bystander, "before") == "before\n");

  const auto check_logged = [&](log_level level, const std::string& message) {
    const stream client = value(dial(server.local()));
    CHECK(text(client.receive()) == "(end)");
    run_queued();
    REQUIRE(lines.size() == 1);
    CHECK(lines[0].first == level);
    CHECK(lines[0].second == "connection from " + client.local().text() + ": " + message);
    lines.clear();
  };
  using enum error_kind;
  for (const error_kind kind : {io, timeout, error_kind::closed, protocol, range, error_kind::cancelled}) {
    behaviour = [kind](const stream& /*peer*/) { return failed<void>(error(kind, "", "it broke")); };
    const bool routine = kind == io || kind == timeout || kind == error_kind::closed;
    check_logged(routine ? log_level::info : log_level::error, "it broke");
  }
  behaviour = [](const stream& /*peer*/) -> xfuture<void> { throw std::runtime_error("a bug"); };
  check_logged(log_level::error, "a bug");
  CHECK(round_trip(bystander, "after") == "after\n");
}

TEST_CASE("serve refuses what it cannot use") {
  const loop own;
  const listener server = listen("127.0.0.1:0");
  CHECK(fault(serve({}, echo)) == "argument");
  CHECK(fault(serve(server, {})) == "argument");
  CHECK(fault(serve(server, echo, {.max_connections = 0})) == "argument");
  xfuture<void> without_a_loop;
  std::jthread([&] { without_a_loop = serve(server, echo); }).join();
  CHECK(fault(without_a_loop) == "state");
}

std::size_t resident_size() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::size_t>(::getpagesize());
}

xfuture<void> send_floods(stream to, std::size_t volume) {
  for (std::size_t sent = 0; sent < volume; sent += flood().size()) co_await to.send(flood().slice(0, volume - sent));
  co_await to.shutdown_write();
}

TEST_CASE("a gibibyte is echoed in flat memory") {
  constexpr std::size_t volume = (sanitized ? 64 : 1024) * mebibyte;
  const loop own;
  const listener server = listen("127.0.0.1:0");
  const auto served = serve(server, echo);
  const stream client = value(dial(server.local()));
  const auto sending = send_floods(client, volume);

  const std::size_t resident_before = resident_size();
  const allocation_counter allocations;
  std::size_t arrived = 0;
  std::size_t wrong_pieces = 0;
  for (std::size_t piece = 0; arrived < volume; arrived += piece) {
    const bytes data = value(client.receive_exactly(mebibyte)).value();
    piece = data.size();
    if (data != flood().slice(arrived % flood().size(), piece)) ++wrong_pieces;
    if (arrived % (32 * mebibyte) != 31 * mebibyte) continue;
    REQUIRE(allocations.kept() < 200);
    if (!sanitized) REQUIRE(resident_size() < resident_before + (48 * mebibyte));
  }
  CHECK(wrong_pieces == 0);
  CHECK(text(client.receive()) == "(end)");
  value(sending);
}

xfuture<void> converse(listener server, std::string& heard) {
  const stream client = co_await dial(server.local());
  const stream accepted = co_await server.accept();
  const auto head = accepted.receive_until(":");
  co_await client.send("head:");
  co_await client.send(pattern(40 * kibibyte));
  co_await client.send("tail");
  co_await client.shutdown_write();
  heard += (co_await head).value().view();
  while (const auto data = co_await accepted.receive()) heard += data->view();
  co_await accepted.close();
  co_await client.close();
}

TEST_CASE("whichever allocation fails, a conversation ends with an error, garbles nothing and leaks nothing") {
  using shortage = failing_allocation::shortage;
  const shortage kind = GENERATE(shortage::once, shortage::lasting);
  const std::string expected = "head:" + pattern(40 * kibibyte).text() + "tail";
  const captured_log log;
  const loop own;
  const std::size_t before = open_descriptors();
  std::string heard;
  heard.reserve(expected.size());
  xfuture<void> conversation;

  const std::size_t failures = fail_each_allocation(
      [&] {
        conversation = converse(listen("127.0.0.1:0", {.stream = {.read_buffer = 8 * kibibyte}}), heard);
        conversation.wait_for(30s);
      },
      [&](bool met_failure) {
        CHECK(expected.starts_with(heard));
        REQUIRE(conversation.done());
        if (conversation.valid() && conversation.result()) {
          CHECK((heard == expected));
        } else {
          CHECK(met_failure);
        }
        conversation = {};
        heard.clear();
        for (const auto until = clock::after(10s); open_descriptors() != before && clock::now() < until;) run_queued();
        REQUIRE(open_descriptors() == before);
      },
      kind);
  CHECK(failures > 10);
}

TEST_CASE("a send or a receive that finds no memory takes nothing") {
  on_each_connection([](connection& c) {
    const bytes message = pattern(GENERATE(as<std::size_t>(), 10, 10'000));
    std::string expected;
    xfuture<void> send;
    const auto keep_sent = [&](bool /*met_failure*/) {
      if (send.valid() && fault(std::exchange(send, {})) == "none") expected += message.view();
    };
    value(c.near.send("x"));
    expected = "x";
    CHECK(fail_each_allocation([&] { send = c.near.send(message); }, keep_sent) != 0);
    value(c.near.close());
    value(c.far.wait(stream_condition::ended));

    std::string got;
    xfuture<std::optional<bytes>> receive;
    const auto keep_received = [&](bool /*met_failure*/) {
      if (receive.valid() && receive.result()) got += text(receive);
      receive = {};
    };
    CHECK(fail_each_allocation([&] { receive = c.far.receive_exactly(5); }, keep_received) != 0);
    CHECK(fail_each_allocation([&] { receive = c.far.receive(); }, keep_received) != 0);
    CHECK((got == expected));
  });
}

TEST_CASE("whichever allocation fails, serve goes on") {
  const captured_log log;
  const loop own;
  const listener server = listen("127.0.0.1:0");
  const auto served = serve(server, echo);
  std::size_t skipped = 0;
  char answer = 0;
  for (bool met_failure = true; met_failure; ++skipped) {
    const descriptor client = raw_client(server);
    raw_send(client, "x");
    ::shutdown(client.get(), SHUT_WR);
    const failing_allocation failing(skipped);
    answer = 0;
    for (const auto until = clock::after(30s); clock::now() < until; served.wait_for(1ms)) {
      const ssize_t count = ::recv(client.get(), &answer, 1, MSG_DONTWAIT);
      if (count == 0 || (count < 0 && errno != EAGAIN)) break;
    }
    met_failure = failing.happened();
  }
  CHECK(skipped > 5);
  CHECK(answer == 'x');
  CHECK_FALSE(served.done());
}

// Answers each byte with one, as a protocol does: through the stream's observer, with no future.
class bouncer final : private detail::stream_observer {
 public:
  explicit bouncer(stream peer) : peer_(std::move(peer)), core_(detail::core_of(peer_)) { core_.set_observer(this); }
  bouncer(const bouncer&) = delete;
  bouncer& operator=(const bouncer&) = delete;
  ~bouncer() { core_.set_observer(nullptr); }

  int bounces = 0;

 private:
  void on_stream_event() noexcept override {
    if (core_.input().empty()) return;
    core_.output().tail().append(core_.input());
    core_.consume(core_.input().size());
    core_.flush_soon();
    ++bounces;
  }

  stream peer_;
  detail::stream_core& core_;
};

TEST_CASE("in the steady state, a request allocates nothing") {
  on_each_connection([](connection& c) {
    if (c.kind.name == "test network") return;  // which keeps a queue of what is on its way
    const bouncer near(c.near);
    const bouncer far(c.far);
    const xfuture<void> never = forever();
    const auto run_until = [&](int bounces) {
      for (const auto until = clock::after(30s); far.bounces < bounces && clock::now() < until;) never.wait_for(0s);
    };
    c.near.try_send("ball");
    const allocation_counter allocations;
    run_until(100);
    const std::size_t warm = allocations.made();
    run_until(1100);
    const std::size_t made = allocations.made() - warm;
    CHECK(far.bounces >= 1100);
    if (!sanitized) CHECK(made == 0);
  });
}

TEST_CASE("more sockets may be ready at once than io_uring has buffers, or room in its queues") {
  next_ring_is_tiny = GENERATE(false, true);
  const loop own;
  const listener server = listen(either_family());
  std::vector<descriptor> clients;
  std::vector<xfuture<delivery>> arrivals;
  for (int count = 0; count < 400; ++count) {
    clients.push_back(raw_client(server));
    arrivals.push_back(receive_all(value(server.accept())));
  }
  const auto waiting = server.accept();
  run_queued();
  // The first few have more than all the buffers hold, in case the kernel reports only a few sockets at a time.
  std::vector<bytes> sent;
  for (descriptor& client : clients) {
    const bytes data = flood().slice(sent.size(), sent.size() < 40 ? 512 * kibibyte : 100);
    sent.push_back(data.slice(0, raw_send(client, data.view())));
    client = {};
  }
  const address where = server.local();
  CHECK(server.close().done());
  CHECK(listen(where).local() == where);
  for (std::size_t index = 0; index < sent.size(); ++index) {
    const delivery all = value(arrivals[index]);
    REQUIRE(all.ending == "end");
    REQUIRE((all.data == sent[index].view()));
  }
}

TEST_CASE("an end that is already waiting behind many bytes is not missed") {
  const auto set_option = [](const descriptor& socket, int name, const auto& setting) {
    REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, name, &setting, sizeof(setting)) == 0);
  };
  const bool reset = GENERATE(false, true);
  const bytes data = pattern(GENERATE(as<std::size_t>(), 1, 300 * kibibyte));
  const loop own;
  descriptor listening = raw_socket(address::parse(either_family()), ::bind);
  set_option(listening, SO_RCVBUF, int{mebibyte});
  REQUIRE(::listen(listening.get(), 1) == 0);
  const listener server = adopt_listener(listening.release(), {.stream = {.read_buffer = mebibyte}});

  descriptor client = raw_client(server);
  set_option(client, SO_SNDBUF, int{mebibyte});
  set_option(client, SO_LINGER, linger{.l_onoff = reset ? 1 : 0, .l_linger = 0});
  const std::size_t sent = raw_send(client, data.view());
  const bool tcp = server.local().family() == address_family::ipv4;
  // A reset drops what has not arrived yet. With small system buffers, not all of it can.
  int on_its_way = tcp ? 1 : 0;
  for (const auto until = clock::after(200ms); on_its_way != 0 && clock::now() < until;) {
    ::ioctl(client.get(), TIOCOUTQ, &on_its_way);
  }
  client = {};
  const delivery all = value(receive_all(value(server.accept())));
  CHECK(data.view().starts_with(all.data));
  CHECK(all.ending == (reset && tcp ? "io" : "end"));
  if (!reset) CHECK(all.data.size() == sent);
}

TEST_CASE("a send that waits for a peer that has finished sending takes no thread") {
  const auto threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
  const loop own;
  const listener server = listen(either_family());
  const descriptor client = raw_client(server);
  const stream accepted = value(server.accept());
  ::shutdown(client.get(), SHUT_WR);
  const auto before = threads();
  const auto send = accepted.send(flood());
  for (int round = 0; round < 100; ++round) run_queued();
  CHECK(threads() <= before);
  accepted.abort();
  CHECK(outcome(send) == closed);
}

TEST_CASE("a reader too slow to free room for another write still counts as moving") {
  const loop own;
  const listener server = listen("127.0.0.1:0", {.stream = {.write_timeout = 200ms}});
  const descriptor client = raw_client(server);
  const stream accepted = value(server.accept());
  const auto send = accepted.send(flood());
  std::string taken(64 * kibibyte, '\0');
  for (int round = 0; round < 16 && send.wait_for(40ms) == wait_status::timeout; ++round) {
    ::recv(client.get(), taken.data(), taken.size(), MSG_DONTWAIT);
  }
  CHECK_FALSE(send.done());
  CHECK(fault(send) == "timeout");
}

TEST_CASE("a stopping loop hands queued bytes to a peer outside it, and gives up on one that takes nothing") {
  loop own;
  const listener server = listen(new_abstract_address(), {.stream = {.close_timeout = 1h}});
  const std::array clients = {raw_client(server), raw_client(server)};
  const std::array accepted = {value(server.accept()), value(server.accept())};
  const std::array sends = {accepted[0].send(pattern(mebibyte)), accepted[1].send(flood())};
  std::string got(mebibyte + 1, '\0');
  std::jthread reader([&] { got.resize(::recv(clients[0].get(), got.data(), got.size(), MSG_WAITALL)); });
  own.stop();
  reader.join();
  CHECK((bytes(got) == pattern(mebibyte)));
  CHECK(fault(sends[0]) == "none");
  CHECK(fault(sends[1]) == "timeout");
}

}  // namespace
}  // namespace xf::net::test
