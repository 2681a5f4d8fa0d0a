// What becomes of pooled connections when their name moves, or when their loop has nothing else to do.
#include <set>
#include <thread>

#include <asio/bind_executor.hpp>
#include <xfuture/asio.hpp>
#include <xfuture/net.hpp>

#include "core/internal/loop_core.hpp"
#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

/// Two servers on one port, and a name server that gives one of them for "other.test", with 2 s to live.
/// Time is virtual, and stands still while a request is on the sockets.
class moving_site {
 public:
  explicit moving_site(version chosen)
      : spoken_(chosen),
        old_(app("old"), secured_for(chosen)),
        new_(app("new"), beside(old_)),
        answering_(answer_questions()) {}
  ~moving_site() {
    answering_.cancel();
    answering_.wait();
  }

  /// A client, or a reverse proxy on one.
  handler sender(bool through_proxy) const {
    const client_options options = speaking(
        spoken_,
        {.base_url = (is_secure(spoken_) ? "https://other.test:" : "http://other.test:") + std::to_string(old_.port()),
         .tls = trusting(),
         .resolver = net::resolver({.name_servers = {names_.local().text()}}),
         .proxy = ""});
    if (!through_proxy) return client(options);
    proxy_options relaying{.upstreams = {options.base_url}};
    relaying.tls = options.tls;
    relaying.resolver = options.resolver;
    relaying.http2 = options.http2;
    return proxy(relaying);
  }

  template <class T>
  static T awaited(xfuture<T> future) {
    const xf::detail::outside_work stops_time;
    return std::move(future).get();
  }
  static std::string text_of(xfuture<response> asked) {
    response answer = awaited(std::move(asked));
    return awaited(answer.body().read_all()).text();
  }

  enum class dns : std::uint8_t { old_address, new_address, failing, silent };

  test_loop time;
  dns state = dns::old_address;
  std::set<std::string> connections;
  event slow_may_end;

 private:
  router app(const std::string& name) {
    router made;
    made.get("/", [this, name](const request& incoming) {
      connections.insert(name + ' ' + incoming.peer().text());  // one port may be connected to both servers
      return text(name);
    });
    made.get("/slow", [this, name] {
      return response(200, body::from_writer([this, name](body_writer out) -> xfuture<void> {
                        co_await out.write("slow ");
                        co_await slow_may_end.wait();
                        co_await out.write(name);
                      }));
    });
    return made;
  }

  server_options beside(const server& first) const {
    server_options options = secured_for(spoken_);
    options.listen = "127.0.0.2:" + std::to_string(first.port());
    return options;
  }

  xfuture<void> answer_questions() {
    using namespace std::string_literals;
    for (;;) {
      const net::packet question = co_await names_.receive();
      if (state == dns::silent) continue;
      std::string reply = question.data.text();
      reply.resize(reply.find('\0', 12) + 5);
      const bool gets_address = reply[reply.size() - 3] == 1 && state != dns::failing;
      reply.replace(2, 10, (state == dns::failing ? "\x81\x82" : "\x81\x80") + "\0\1\0\0\0\0\0\0"s);
      if (gets_address) {
        reply[7] = 1;
        reply += "\xC0\x0C\0\1\0\1\0\0\0\2\0\4\x7F\0\0"s + (state == dns::new_address ? '\2' : '\1');
      }
      const net::packet answer{reply, question.peer};
      co_await names_.send(answer);
    }
  }

  const version spoken_;
  const net::udp_socket names_ = net::bind_udp("127.0.0.1:0");
  const server old_;
  const server new_;
  const xfuture<void> answering_;
};

/// A server on another thread.
struct far_site {
  explicit far_site(version chosen, const handler& app = routes())
      : options(speaking(chosen, {.tls = trusting(), .proxy = ""})), serving(workers, app, patient(chosen)) {
    options.base_url = serving.urls().front();
    options.idle_timeout = 1h;
  }

  static server_options patient(version chosen) {
    server_options made = secured_for(chosen);
    made.idle_timeout = 1h;
    return made;
  }

  client_options options;
  runtime workers{1};
  server serving;
};

}  // namespace

TEST_CASE("new requests follow a name that moves while its connections are busy, and those under way end well") {
  moving_site site(each_version());
  const handler send = site.sender(GENERATE(false, true));
  const auto ask_often_for = [&](clock::duration time) {
    std::string last;
    for (; time > 0s; time -= 250ms) {
      site.time.advance(250ms);
      last = site.text_of(send(request("GET", "/")));
    }
    return last;
  };
  response slow = site.awaited(send(request("GET", "/slow")));
  CHECK(ask_often_for(8s) == "old");
  CHECK(site.connections.size() == 1);

  site.state = moving_site::dns::new_address;
  CHECK(ask_often_for(2s + 5s) == "new");
  site.slow_may_end.set();
  CHECK(site.awaited(slow.body().read_all()).text() == "slow old");
  CHECK(site.text_of(send(request("GET", "/"))) == "new");
  CHECK(site.connections.size() == 2);
}

TEST_CASE("the first request after a pause goes to where the name is now") {
  moving_site site(each_version());
  const handler send = site.sender(false);
  CHECK(site.text_of(send(request("GET", "/"))) == "old");
  site.state = moving_site::dns::new_address;
  site.time.advance(5s);
  CHECK(site.text_of(send(request("GET", "/"))) == "new");
}

TEST_CASE("open connections stay in use while the name servers fail or are silent") {
  moving_site site(each_version());
  const handler send = site.sender(false);
  CHECK(site.text_of(send(request("GET", "/"))) == "old");
  site.state = GENERATE(moving_site::dns::failing, moving_site::dns::silent);
  site.time.advance(10s);
  xfuture<response> asked = send(request("GET", "/"));
  site.time.advance(1100ms);
  CHECK(site.text_of(std::move(asked)) == "old");
  CHECK(site.connections.size() == 1);
}

TEST_CASE("a connection whose name the client does not look up takes new requests for five minutes") {
  scripted rig;
  xfuture<response> asked = rig.client.get("/");
  const net::stream first = rig.accept();
  for (int round = 0; round < 6; ++round) {
    scripted::answer(first, ok_reply);
    CHECK(asked.get().text() == "ok");
    rig.loop.advance(50s);
    asked = rig.client.get("/");
  }
  scripted::answer(rig.accept(), ok_reply);
  CHECK(asked.get().text() == "ok");
  CHECK(rig.dialled.size() == 2);
}

// A context that is not stopped after `run_for` still had something to wait for.
TEST_CASE("an io_context's run returns as soon as only idle connections and threads are left") {
  const far_site site(each_version());
  asio::io_context context;
  const loop hosted(context);
  client_options options = site.options;
  options.write_timeout = 1h;
  const client web(options);
  for (int round = 0; round < 2; ++round) {
    const xfuture<response> asked = web.get("/plaintext");
    const xfuture<bytes> read = read_file("/proc/self/stat");
    context.restart();
    context.run_for(10s);
    REQUIRE(context.stopped());
    CHECK(asked.get().text() == "Hello, World!");
    CHECK_FALSE(read.get().empty());
  }
}

TEST_CASE("an io_context's run does not wait for the time limits of a connection that has gone") {
  const far_site site(version::http1);
  asio::io_context context;
  const loop hosted(context);
  const xfuture<response> asked = client(site.options).get("/plaintext");
  const xfuture<bytes> read = read_file("/proc/self/stat");
  context.run_for(10s);
  CHECK(context.stopped());
  CHECK((asked.done() && read.done()));
}

TEST_CASE("an idle connection is still served while its io_context runs for other reasons") {
  runtime far(1);
  const net::listener door = far.spawn([] { return net::listen("127.0.0.1:0"); }).get();
  asio::io_context context;
  const loop hosted(context);
  const client web({.proxy = "", .idle_timeout = 1h});
  const xfuture<response> asked = web.get("http://" + door.local().text());
  const xfuture<void> closed_by_client = far.spawn([door, asked] {
    const net::stream peer = door.accept().get();
    scripted::answer(peer, ok_reply);
    asked.wait();
    peer.shutdown_write().get();
    peer.receive().get();
  });
  async_wait(closed_by_client,
             asio::bind_executor(context, [](const std::exception_ptr& thrown) { CHECK_FALSE(thrown); }));
  context.run_for(30s);
  CHECK(context.stopped());
  CHECK(asked.get().text() == "ok");
}

TEST_CASE("a loop has no more steps to take when only idle connections are left") {
  const far_site site(each_version(), [](const request& incoming) { return text(incoming.peer().text()); });
  loop own;
  client_options options = site.options;
  options.idle_timeout = 10s;
  const client web(options);
  const xfuture<response> asked = web.get("/");
  while (own.step()) {
  }
  // The same peer shows that the connection had not timed out.
  CHECK(web.get("/").get().text() == asked.get().text());
}

TEST_CASE("a POST is not sent on a connection that was closed while its loop did not run") {
  runtime far(1);
  const channel<int> orders(1);
  const channel<int> reports(1);
  const net::listener door = far.spawn([] { return net::listen("127.0.0.1:0"); }).get();
  const xfuture<void> serving = far.spawn([&] {
    const net::stream first = door.accept().get();
    scripted::answer(first, ok_reply);
    orders.receive().get();
    first.close().get();
    reports.send(0).get();
    scripted::answer(door.accept().get(), ok_reply);
  });
  const loop own;
  const client web({.base_url = "http://" + door.local().text(), .proxy = ""});
  CHECK(web.post("/", "").get().text() == "ok");
  std::jthread([&] {
    orders.send(0).get();
    reports.receive().get();
    std::this_thread::sleep_for(20ms);
  }).join();
  CHECK(web.post("/", "").get().text() == "ok");
  serving.get();
}

}  // namespace xf::http::client_test
