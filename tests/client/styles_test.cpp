// The client from each kind of code, as the manual shows it.
#include <cstdlib>
#include <map>

#include <asio/co_spawn.hpp>
#include <asio/use_awaitable.hpp>
#include <xfuture/asio.hpp>

#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

std::map<std::string, std::string> indexed;

void index(const std::string& url, std::string text) { indexed[url] = std::move(text); }

xfuture<std::string> fastest(http::client client, std::string a, std::string b) {
  http::response r = co_await xf::first(client.get(a, {.timeout = 2s}), client.get(b, {.timeout = 2s}));
  co_return std::move(r).text();
}

xfuture<void> crawl(http::client client, std::vector<std::string> urls) {
  co_await xf::for_each(urls, 16, [&](const std::string& url) -> xfuture<void> {  // 16 at a time
    index(url, (co_await client.get(url)).text());
  });
}

struct distant_site {
  explicit distant_site(version chosen) : spoken(chosen), server(workers, routes(), secured_for(chosen)) {}

  client_options aimed() const {
    return speaking(spoken, {.base_url = server.urls().front(), .tls = trusting(), .proxy = ""});
  }

  const version spoken;
  runtime workers{1};
  http::server server;
};

}  // namespace

TEST_CASE("a client on a runtime blocks a plain thread") {
  ::setenv("no_proxy", "*", 1);
  const distant_site site(version::http1);
  xf::runtime runtime(1);
  http::client client(runtime);
  http::response r = client.get(site.server.urls().front() + "/plaintext").get();
  CHECK(r.status() == 200);
  CHECK(r.text() == "Hello, World!");

  const http::client aimed = http::client(runtime, site.aimed()).with(retry());
  CHECK(aimed.stream("GET", "/bytes/300000").get().body().read_all().get().size() == 300'000);
  runtime.stop();
  CHECK(aimed.get("/plaintext").state() == closed);
}

TEST_CASE("coroutines race and crawl with a client") {
  const memory_site client(each_version());
  CHECK(fastest(client, "/hang", "/delay/10").get() == "done");
  strings urls;
  while (urls.size() < 50) urls.push_back("/bytes/" + std::to_string(urls.size()));
  indexed.clear();
  crawl(client, urls).get();
  CHECK(indexed.size() == 50);
  CHECK(indexed["/bytes/3"] == "xxx");
}

TEST_CASE("a job waits for a client, which was made before the loop") {
  const distant_site site(each_version());
  const client web(site.aimed());
  for (int round = 0; round < 2; ++round)
    CHECK(xf::run([&] { return web.get("/plaintext").get().text(); }) == "Hello, World!");
}

TEST_CASE("a client runs on the user's io_context, which returns once the client is gone") {
  const distant_site site(each_version());
  asio::io_context context;
  const loop hosted(context);
  std::string got;
  const auto fetch = [&]() -> asio::awaitable<void> {
    const client web(site.aimed());
    xfuture<response> asked = web.get("/plaintext");
    got = (co_await xf::async_wait(std::move(asked), asio::use_awaitable)).text();
  };
  asio::co_spawn(context, fetch, [](const std::exception_ptr& thrown) { CHECK_FALSE(thrown); });
  context.run();
  CHECK(got == "Hello, World!");
}

TEST_CASE("many threads and loops use, cancel and drop one client at once") {
  const distant_site site(each_version());
  const runtime workers(2);
  client_options options = site.aimed();
  options.cookies.emplace();
  options.max_connections = 4;
  std::atomic<int> wrong{0};
  const auto work = [&wrong](const client& web, int count) {
    const std::string data = std::to_string(count);
    const xfuture<response> asked = web.post("/echo", count % 2 == 0 ? body(data) : pieces({data}));
    if (count % 5 == 0) asked.cancel();
    if (count % 7 == 0) static_cast<void>(web.stream("GET", "/stall").get());
    asked.wait();
    if (asked.state() == future_state::resolved ? asked.get().text() != data : asked.state() != cancelled) ++wrong;
  };
  {
    std::vector<std::jthread> threads;
    const client shared = GENERATE(true, false) ? client(workers, options) : client(options);
    for (int index = 0; index < 4; ++index) {
      threads.emplace_back([&, index, shared] {
        const auto all = [&] {
          for (int count = 0; count < 30; ++count) work(shared, count);
        };
        index % 2 == 0 ? workers.spawn(all).get() : xf::run(all);
      });
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("a test client needs no socket and no real time, and cancels its handlers when it goes") {
  const router app = routes();
  xfuture<response> left;
  {
    http::test_client client(app);
    http::response r = client.get("/plaintext").get();
    CHECK(r.text() == "Hello, World!");
    CHECK(client.get("/delay/50000").get().text() == "done");
    left = client.get("/delay/50000");
    xf::sleep(1s).get();
  }
  CHECK(error_kind_of(left) == "closed");
  const loop own;
  const test_client limited(app, {.server = {.max_buffered_body = 3}});
  CHECK(limited.get("/stats").get().text() == R"({"cancelled":1,"running":0})");
  CHECK(limited.post("/inspect/", "abcd").get().status() == 413);
}

}  // namespace xf::http::client_test
