// What the server costs in memory, and how it does without.
#include <sys/resource.h>

#include <atomic>
#include <fstream>

#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"
#include "tests/net/raw_socket.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

std::size_t resident_memory() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

// A client on a thread of its own, so that this one can drive a loop whose allocations are watched.
template <class Visit>
std::jthread visitor(xpromise<void> done, Visit visit) {
  return std::jthread([done, visit] {
    try {
      visit();
      done.resolve();
    } catch (...) {
      done.fail(xf::detail::current_error());
    }
  });
}

TEST_CASE("a huge echo runs in flat memory") {
  const protocol spoken = each_protocol();
  const std::size_t volume = (sanitized ? 16 : spoken == protocol::http1 ? 1024 : 256) * mebibyte;
  const std::string block = pattern(mebibyte / 16);
  const site server(spoken, testbed::routes());
  exchange echo = server.start({.method = "POST", .size = GENERATE_COPY(std::optional(volume), std::nullopt)});

  const std::size_t memory_before = resident_memory();
  std::size_t most_memory = 0;
  std::size_t sent = 0;
  std::size_t received = 0;
  bool intact = true;
  // It reads only when it cannot write, so that every buffer on the way is full.
  for (std::size_t reads = 0; received < volume; ++reads) {
    while (sent < volume && echo.offer(block)) sent += block.size();
    const std::string piece = echo.read().value();
    for (std::string_view rest = piece; !rest.empty();) {
      const std::string_view expected = std::string_view(block).substr(received % block.size(), rest.size());
      intact = intact && rest.starts_with(expected);
      rest.remove_prefix(expected.size());
      received += expected.size();
    }
    if (reads % 64 == 0) most_memory = std::max(most_memory, resident_memory());
  }
  CHECK(intact);
  CHECK(received == volume);
  // HTTP/2's pieces are as large as its window of 4 MiB, and malloc keeps several. A sanitizer keeps all that is freed.
  if (!sanitized) CHECK(most_memory < memory_before + ((is_http2(spoken) ? 96 : 16) * mebibyte));
}

TEST_CASE("a thousand clients that leave cancel a thousand handlers") {
  constexpr int clients = 1000;
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  REQUIRE(descriptors.rlim_cur > 3 * clients);

  const site server(protocol::http1, testbed::routes(), {}, 2);
  const auto await_stats = [&](int cancelled_count, int running) {
    const std::string expected =
        "{\"cancelled\":" + std::to_string(cancelled_count) + ",\"running\":" + std::to_string(running) + '}';
    const clock::time_point deadline = clock::after(patience);
    std::string seen;
    while (seen != expected && clock::now() < deadline) {
      server.catch_up();
      seen = server.get("/stats").body;
    }
    REQUIRE(seen == expected);
  };

  std::vector<exchange> visits;
  visits.reserve(clients);
  for (int count = 0; count < clients; ++count) visits.push_back(server.start({.target = "/delay/1000000"}));
  await_stats(0, clients);
  for (int count = 0; count < clients; ++count) count % 2 == 0 ? visits[count].leave() : visits[count].abort();
  await_stats(clients, 0);
}

TEST_CASE("in the steady state a request that is answered at once allocates nothing") {
  const std::string request = request_text(GENERATE("GET /plaintext", "GET /coro"));
  const int depth = GENERATE(1, 16);
  std::string batch;
  for (int count = 0; count < depth; ++count) batch += request;

  const loop own;
  const server embedded(testbed::routes(), {.listen = "127.0.0.1:0"});
  wire client(embedded.local());
  int served = 0;
  const auto ask_many = [&] {
    for (int round = 0; round < 100; ++round) {
      client.send(batch);
      for (int count = 0; count < depth; ++count) served += client.read_answer().summary() == hello ? 1 : 0;
    }
  };

  const allocation_counter counter;
  std::size_t made = 0;
  for (int pass = 0; pass < 2; ++pass) {
    const auto done = make_promise<void>();
    const std::jthread other = visitor(done.promise, ask_many);
    const std::size_t before = counter.made();
    done.future.get();
    made = counter.made() - before;
  }
  CHECK(served == 200 * depth);
  // AddressSanitizer switches the pool off.
  if (!sanitized) CHECK(made == 0);
}

TEST_CASE("an idle connection holds no buffer, and its size does not creep up") {
  constexpr std::size_t measured = 300;
  const loop own;
  const server embedded(testbed::routes(), {.listen = "127.0.0.1:0"});
  std::vector<xf::detail::descriptor> clients;
  clients.reserve(2 * measured);
  const auto heap_with_more = [&] {
    for (std::size_t count = 0; count < measured; ++count) {
      clients.push_back(net::test::raw_socket(embedded.local(), ::connect));
      net::test::raw_send(clients.back(), hello_request);
      for (char first = 0; ::recv(clients.back().get(), &first, 1, MSG_DONTWAIT) != 1;) yield().get();
    }
    sleep(1ms).get();
    return xf::test::heap_in_use();
  };
  const std::size_t before = heap_with_more();
  const std::size_t each = (heap_with_more() - before) / measured;
  CHECK(each > sizeof(net::address));
  // Asio's reactor keeps some hundred bytes more for each socket, and a sanitizer rounds sizes up.
  CHECK(each <= (own.driver() == driver::uring ? 408U : 1024U) + (sanitized ? 128U : 0U));
}

task_local<int> visitor_number;

router with_much_middleware(const scratch_folder& folder, log_format format, int& finished) {
  struct visitor_id {
    int number;
  };
  router app;
  app.use(trust_proxies({.trusted_peers = {"127.0.0.1"}}));
  app.use(metrics().recorder());
  app.use(access_log({.format = format, .file = folder / "log"}));
  app.use(request_ids());
  app.use(response_headers({.set = {{"X-Served-For", "{client} at {host}"}}, .remove = {"X-Powered-By"}}));
  app.use(request_headers({.set = {{"X-Asked-For", "{scheme}://{host}{target}"}}, .after_all_middleware = true}));
  app.use(error_pages({{404, "a page that fits in no small string"}}));
  app.use(redirect_to_https({.listeners = {"another"}}));
  app.use(allow({.from = {"2001:db8::/32"}}));
  app.use(security_headers());
  app.use([](request req, next rest) {
    req.set(visitor_id{7});
    const local_scope scope = visitor_number.set(7);
    return rest(std::move(req));
  });
  app.use(cors({.origins = {"https://some.application.example"}}));
  app.use(rate_limit({.requests = 1'000'000}));
  const counter visits = metric_registry().counter("visits_total", "Visits", {"route"});
  app.use([&finished, visits](request req, next rest) -> xfuture<response> {
    const int number = std::min(req.get<visitor_id>().number, visitor_number.get());
    visits.with(req.route()).add();
    req.headers().add("X-Seen", "by the second of a user's own");
    response answer = co_await rest.answer(std::move(req));
    answer.on_finished([&finished, number](const send_report& /*sent*/) { finished += number == 7 ? 1 : 0; });
    co_return std::move(answer).with_header("X-Region", "a name that fits in no small string");
  });
  app.use(basic_auth({.users = {{"a name that fits in no small string", "secret"}}}));
  app.use([](request req, next rest) {
    req.headers().set("Authorization", "Bearer a-token-that-fits-in-no-small-string");
    return rest(std::move(req));
  });
  app.use(bearer_auth({.tokens = {{"another name of that length", "a-token-that-fits-in-no-small-string"}}}));
  app.use(deadline(1min));
  app.use(concurrency_limit({.max_running = 10}));
  app.use(compression());
  app.get("/answered/at/once/by/its/handler", [] { return text("Hello, World!"); });
  app.get("/later", []() -> xfuture<response> {
    co_await yield();
    co_return text("Hello, World!");
  });
  app.get("/later", redirect_to("/"), {.hosts = {"*.some.other.example"}});
  folder.put("www/a.txt", "Hello, World!");
  app.mount("/static", files(folder / "www"));
  return app;
}

TEST_CASE("in the steady state middleware allocates nothing for a request, be it the library's or a user's") {
  if (sanitized) return;  // AddressSanitizer switches the pool off
  const auto [target, format] =
      GENERATE(table<std::string, log_format>({{"/answered/at/once/by/its/handler", log_format::text},
                                               {"/later", log_format::json},
                                               {"/static/a.txt", log_format::text}}));
  constexpr int rounds = 500;
  const std::string request =
      request_text("GET " + target,
                   "User-Agent: Mozilla/5.0 (X11; Linux x86_64) and so forth\r\n"
                   "Accept-Encoding: gzip, deflate, br, zstd\r\n"
                   "Authorization: Basic YSBuYW1lIHRoYXQgZml0cyBpbiBubyBzbWFsbCBzdHJpbmc6c2VjcmV0\r\n"
                   "Origin: https://some.application.example\r\n"
                   "X-Forwarded-For: 2001:db8:85a3:8d3:1319:8a2e:370:7348\r\n"
                   "X-Forwarded-Host: another.application.example\r\n");
  const loop own;
  const scratch_folder folder;
  int finished = 0;
  const server embedded(with_much_middleware(folder, format, finished), {.listen = "127.0.0.1:0"});
  sleep(30ms).get();  // a file's hash is not kept while the file is newer than that
  wire client(embedded.local());
  int served = 0;

  const allocation_counter counter;
  std::size_t made = 0;
  for (int pass = 0; pass < 2; ++pass) {
    const auto done = make_promise<void>();
    const std::jthread other = visitor(done.promise, [&] {
      for (int round = 0; round < rounds; ++round) served += client.ask(request).summary() == hello ? 1 : 0;
    });
    const std::size_t before = counter.made();
    done.future.get();
    made = counter.made() - before;
  }
  CHECK(served == 2 * rounds);
  CHECK(finished >= served - 1);
  // The log's queue grows to its largest batch, and the file is hashed once more.
  CHECK(made < rounds / 20);
  embedded.shutdown(1h).get();
}

TEST_CASE("an allocation that fails costs one connection at most, and never gives a wrong answer") {
  const auto kind = GENERATE(failing_allocation::shortage::once, failing_allocation::shortage::lasting);
  const auto restore_log = on_destruction(
      [earlier = set_log_sink([](log_level, std::string_view) {})]() mutable { set_log_sink(std::move(earlier)); });
  const loop own;
  const auto started = make_promise<void>();
  const server embedded(testbed::routes(),
                        {.listen = "127.0.0.1:0", .on_start = [&](const auto&) { started.promise.resolve(); }});
  started.future.get();
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  const field_list cases = {{hello_request, hello},
                            {request_text("GET /delay/1"), "200 done"},
                            {request_text("GET /bytes/3"), "200 xxx"},
                            {request_text("GET /%"), "400 the path has a malformed escape or a NUL\n"},
                            {request_text("POST /echo", chunked, "1\r\na\r\n0\r\nX: y\r\n\r\n"), "200 a"}};

  for (const auto& [request, expected] : cases) {
    CAPTURE(request);
    bool met_failure = true;
    for (std::size_t skipped = 0; met_failure; ++skipped) {
      answer seen;
      const auto done = make_promise<void>();
      const std::jthread other =
          visitor(done.promise, [&, sent = request] { seen = wire(embedded.local()).ask(sent); });
      {
        // Accepting waits for memory, so a lasting shortage has to end.
        const failing_allocation failing(skipped, kind);
        while (!done.future.done() && !failing.happened()) done.future.wait_for(5ms);
        done.future.wait_for(5ms);
        met_failure = failing.happened();
      }
      done.future.get();
      CAPTURE(skipped);
      if (!met_failure || (seen.whole && seen.status != 500)) REQUIRE(seen.summary() == expected);
    }
  }
  CHECK(embedded.shutdown(1h).wait_for(patience) == wait_status::ok);
}

}  // namespace
}  // namespace xf::http::test
