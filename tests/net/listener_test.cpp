#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "tests/net/raw_socket.hpp"

namespace {
std::atomic<int> accept_calls{0};
}

// Stands in for the C library's function, to count the calls.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's names are reserved ones
extern "C" int accept4(int socket, sockaddr* peer, socklen_t* size, int flags) {
  ++accept_calls;
  return static_cast<int>(::syscall(SYS_accept4, socket, peer, size, flags));
}

namespace xf::net::test {

std::vector<transport_kind> transports() {
  return {
      {"tcp", [](const stream_options& options) { return connect_through("127.0.0.1:0", options); }},
      {"unix", [](const stream_options& options) { return connect_through(new_abstract_address(), options); }, false},
      {"memory", [](const stream_options& options) { return resolved(make_pipe(options)); }, true, true},
      {"test network",
       [](const stream_options& options) {
         return on_a_test_network([options] { return connect_through("192.0.2.1:80", options); });
       },
       true, true},
  };
}

namespace {

using Catch::Matchers::EndsWith;

template <class F>
std::string thrown_message(F call) {
  try {
    call();
  } catch (const exception& thrown) {
    return thrown.what();
  }
  return "nothing was thrown";
}

void check_joined(const stream& client, const stream& accepted) {
  value(client.send("ping"));
  CHECK(text(accepted.receive_exactly(4)) == "ping");
}

address address_of(const descriptor& socket) { return detail::native_address::local_end_of(socket.get()); }

TEST_CASE("an address is read and written back") {
  for (const char* each : {"127.0.0.1:80", "0.0.0.0:0", "[::1]:65535", "[::]:1", "[fe80::1%7]:80", "unix:/run/a:b.sock",
                           "unix:relative", "unix:@abstract"}) {
    const address parsed = address::parse(each);
    CHECK(parsed.text() == each);
    CHECK(detail::native_address(parsed).to_address() == parsed);
  }
  CHECK(address::parse("localhost:80") == address::parse("127.0.0.1:80"));
  CHECK(address::parse("[fe80::1%lo]:80").host().starts_with("fe80::1%"));
  CHECK(address::parse("[0:0::01]:8").host() == "::1");
  CHECK(address::parse("[::1]:8").port() == 8);
  CHECK(address::parse("[::1]:8").family() == address_family::ipv6);
  CHECK(address::parse("unix:@a").family() == address_family::unix_socket);
  CHECK(detail::native_address(address::parse("[::ffff:127.0.0.1]:8")).to_address().text() == "127.0.0.1:8");
  CHECK(address().text() == "memory");
}

TEST_CASE("an IPv6 address is written as the system writes it, wherever its zeros are") {
  for (unsigned zeros = 0; zeros < 256; ++zeros) {
    std::array<std::uint16_t, 8> groups{};
    for (unsigned index = 0; index < 8; ++index)
      groups[index] = (zeros >> index) % 2 == 1 ? 0 : static_cast<std::uint16_t>(0xa0U << index);
    std::array<char, INET6_ADDRSTRLEN> text{};
    const std::string expected = ::inet_ntop(AF_INET6, groups.data(), text.data(), text.size());
    // It has a form of its own for the addresses that once stood for IPv4's.
    if (expected.find('.') == std::string::npos) CHECK(address::parse('[' + expected + "]:1").host() == expected);
  }
}

TEST_CASE("a bad address is refused with what is wrong") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no port"},
      {"127.0.0.1", "no port"},
      {"[::1]", "no port"},
      {"127.0.0.1:", "not a number"},
      {"127.0.0.1:65536", "not a number"},
      {"127.0.0.1:-1", "not a number"},
      {"127.0.0.1:80 ", "not a number"},
      {":80", "no host"},
      {"::1:80", "needs brackets"},
      {"[::g]:80", "malformed"},
      {"[]:80", "malformed"},
      {"[fe80::1%no-such-one]:80", "no interface no-such-one"},
      {"127.1:80", "neither an IP address"},
      {"http://127.0.0.1:80", "is a URL"},
      {"unix:", "path is empty"},
      {"unix:" + std::string(108, 'a'), "107 bytes at most"},
      {std::string("127.0.0.1\0x:80", 14), "holds a NUL"}};
  for (const auto& each : cases) {
    CAPTURE(each.first);
    CHECK(thrown_kind([&] { address::parse(each.first); }) == "argument");
    CHECK(thrown_message([&] { address::parse(each.first); }).find(each.second) != std::string::npos);
  }
}

TEST_CASE("a listener is consumed with a future, with try_accept, or by blocking") {
  const loop own;
  const listener server = listen(either_family());

  const auto next = server.accept();
  CHECK(stays_pending(next));
  const stream first = value(dial(server.local()));
  check_joined(first, value(next));

  CHECK_FALSE(server.try_accept());
  const auto acceptable = server.wait_acceptable();
  CHECK(stays_pending(acceptable));
  const stream second = value(dial(server.local().text()));
  value(acceptable);
  value(server.wait_acceptable());
  check_joined(second, server.try_accept().value());
  CHECK_FALSE(server.try_accept());

  const auto done = make_promise<stream>();
  const std::jthread blocked([&] { done.promise.resolve(server.accept().get()); });
  const stream third = value(dial(server.local()));
  check_joined(third, value(done.future));
}

TEST_CASE("both ends know both addresses") {
  const loop own;
  const std::string where = GENERATE("127.0.0.1:0", "[::1]:0");
  if (where.starts_with('[') && thrown_kind([&] { listen(where); }) != "none") {
    WARN("skipped: this machine has no IPv6 loopback");
    return;
  }
  const listener server = listen(where);
  CHECK(server.local().port() != 0);
  const stream client = value(dial(server.local()));
  const stream accepted = value(server.accept());
  check_joined(client, accepted);
  CHECK(client.peer() == server.local());
  CHECK(accepted.local() == server.local());
  CHECK(accepted.peer() == client.local());
  value(client.close());
  CHECK(thrown_kind([&] { client.local(); }) == "closed");
}

TEST_CASE("accepts are served in order, and a cancelled one loses no connection") {
  const loop own;
  const listener server = listen(either_family());
  const std::array accepts = {server.accept(), server.accept(), server.accept()};
  const auto acceptable = server.wait_acceptable();
  const std::array clients = {raw_client(server), raw_client(server)};
  raw_send(clients[0], "first");
  raw_send(clients[1], "second");
  accepts[0].cancel();
  CHECK(outcome(accepts[0]) == cancelled);
  CHECK(text(value(accepts[1]).receive()) == "first");
  CHECK(text(value(accepts[2]).receive()) == "second");
  CHECK(stays_pending(acceptable));
  acceptable.cancel();
  CHECK(outcome(acceptable) == cancelled);
}

TEST_CASE("accepts that another thread cancels lose no connection") {
  const runtime other(1);
  const listener server = value(other.spawn([] { return resolved(listen("127.0.0.1:0")); }));
  for (int round = 0; round < 100; ++round) {
    const auto racing = server.accept();
    const descriptor client = raw_client(server);
    racing.cancel();
    const stream accepted = value(outcome(racing) == cancelled ? server.accept() : racing);
    REQUIRE(accepted.peer() == address_of(client));
  }
  CHECK(thrown_kind([&] { server.try_accept(); }) == "state");
}

TEST_CASE("a listening socket is adopted, and any other descriptor is refused and closed") {
  const loop own;
  const address anywhere = address::parse("127.0.0.1:0");
  descriptor socket = raw_socket(anywhere, ::bind);
  const address bound = address_of(socket);
  REQUIRE(::listen(socket.get(), 1) == 0);
  const listener server = adopt_listener(socket.release());
  CHECK(server.local() == bound);
  CHECK_FALSE(server.try_accept());
  const stream client = value(dial(bound));
  check_joined(client, value(server.accept()));

  const int deaf = raw_socket(anywhere, ::bind).release();
  CHECK_THAT(thrown_message([&] { adopt_listener(deaf); }), EndsWith("it is not a listening socket"));
  CHECK(::fcntl(deaf, F_GETFD) == -1);
  CHECK(thrown_kind([] { adopt_listener(-1); }) == "argument");
}

TEST_CASE("a busy port is named, and can be shared on request") {
  const loop own;
  const listener first = listen("127.0.0.1:0", {.reuse_port = true});
  CHECK(thrown_message([&] { listen(first.local()); }) ==
        "listen on " + first.local().text() + ": Address already in use");
  CHECK(listen(first.local(), {.reuse_port = true}).local() == first.local());
}

TEST_CASE("closing a listener ends its accepts, frees the address at once, and spares its streams") {
  const loop own;
  listener server = listen(either_family());
  const address where = server.local();
  std::vector<descriptor> clients;
  std::vector<stream> accepted;
  for (int count = 0; count < 100; ++count) {
    clients.push_back(raw_client(server));
    accepted.push_back(value(server.accept()));
  }
  const auto waiting = server.accept();
  run_queued();
  for (const descriptor& client : clients) raw_send(client, "the loop is busy");

  if (GENERATE(true, false)) {
    CHECK(server.close().done());
    CHECK(waiting.state() == closed);
    CHECK(outcome(server.accept()) == closed);
    CHECK(outcome(server.wait_acceptable()) == closed);
    CHECK_FALSE(server.try_accept());
  } else {
    waiting.cancel();
    outcome(waiting);
    server = {};
  }
  CHECK(listen(where).local() == where);
  CHECK(text(accepted.back().receive()) == "the loop is busy");
}

TEST_CASE("another thread closes a listener, even if it cancels, or drops it") {
  const loop own;
  listener server = listen("127.0.0.1:0");
  const address where = server.local();
  if (GENERATE(true, false)) {
    std::jthread([&] { server.close().cancel(); }).join();
  } else {
    std::jthread([&] { server = {}; }).join();
  }
  run_queued();
  CHECK(listen(where).local() == where);
}

TEST_CASE("a listener and a dial end closed when their loop stops") {
  const std::size_t before = open_descriptors();
  loop own;
  const listener server = listen(either_family());
  const listener full = listen(new_abstract_address(), {.backlog = 0});
  const stream first = value(dial(full.local()));
  const std::array waits = {server.accept(), dial(full.local())};
  own.stop();
  for (const auto& each : waits) CHECK(each.state() == closed);
  CHECK(open_descriptors() == before);
  CHECK(outcome(server.accept()) == closed);
  CHECK(outcome(server.close()) == closed);
}

TEST_CASE("a socket's file is replaced only if it is stale, and removed on closing") {
  const loop own;
  const auto path = std::filesystem::temp_directory_path() / ("xfuture-test-" + std::to_string(::getpid()) + ".sock");
  const auto cleanup = on_destruction([&] { std::filesystem::remove(path); });
  const address where = address::parse("unix:" + path.string());
  const auto refusal = [&] { return thrown_message([&] { listen(where); }); };

  std::ofstream(path) << "not a socket";
  CHECK_THAT(refusal(), EndsWith("Address already in use"));
  CHECK(std::filesystem::file_size(path) == 12);
  std::filesystem::remove(path);
  CHECK(fault(dial(where)) == "not_found");

  raw_socket(where, ::bind);
  REQUIRE(std::filesystem::is_socket(path));
  const listener server = listen(where);
  CHECK(server.local() == where);
  const stream client = value(dial(where));
  check_joined(client, value(server.accept()));
  CHECK_THAT(refusal(), EndsWith("Address already in use"));
  CHECK(std::filesystem::exists(path));
  value(server.close());
  CHECK_FALSE(std::filesystem::exists(path));
}

// Holds every descriptor that the process may still open.
class descriptor_famine {
 public:
  descriptor_famine() {
    REQUIRE(::getrlimit(RLIMIT_NOFILE, &earlier_) == 0);
    const rlimit low{.rlim_cur = open_descriptors() + 16, .rlim_max = earlier_.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &low) == 0);
    while (descriptor taken{::open("/dev/null", O_RDONLY | O_CLOEXEC)}) held_.push_back(std::move(taken));
  }
  descriptor_famine(const descriptor_famine&) = delete;
  descriptor_famine& operator=(const descriptor_famine&) = delete;
  ~descriptor_famine() { ::setrlimit(RLIMIT_NOFILE, &earlier_); }

 private:
  rlimit earlier_{};
  std::vector<descriptor> held_;
};

TEST_CASE("out of descriptors, a listener backs off, warns once and resumes") {
  const loop own;
  const listener server = listen("127.0.0.1:0");
  const descriptor client = raw_client(server);
  raw_send(client, "patient");
  const captured_log log;

  std::optional<descriptor_famine> famine(std::in_place);
  const auto start = clock::now();
  accept_calls = 0;
  const auto next = server.accept();
  const auto refused = dial(server.local());
  for (const auto until = clock::after(30s); accept_calls < 4 && clock::now() < until;) next.wait_for(10ms);
  const int calls = accept_calls;
  const auto passed = clock::now() - start;
  famine.reset();

  CHECK(calls >= 4);
  CHECK(calls <= 2 + (passed / 40ms));
  CHECK(text(value(next).receive()) == "patient");
  CHECK(message_of(refused) == "dial " + server.local().text() + ": Too many open files");
  CHECK(log.lines ==
        strings{"new connections must wait: accept on " + server.local().text() + ": Too many open files"});
}

TEST_CASE("a refused dial names the address and leaves no descriptor") {
  const loop own;
  const descriptor deaf = raw_socket(address::parse(either_family()), ::bind);
  const std::size_t before = open_descriptors();
  const auto refused = dial(address_of(deaf));
  CHECK(fault(refused) == "io");
  CHECK(message_of(refused) == "dial " + address_of(deaf).text() + ": Connection refused");
  CHECK(refused.result().error().code() == std::errc::connection_refused);
  CHECK(open_descriptors() == before);
}

TEST_CASE("the system holds a backlog of connections and one more, and the next dial waits") {
  const loop own;
  const listener server = listen(either_family(), {.backlog = 3});
  std::array<stream, 4> held;
  for (stream& each : held) each = value(dial(server.local()));
  const auto next = dial(server.local());
  CHECK(stays_pending(next));
  next.cancel();
  CHECK(outcome(next) == cancelled);
}

TEST_CASE("a dial that gets no answer can be cancelled, times out, or goes through later") {
  const loop own;
  const listener server = listen(either_family(), {.backlog = 0});
  const descriptor fills_the_backlog = raw_client(server);
  const std::size_t before = open_descriptors();

  const auto withdrawn = dial(server.local());
  CHECK(stays_pending(withdrawn));
  std::jthread([&] { withdrawn.cancel(); }).join();
  CHECK(outcome(withdrawn) == cancelled);
  CHECK(open_descriptors() == before);

  const auto late = dial(server.local(), {.timeout = 30ms});
  CHECK(fault(late) == "timeout");
  CHECK(message_of(late) == "dial " + server.local().text() + ": no answer in time");
  CHECK(open_descriptors() == before);

  if (server.local().family() != address_family::unix_socket) return;  // TCP would try again only after a second
  const auto patient = dial(server.local());
  CHECK(stays_pending(patient));
  value(server.accept());
  const stream client = value(patient);
  check_joined(client, value(server.accept()));
}

TEST_CASE("misuse of a listener, a dial or a pipe is refused with an error") {
  CHECK(thrown_kind([] { listen("127.0.0.1:0"); }) == "state");
  CHECK(thrown_kind([] { make_pipe(); }) == "state");
  CHECK(thrown_kind([] { listener().local(); }) == "state");
  CHECK(thrown_kind([] { value(listener().accept()); }) == "state");
  const descriptor deaf = raw_socket(address::parse("127.0.0.1:0"), ::bind);
  CHECK(fault(dial(address_of(deaf))) == "state");

  const loop own;
  CHECK(thrown_kind([] { listen(address()); }) == "argument");
  CHECK(fault(dial(address())) == "argument");
  CHECK(fault(dial("127.0.0.1:port")) == "argument");
  const std::vector<std::pair<stream_options, std::string>> cases = {
      {{.read_buffer = 0}, "read_buffer is not from 1 byte to 1 GiB"},
      {{.high_water = 1025 * mebibyte}, "high_water is not from 1 byte to 1 GiB"},
      {{.max_unsent = 0}, "max_unsent is not from 1 byte to 1 GiB"},
      {{.write_timeout = 0s}, "write_timeout is not positive"},
      {{.close_timeout = -1s}, "close_timeout is not positive"}};
  for (const auto& each : cases) {
    CHECK_THAT(thrown_message([&] { make_pipe(each.first); }), EndsWith(each.second));
    CHECK_THAT(thrown_message([&] { listen("127.0.0.1:0", {.stream = each.first}); }), EndsWith(each.second));
    CHECK_THAT(message_of(dial(address_of(deaf), {.stream = each.first})), EndsWith(each.second));
  }
}

}  // namespace
}  // namespace xf::net::test
