// Starting TLS: on a stream, behind a listener, and by dialling.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "core/internal/loop_core.hpp"
#include "tests/net/dns_server.hpp"
#include "tests/tls/helpers.hpp"

namespace xf::tls::test {
namespace {

using enum net::stream_condition;

connect_options to_localhost() { return {.context = trusting_client(), .server_name = "localhost"}; }

xfuture<stream> start_tls(bool as_server, const stream& plain, clock::duration timeout = 1h) {
  if (as_server) return accept(plain, server_of(), {.timeout = timeout});
  return connect(plain, {.timeout = timeout, .context = trusting_client()});
}

stream_pair over_tcp() { return value(connect_through("127.0.0.1:0", {})); }

std::string by_name(const net::listener& listener) { return "localhost:" + std::to_string(listener.local().port()); }

/// `openssl s_server`, which answers each line with its reverse.
class openssl_server {
 public:
  explicit openssl_server(const strings& flags) {
    strings words = {"openssl",
                     "s_server",
                     "-accept",
                     "127.0.0.1:0",
                     "-rev",
                     "-cert",
                     files_.write("server.pem", local_identity().cert + local_identity().key)};
    words.insert(words.end(), flags.begin(), flags.end());
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    std::array<int, 2> ends{};
    REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
    output_ = ::fdopen(ends[0], "r");
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int outcome = ::posix_spawnp(&id_, "openssl", &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
    REQUIRE(outcome == 0);

    constexpr std::string_view label = "ACCEPT ";
    for (std::array<char, 200> line{}; address.empty() && std::fgets(line.data(), line.size(), output_) != nullptr;) {
      const std::string_view said = line.data();
      if (said.starts_with(label)) address = said.substr(label.size(), said.size() - label.size() - 1);
    }
  }
  openssl_server(const openssl_server&) = delete;
  openssl_server& operator=(const openssl_server&) = delete;
  ~openssl_server() {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
    std::fclose(output_);
  }

  std::string address;

 private:
  scratch_directory files_;
  pid_t id_ = 0;
  std::FILE* output_ = nullptr;
};

TEST_CASE("TLS starts in the middle of a plain conversation, whether or not the hello has come") {
  const loop own;
  const auto [near, far] = over_tcp();
  value(near.send("STARTTLS\n"));
  CHECK(text(far.receive_until("\n")) == "STARTTLS\n");
  value(far.send("go\n"));
  xfuture<stream> server;
  if (GENERATE(true, false)) server = accept(far, server_of());
  CHECK(text(near.receive_until("\n")) == "go\n");
  const auto client = connect(near, to_localhost());
  if (!server.valid()) {
    value(far.wait(readable));
    server = accept(far, server_of());
  }
  exchange(value(client), value(server));
  CHECK(client.get().peer() == server.get().local());
}

TEST_CASE("TLS refuses to start over unread plaintext, or a pending operation") {
  const loop own;
  const bool as_server = GENERATE(true, false);
  const auto [near, far] = over_tcp();
  SECTION("plaintext") {
    value(near.send("smuggled\n"));
    value(far.wait(readable));
    const auto refused = start_tls(as_server, far);
    CHECK(fault(refused) == "state");
    CHECK_THAT(message_of(refused), EndsWith("the stream still has unread plaintext"));
  }
  SECTION("a receive, a send or another handshake") {
    const int kind = GENERATE(0, 1, 2);
    any_future earlier;
    if (kind == 0) earlier = far.receive();
    if (kind == 1) earlier = far.send(flood());
    if (kind == 2) earlier = start_tls(true, far);
    CHECK(fault(start_tls(as_server, far)) == "state");
    CHECK(outcome(earlier) == closed);
  }
  CHECK(outcome(far.send("late")) == closed);
}

TEST_CASE("TLS runs inside TLS") {
  const loop own;
  const handshakes outer = shake(server_of(), to_localhost());
  const auto server = accept(outer.server.get(), server_of());
  const stream client = value(connect(outer.client.get(), to_localhost()));
  const auto send = client.send(pattern(2 * mebibyte));
  const auto gone = client.close();
  check_receives(value(server), pattern(2 * mebibyte).text());
  value(send);
  value(gone);
}

TEST_CASE("a handshake that ends early has closed its socket by then") {
  const loop own;
  const bool as_server = GENERATE(true, false);
  const auto [near, far] = over_tcp();
  const std::size_t before = open_descriptors();
  const auto then_closed = [&](const xfuture<stream>& handshake) {
    std::size_t at_end = 0;
    const xf::test::listener note(handshake, [&] { at_end = open_descriptors(); });
    outcome(handshake);
    CHECK(at_end == before - 1);
    CHECK(outcome(far.send("late")) == closed);
    return handshake.state() == cancelled ? "cancelled" : fault(handshake) + ", " + message_of(handshake);
  };
  const std::string with = "TLS handshake with " + far.peer().text() + ": ";

  SECTION("by a request") {
    const auto handshake = start_tls(as_server, far);
    CHECK(stays_pending(handshake));
    std::jthread([&] { handshake.cancel(); }).join();
    CHECK(then_closed(handshake) == "cancelled");
  }
  SECTION("by its deadline") {
    CHECK(then_closed(start_tls(as_server, far, 20ms)) == "timeout, " + with + "the handshake took too long");
  }
  SECTION("because the peer has left") {
    const auto handshake = start_tls(as_server, far);
    const auto finished = near.shutdown_write();
    CHECK(then_closed(handshake) == "closed, " + with + "the peer closed the connection during the handshake");
  }
  SECTION("because the peer speaks HTTP") {
    const auto handshake = start_tls(as_server, far);
    value(near.send(as_server ? "OPTIONS * HTTP/1.1\r\n\r\n" : "HTTP/1.1 400 Bad Request\r\n\r\n"));
    CHECK(then_closed(handshake) == "protocol, " + with + "the peer speaks plain HTTP, not TLS");
  }
  SECTION("because the peer speaks something else") {
    const auto handshake = start_tls(as_server, far);
    value(near.send("hi\n"));
    CHECK(then_closed(handshake) == "protocol, " + with + "the peer does not speak TLS");
  }
}

TEST_CASE("a handshake with a silent peer takes its whole time limit, and no more") {
  const test_loop own;
  const auto [near, far] = net::make_pipe();
  const bool as_server = GENERATE(true, false);
  CHECK(error_kind_of(as_server ? accept(far, server_of()) : connect(far, to_localhost())) == "timeout");
  CHECK((own.elapsed() >= 10s && own.elapsed() <= 10s + 100ms));
}

TEST_CASE("another thread may start a handshake, and cancel it before the loop has seen it") {
  const loop own;
  const auto ends = net::make_pipe();
  xfuture<stream> handshake;
  std::jthread([&] {
    handshake = start_tls(true, ends.second);
    handshake.cancel();
  }).join();
  CHECK(outcome(handshake) == cancelled);
  CHECK(outcome(ends.second.send("late")) == closed);

  const auto more = net::make_pipe();
  std::jthread([&] { handshake = start_tls(true, more.second); }).join();
  const stream client = value(connect(more.first, to_localhost()));
  exchange(client, value(handshake));
}

TEST_CASE("a loop that stops ends its handshakes and listeners") {
  const std::size_t before = open_descriptors();
  loop own;
  const net::listener listener = listen("127.0.0.1:0", server_of());
  const stream silent = value(net::dial(listener.local()));
  const stream unaccepted = value(dial(listener.local(), {.context = trusting_client()}));
  const auto ends = over_tcp();
  const auto handshake = start_tls(true, ends.second);
  own.stop();
  CHECK(handshake.state() == closed);
  CHECK(outcome(listener.accept()) == closed);
  CHECK(outcome(start_tls(true, silent)) == closed);
  CHECK(open_descriptors() == before);
}

TEST_CASE("a listener delivers only finished handshakes, and failed ones do not disturb it") {
  const captured_log log;
  const loop own;
  const net::listener listener = listen("127.0.0.1:0", server_of(), {.max_handshakes = 2});
  const auto next = listener.accept();
  const stream silent = value(net::dial(listener.local()));
  for (const char* nonsense : {"GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01\x01", "\x16\x7f\x7f\x7f\x7f nonsense"}) {
    const stream stray = value(net::dial(listener.local()));
    value(stray.send(nonsense));
    value(stray.shutdown_write());
    value(receive_all(stray));
  }
  CHECK(fault(dial(listener.local(), {.context = trusting_client(), .server_name = "other.test"})) == "protocol");
  CHECK(stays_pending(next));
  REQUIRE_FALSE(log.lines.empty());
  CHECK_THAT(log.lines[0], EndsWith("the peer speaks plain HTTP, not TLS"));

  const stream client = value(dial(listener.local(), {.context = trusting_client()}));
  exchange(client, value(next));
}

TEST_CASE("a listener bounds the handshakes that are under way or not yet accepted") {
  const test_loop own;
  const net::test_network network;
  const net::listener listener = listen("127.0.0.1:0", server_of(), {.max_handshakes = 2});
  const dial_options trusting{.context = trusting_client()};
  const stream silent = value(net::dial(listener.local()));
  const stream first = value(dial(listener.local(), trusting));
  const auto second = dial(listener.local(), trusting);
  CHECK(second.wait_for(5s) == wait_status::timeout);
  exchange(first, value(listener.accept()));
  value(second);

  const auto third = dial(listener.local(), trusting);
  CHECK(third.wait_for(1s) == wait_status::timeout);
  silent.abort();
  value(third);
  value(listener.wait_acceptable());
  exchange(second.get(), listener.try_accept().value());
  exchange(third.get(), value(listener.accept()));
}

TEST_CASE("a listener drops a handshake that takes too long") {
  const captured_log log;
  const test_loop own;
  const net::test_network network;
  const net::listener listener = listen("127.0.0.1:0", server_of(), {.handshake_timeout = 7s, .max_handshakes = 1});
  const std::array silent = {value(net::dial(listener.local())), value(net::dial(listener.local()))};
  for (const stream& each : silent) CHECK(value(receive_all(each)).ending == "io");
  CHECK(std::chrono::round<std::chrono::seconds>(own.elapsed()) == 14s);
  CHECK_FALSE(listener.try_accept());
  CHECK_THAT(log.lines.at(0), EndsWith("the handshake took too long"));
}

TEST_CASE("closing or dropping a listener frees its port, and ends what it has not delivered") {
  const loop own;
  net::listener listener = listen("127.0.0.1:0", server_of());
  const net::address where = listener.local();
  const dial_options trusting{.context = trusting_client()};
  const stream client = value(dial(where, trusting));
  const stream served = value(listener.accept());
  const stream silent = value(net::dial(where));
  const stream unaccepted = value(dial(where, trusting));
  if (GENERATE(true, false)) {
    value(listener.close());
  } else {
    listener = {};
  }
  CHECK(thrown_kind([&] { net::listen(where); }) == "none");
  CHECK(value(receive_all(silent)).data.empty());
  CHECK(value(receive_all(unaccepted)).data.empty());
  exchange(client, served);
}

TEST_CASE("a dial verifies the target's host, and sends it only if it is a name") {
  const captured_log log;
  const loop own;
  const dial_options trusting{.context = trusting_client()};
  const net::listener listener = listen("127.0.0.1:0", server_of());
  const auto name_sent = [&](const net::listener& by, const xfuture<stream>& dialling) {
    value(dialling);
    return std::string(settled(by.accept()).server_name());
  };
  CHECK(name_sent(listener, dial(by_name(listener), trusting)) == "localhost");
  CHECK(name_sent(listener, dial(listener.local().text(), trusting)).empty());

  const net::listener other =
      listen("127.0.0.1:0", server_of(issue("other", {.names = "DNS:other.test", .issuer = &authority()})));
  const auto refused = dial(by_name(other), trusting);
  CHECK(fault(refused) == "protocol");
  CHECK(message_of(refused) == "dial " + by_name(other) + ": TLS: certificate is for other.test");
  CHECK(fault(dial(other.local(), trusting)) == "protocol");
  CHECK(name_sent(other, dial(other.local(), {.context = trusting.context, .server_name = "other.test"})) ==
        "other.test");

  const net::listener on_a_path = listen(new_abstract_address(), server_of());
  CHECK_THAT(message_of(dial(on_a_path.local(), trusting)), EndsWith("there is no host to verify: set server_name"));
  CHECK(name_sent(on_a_path, dial(on_a_path.local(), {.context = trusting.context, .server_name = "localhost"})) ==
        "localhost");
  CHECK(fault(dial("no port", trusting)) == "argument");
}

TEST_CASE("a dial has one deadline for connecting and the handshake") {
  const test_loop own;
  const net::test_network network({.delay = 3s});
  const net::listener mute = net::listen("127.0.0.1:0");
  const auto late = dial(mute.local(), {.timeout = 7s, .context = trusting_client()});
  CHECK(fault(late) == "timeout");
  CHECK_THAT(message_of(late), StartsWith("dial " + mute.local().text()));
  CHECK(std::chrono::round<std::chrono::seconds>(own.elapsed()) == 7s);
  CHECK(network.open_ends() == 1);
}

TEST_CASE("a dial can be cancelled at every stage") {
  CHECK(fault(dial("127.0.0.1:0")) == "state");
  const loop own;
  const net::listener mute = net::listen("127.0.0.1:0");
  const std::size_t before = open_descriptors();
  for (int turns = 0; turns < 6; ++turns) {
    const auto dialling = dial(mute.local(), {.context = trusting_client()});
    for (int turn = 0; turn < turns; ++turn) spawn([] {}).get();
    dialling.cancel();
    CHECK(outcome(dialling) == cancelled);
    CHECK(open_descriptors() == before);
  }
}

TEST_CASE("a dial looks up its name, tells its phases, and has a callback form") {
  const loop own;
  dns_server dns;
  dns.zone["a.test"] = {{"127.0.0.1"}};
  const net::listener listener =
      listen("127.0.0.1:0", server_of(issue("a", {.names = "DNS:a.test", .issuer = &authority()})));
  std::vector<net::dial_phase> seen;
  const auto ended = make_promise<stream>();
  dial("A.test.:" + std::to_string(listener.local().port()),
       {.context = trusting_client(),
        .resolver = dns.resolver(),
        .on_phase = [&](auto phase) { seen.push_back(phase); }},
       [&](const result<stream>& outcome) {
         outcome ? ended.promise.resolve(*outcome) : ended.promise.fail(outcome.error());
       });
  exchange(value(ended.future), value(listener.accept()));
  CHECK(seen == std::vector{net::dial_phase::dns, net::dial_phase::connect, net::dial_phase::tls});
}

TEST_CASE("the time that a lookup takes is not given to the handshake again") {
  test_loop own;
  dns_server dns;
  dns.zone["a.test"] = {{"127.0.0.1"}};
  dns.held_types = {"A", "AAAA"};
  const net::listener mute = net::listen("127.0.0.1:0");
  const std::string target = "a.test:" + std::to_string(mute.local().port());
  const auto dialling =
      dial(target, {.timeout = 10s, .context = trusting_client(), .resolver = dns.resolver({.timeout = 1h})});
  own.advance(7s);
  stream accepted;
  {
    const xf::detail::outside_work frozen;
    dns.await_questions(2);
    dns.release();
    accepted = value(mute.accept());
    value(accepted.receive());
  }
  CHECK(waits_for(dialling) == "TLS handshake with " + mute.local().text());
  CHECK(message_of(dialling) == "dial " + target + ": TLS: the handshake took too long");
  CHECK((own.elapsed() >= 10s && own.elapsed() < 17s));
}

TEST_CASE("a client talks to openssl s_server, and resumes") {
  const std::string minor = GENERATE("2", "3");
  const openssl_server server({"-tls1_" + minor, "-alpn", "reverse", "-Verify", "1"});
  const identity alice = issue("alice");
  const loop own;
  const client_context context({.ca_pem = authority().cert, .cert_pem = alice.cert, .key_pem = alice.key});
  for (const bool again : {false, true, true}) {
    const stream peer = value(dial(server.address, {.context = context, .alpn = {"h2", "reverse"}}));
    value(peer.send("hello\n"));
    CHECK(text(peer.receive_until("\n")) == "olleh\n");
    const session agreed = session_of(peer).value();
    CHECK(agreed.version() == "TLSv1." + minor);
    CHECK(agreed.alpn() == "reverse");
    CHECK(agreed.resumed() == again);
    value(peer.shutdown_write());
    CHECK(text(peer.receive()) == "(end)");
    value(peer.close());
  }
}

TEST_CASE("neither side speaks a version before 1.2") {
  const openssl_server old_server({"-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0"});
  const loop own;
  CHECK_THAT(message_of(dial(old_server.address, {.context = trusting_client()})), EndsWith("protocol version"));

  auto [near, far] = net::make_pipe();
  const auto server = accept(far, server_of());
  CHECK_FALSE(manual_client(near, TLS1_1_VERSION).shake_hands());
  CHECK(message_of(server) == "TLS handshake with memory: unsupported protocol");
}

}  // namespace
}  // namespace xf::tls::test
