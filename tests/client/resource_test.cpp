// What a request holds, and what is left of it afterwards.
#include <netinet/in.h>
#include <sys/socket.h>

#include <xfuture/net.hpp>

#include "core/internal/loop_core.hpp"

#include "tests/client/rig.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::http::client_test {
namespace {

/// Peers on another thread, at each of which a request comes to a stop.
struct obstacles {
  explicit obstacles(version chosen) : spoken(chosen), site(workers, app(), secured_for(chosen)) {
    workers
        .spawn([this] {
          silent = net::listen("127.0.0.1:0");
          static_cast<void>(net::serve(silent, [this](net::stream client) { return ignore(std::move(client)); }));
          full = net::listen("127.0.0.1:0", {.backlog = 0});
          filler = net::dial(full.local()).get();
          names = net::bind_udp("127.0.0.1:0");
        })
        .get();
  }

  router app() {
    router made = routes();
    made.any("/hold", [this](request held) -> xfuture<response> {
      ++arrivals;
      co_await forever();
      co_return response(200, std::move(held.body()));
    });
    return made;
  }

  client_options aimed() const {
    return speaking(spoken, {.base_url = site.urls().front(),
                             .tls = tls::client_context({.ca_pem = certificate().certificate_pem(), .resume = false}),
                             .resolver = net::resolver({.name_servers = {names.local().text()}, .timeout = 1min}),
                             .proxy = "",
                             .no_proxy = "",
                             .max_connections = 1});
  }

  /// The sockets of this process that are not the peers' own. TCP and UDP may each give out the same port.
  int client_sockets() const {
    const std::array tcp_ports = {site.port(), silent.local().port(), full.local().port()};
    int count = 0;
    for (int descriptor = 0; descriptor < 256; ++descriptor) {
      sockaddr_in local{};
      socklen_t size = sizeof local;
      if (::getsockname(descriptor, reinterpret_cast<sockaddr*>(&local), &size) != 0 || local.sin_family != AF_INET)
        continue;
      int type = 0;
      size = sizeof type;
      if (::getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) != 0) continue;
      const std::uint16_t port = ntohs(local.sin_port);
      if (type == SOCK_DGRAM ? port != names.local().port() : std::ranges::count(tcp_ports, port) == 0) ++count;
    }
    return count - 1;  // the filler
  }

  /// Waits until one more client has reached /hold or the silent listener. A future would be allocated on one thread
  /// and freed on the other, which would upset the counts.
  void await_arrival() {
    while (arrivals == awaited) xf::sleep(1ms).get();
    ++awaited;
  }

  xfuture<void> ignore(net::stream client) {
    if (co_await client.receive()) ++arrivals;
    co_await xf::settle(client.wait(net::stream_condition::ended));
  }

  const version spoken;
  std::atomic<int> arrivals{0};
  int awaited = 0;
  runtime workers{1};
  server site;
  net::listener silent;
  net::listener full;
  net::stream filler;
  net::udp_socket names;
};

/// What there is at the very moment when a future ends.
struct leftovers {
  leftovers(const any_future& ending, const obstacles& peers)
      : watcher(ending, [this, &peers] {
          sockets = peers.client_sockets();
          has_timer = xf::detail::this_thread.loop->timers().next_deadline() != clock::never;
        }) {}

  int sockets = -1;
  bool has_timer = true;
  listener watcher;
};

struct waiting_point {
  const char* name;
  const char* phase;
  /// Returns a request that has got that far.
  xfuture<response> (*reach)(obstacles& peers, client_options& options);
};

xfuture<response> held_by_handler(obstacles& peers, const client_options& options, body content, headers fields = {}) {
  xfuture<response> asked = client(options).post("/hold", std::move(content), {.headers = std::move(fields)});
  peers.await_arrival();
  return asked;
}

const std::array waiting_points = {
    waiting_point{"a name", "resolving, not sent",
                  [](obstacles& /*peers*/, client_options& options) {
                    xfuture<response> asked = client(options).get("http://a.test/");
                    run_queued();
                    return asked;
                  }},
    waiting_point{"a connection", "connecting, not sent",
                  [](obstacles& peers, client_options& options) {
                    return client(options).get("http://" + peers.full.local().text());
                  }},
    waiting_point{"a tunnel", "tunnelling, not sent",
                  [](obstacles& peers, client_options& options) {
                    options.proxy = peers.silent.local().text();
                    xfuture<response> asked = client(options).get("https://a.test/");
                    peers.await_arrival();
                    return asked;
                  }},
    waiting_point{"a handshake", "securing, not sent",
                  [](obstacles& peers, client_options& options) {
                    xfuture<response> asked = client(options).get("https://" + peers.silent.local().text());
                    peers.await_arrival();
                    return asked;
                  }},
    waiting_point{"100 Continue", "sending, sent",
                  [](obstacles& peers, client_options& options) {
                    return held_by_handler(peers, options, body::from_writer([](body_writer) { return forever(); }),
                                           {{"Expect", "100-continue"}});
                  }},
    waiting_point{"a producer", "sending, sent",
                  [](obstacles& peers, client_options& options) {
                    return held_by_handler(peers, options,
                                           body::from_writer([](body_writer) { return xf::sleep(1h); }));
                  }},
    waiting_point{"room to send", "sending, sent",
                  [](obstacles& peers, client_options& options) {
                    static const bytes flood = std::string(32'000'000, 'x');
                    return held_by_handler(peers, options, flood);
                  }},
    waiting_point{"a head", "waiting, sent",
                  [](obstacles& peers, client_options& options) { return held_by_handler(peers, options, "abc"); }},
    waiting_point{"the last byte", "receiving, sent",
                  [](obstacles& /*peers*/, client_options& options) {
                    const event began;
                    xfuture<response> asked =
                        client(options).get("/stall", {.on_head = [began](auto, auto) { began.set(); }});
                    began.wait().get();
                    return asked;
                  }},
};

}  // namespace

TEST_CASE("a request that is cancelled at any point where it waits leaves no descriptor, timer or buffer") {
  const version spoken = each_version();
  obstacles peers(spoken);
  const loop own;
  for (const waiting_point& point : waiting_points) {
    CAPTURE(point.name);
    const auto cancel_there = [&] {
      client_options options = peers.aimed();
      const xfuture<response> asked = point.reach(peers, options);
      const leftovers left(asked, peers);
      asked.cancel();
      asked.wait();
      const bool shares_connection = multiplexes(spoken) && !never_sent(failure_of(asked));
      const bool clean = asked.state() == cancelled && summary_of(asked) == std::string("cancelled, ") + point.phase &&
                         left.sockets <= (shares_connection ? 1 : 0) && !left.has_timer;
      if (!clean) FAIL_CHECK(summary_of(asked) << "; sockets: " << left.sockets << "; timer: " << left.has_timer);
      while (peers.client_sockets() != 0) xf::sleep(1ms).get();
    };
    cancel_there();
    run_queued();
    const allocation_counter memory;
    cancel_there();
    run_queued();
    const std::ptrdiff_t kept = memory.kept();
    CHECK(kept == 0);
  }
}

TEST_CASE("a request that is cancelled in the queue leaves the others their turn") {
  obstacles peers(version::http1_over_tls);
  const loop own;
  const client web(peers.aimed());
  const std::string where = "https://" + peers.silent.local().text();
  const xfuture<response> first = web.get(where);
  peers.await_arrival();
  const allocation_counter memory;
  const std::string summary = [&] {
    const xfuture<response> queued = web.get(where);
    queued.cancel();
    return summary_of(queued);
  }();
  const std::ptrdiff_t kept = memory.kept();
  CHECK(summary == "cancelled, queued, not sent");
  CHECK(kept == 1);  // the summary

  const xfuture<response> second = web.get(where);
  first.cancel();
  peers.await_arrival();
  second.cancel();
  CHECK(summary_of(second) == "cancelled, securing, not sent");
}

TEST_CASE("a request that is cancelled after any number of turns leaves at most a connection that can be reused") {
  obstacles peers(each_version());
  loop own;
  const bytes data = pattern(100'000);
  for (int turns = 0, finished = 0; finished < 3; ++turns) {
    int dials = 0;
    client_options options = peers.aimed();
    options.dial = [&](std::string_view where, const net::dial_options& how) {
      ++dials;
      return net::dial(where, how);
    };
    {
      const client web(options);
      const xfuture<response> asked = web.post("/echo", data);
      const leftovers left(asked, peers);
      for (int turn = 0; turn < turns && !asked.done(); ++turn) own.step();
      asked.cancel();
      if (ending_of(asked) != cancelled) ++finished;
      const int dials_before = dials;
      CHECK(web.get("/plaintext").get().text() == "Hello, World!");
      CHECK(left.sockets == (dials == dials_before ? 1 : 0));
      CHECK_FALSE(left.has_timer);
    }
    while (peers.client_sockets() != 0) xf::sleep(1ms).get();
  }
}

TEST_CASE("in the steady state a request allocates nothing") {
  const obstacles peers(each_version());
  const loop own;
  const client web(peers.aimed());
  const allocation_counter memory;
  const auto ask = [&] {
    for (int count = 0; count < 200; ++count) web.get("/plaintext").get();
    return memory.made();
  };
  const std::size_t warm = ask();
  const std::size_t made = ask() - warm;
  if (!sanitized) CHECK(made < 10);
}

TEST_CASE("a request that runs out of memory fails, and the client goes on") {
  const obstacles peers(version::http1);
  const captured_log log;
  const loop own;
  client_options options = peers.aimed();
  options.cookies.emplace();
  std::optional<client> web(options);
  xfuture<response> asked;
  const std::size_t failures = fail_each_allocation(
      [&] {
        asked = web->post("/redirect/307?to=/echo", "abc");
        asked.wait();
      },
      [&](bool met_failure) {
        if (asked.valid() && asked.state() == future_state::resolved) {
          CHECK(asked.get().text() == "abc");
        } else {
          CHECK(met_failure);
          if (asked.valid()) static_cast<void>(std::move(asked).result());
        }
        CHECK(web->get("/plaintext").get().status() == 200);
        asked = {};
        web.emplace(options);
      });
  CHECK(failures > 5);
}

}  // namespace xf::http::client_test
