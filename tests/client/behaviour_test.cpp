// What the client does in every version of HTTP.
#include "tests/client/rig.hpp"

namespace xf::http::client_test {

TEST_CASE("a response gives its status, fields, body, URL and version") {
  const version spoken = each_version();
  const memory_site client(spoken);
  const response got = client.get("/plaintext?a=1#ignored").get();
  CHECK(got.status() == 200);
  CHECK(got.header("content-type") == "text/plain; charset=utf-8");
  CHECK(got.text() == "Hello, World!");
  CHECK_THAT(std::string(got.url()), EndsWith("://localhost/plaintext?a=1"));
  CHECK(got.version() == name_of(spoken));
  CHECK(client.get("/missing").get().status() == 404);
  CHECK(client.head("/plaintext").get().text().empty());
}

TEST_CASE("each method goes out with its body") {
  const memory_site client(each_version());
  const auto told = [](xfuture<response> asked) {
    return seen(asked.get(), "method") + ' ' + seen(asked.get(), "body_size");
  };
  CHECK(told(client.post("/inspect/", "abc")) == "POST 3");
  CHECK(told(client.post("/inspect/", {})) == "POST 0");
  CHECK(told(client.put("/inspect/", pieces({"a", "", "bc"}))) == "PUT 3");
  CHECK(told(client.patch("/inspect/", pieces({"a", "bc"}, 3))) == "PATCH 3");
  CHECK(told(client.del("/inspect/")) == "DELETE 0");
  CHECK(told(client.fetch(request("PURGE", "/inspect/", {}, "x"))) == "PURGE 1");
  CHECK(seen_field(client.post("/inspect/", {}).get(), "content-length") == "0");
  CHECK(seen_field(client.get("/inspect/").get(), "content-length").empty());
}

TEST_CASE("a request's own fields win over the client's") {
  const memory_site client(each_version(), routes(), {.headers = {{"X-A", "usual"}, {"X-B", "1"}, {"X-B", "2"}}});
  const response plain = client.get("/inspect/").get();
  CHECK(seen_field(plain, "user-agent") == "xfuture");
  CHECK(seen_field(plain, "x-a") == "usual");
  const response own = client.get("/inspect/", {.headers = {{"x-a", "own"}, {"Range", "bytes=0-"}}}).get();
  CHECK(seen_field(own, "x-a") == "own");
  CHECK(seen_field(own, "x-b") == "1 | 2");
  CHECK(seen_field(own, "accept-encoding").empty());
}

TEST_CASE("a large body crosses whole in both directions") {
  const loop own;
  socket_site site(each_version());
  const client web(site.aimed());
  const std::string data = pattern(3'000'000);
  CHECK((web.post("/echo", data).get().text() == data));
  CHECK((web.post("/echo", pieces({data, data})).get().text() == data + data));
  CHECK(site.dials == 1);
}

TEST_CASE("a streamed response resolves at its head, and both bodies flow at once") {
  const memory_site client(each_version());
  const channel<bytes> upload(1);
  response echo = client(request("POST", "/echo", {}, body::from_reader([upload] { return upload.receive(); }))).get();
  CHECK(echo.status() == 200);
  for (const std::string word : {"one", "two"}) {
    upload.send(word).get();
    CHECK(piece_of(echo) == word);
  }
  upload.close();
  CHECK(piece_of(echo) == "(end)");
}

TEST_CASE("a slow reader slows the server, and a slow server the producer") {
  std::size_t written = 0;
  const auto flood = [&](body_writer out) -> xfuture<void> {
    for (const bytes block(std::string(16384, 'x'));; written += block.size()) co_await out.write(block);
  };
  router app = routes();
  app.get("/flood", [&] { return response(200, body::from_writer(flood)); });
  app.post("/hold", [](request held) -> xfuture<response> {
    co_await forever();
    co_return response(200, std::move(held.body()));
  });
  const memory_site client(each_version(), app);
  const bool downloads = GENERATE(true, false);
  const xfuture<response> held =
      downloads ? client(request("GET", "/flood")) : client.post("/hold", body::from_writer(flood));
  xf::sleep(5s).get();
  CHECK(written > 0);
  CHECK(written < 8'000'000);
  held.cancel();
  held.wait();
}

TEST_CASE("trailers and repeated fields cross in both directions") {
  router app;
  app.post("/", [](request req) -> xfuture<response> {
    co_await req.body().read_all();
    co_return response(200, {{"Set-Cookie", "a=1"}, {"Set-Cookie", "b=2"}},
                       body::from_writer([came = req.body().trailers()](body_writer out) {
                         out.set_trailers(came);
                         return out.write("body");
                       }));
  });
  const memory_site client(each_version(), app, {.raw = true});
  response got = client(request("POST", "/", {}, body::from_writer([](body_writer out) {
                                  out.set_trailers({{"X-Sum", "7"}});
                                  return out.write("data");
                                })))
                     .get();
  CHECK(got.headers().get_all("set-cookie").size() == 2);
  CHECK(got.body().read_all().get() == "body");
  const headers trailers = got.body().trailers();
  CHECK(trailers.get("x-sum") == "7");
}

TEST_CASE("a body that ends early is a failure") {
  const memory_site client(each_version());
  const xf::error buffered = failure_of(client.get("/broken"));
  CHECK(phase_of(buffered) == request_phase::receiving);
  response streamed = client(request("GET", "/broken")).get();
  CHECK(piece_of(streamed) == "first");
  CHECK(phase_of(failure_of(streamed.body().read())) == request_phase::receiving);
  CHECK(client.get("/plaintext").get().status() == 200);
}

TEST_CASE("a request whose body breaks never looks whole to the server") {
  strings outcomes;
  router app;
  app.post("/", [&](request req) -> xfuture<response> {
    const result<bytes> all = co_await xf::settle(req.body().read_all());
    outcomes.emplace_back(all ? "whole" : "broken");
    co_return response(204);
  });
  const memory_site client(each_version(), app);
  const auto fails_late = [](body_writer out) -> xfuture<void> {
    co_await out.write("abc");
    co_await xf::sleep(1s);
    broken("the disk is gone").raise();
  };
  const xf::error failure =
      failure_of(client.post("/", body::from_writer(fails_late, GENERATE(std::optional<std::uint64_t>(), 3))));
  CHECK(summary_of(failure) == "io, sending, sent");
  CHECK_THAT(std::string(failure.message()), EndsWith("the disk is gone"));
  CHECK(summary_of(client.post("/", pieces({"abc"}, 2))) == "state, sending, sent");
  CHECK(summary_of(client.post("/", pieces({"abc"}, 4))) == "state, sending, sent");
  xf::sleep(1s).get();
  CHECK(std::ranges::count(outcomes, "whole") == 0);
}

TEST_CASE("an early answer ends the upload") {
  router app;
  app.post("/", [] { return response(413, "too much"); });
  const memory_site client(each_version(), app);
  bool stopped = false;
  const auto endless = [&](body_writer out) -> xfuture<void> {
    const auto note = on_destruction([&] { stopped = true; });
    for (;;) co_await out.write(std::string(10'000, 'x'));
  };
  CHECK(client.post("/", body::from_writer(endless)).get().text() == "too much");
  CHECK(stopped);
}

TEST_CASE("a body that waits for 100 Continue is not read for a server that refuses it") {
  router app = routes();
  app.post("/refuse", [] { return response(403); });
  const memory_site client(each_version(), app);
  const request_options expecting{.headers = {{"Expect", "100-continue"}}};
  const clock::time_point start = clock::now();
  CHECK(client.post("/echo", pieces({"abc"}), expecting).get().text() == "abc");
  CHECK(clock::now() - start < 500ms);
  bool was_read = false;
  const auto noting = [&] {
    was_read = true;
    return resolved(std::optional<bytes>());
  };
  CHECK(client.post("/refuse", body::from_reader(noting), expecting).get().status() == 403);
  CHECK_FALSE(was_read);
}

TEST_CASE("a buffered body has a limit, and a streamed one has none") {
  const memory_site client(each_version(), routes(), {.max_buffered_body = 1000});
  CHECK(client.get("/bytes/1000").get().text().size() == 1000);
  CHECK(summary_of(client.get("/bytes/1001")) == "range, receiving, sent");
  CHECK(summary_of(client.get("/bytes/999999999999999")) == "range, receiving, sent");
  CHECK(summary_of(client.post("/echo", pattern(1001))) == "range, receiving, sent");
  CHECK(client.get("/bytes/2000", {.max_buffered_body = 2000}).get().text().size() == 2000);
  CHECK(client(request("GET", "/bytes/5000")).get().body().read_all(5000).get().size() == 5000);
  CHECK(error_kind_of(client(request("GET", "/bytes/5000")).get().body().read_all()) == "range");
}

TEST_CASE("one deadline covers the wait, the redirects and the body") {
  router app = routes();
  app.get("/slowly", []() -> xfuture<response> {
    co_await xf::sleep(700ms);
    co_return response(302).with_header("Location", "/slowly");
  });
  const memory_site client(each_version(), app, {.timeout = 2s});
  const auto ends_in_time = [&](std::string_view path) {
    const clock::time_point start = clock::now();
    const std::string summary = summary_of(client.get(path));
    CHECK(clock::now() - start == 2s);
    return summary;
  };
  CHECK(ends_in_time("/hang") == "timeout, waiting, sent");
  CHECK(ends_in_time("/slowly") == "timeout, waiting, sent");
  CHECK(ends_in_time("/stall") == "timeout, receiving, sent");
  CHECK(summary_of(client(request("GET", "/stall")).get().body().read_all()) == "timeout, receiving, sent");
  CHECK(summary_of(client.get("/plaintext", {.timeout = 0s})) == "timeout, preparing, not sent");
  CHECK(client.get("/delay/3000", {.timeout = 4s}).get().text() == "done");
}

TEST_CASE("the limits on silence do not cap a long transfer") {
  const auto drip = [](body_writer out) -> xfuture<void> {
    for (int count = 0; count < 100; ++count) {
      co_await xf::sleep(4s);
      co_await out.write(std::string(2500, 'x'));  // a server has a least rate
    }
  };
  router app = routes();
  app.get("/drip", [&] { return response(200, body::from_writer(drip)); });
  const memory_site client(each_version(), app, {.head_timeout = 2s, .body_timeout = 5s});
  CHECK(client(request("GET", "/drip")).get().body().read_all().get().size() == 250'000);
  CHECK(seen(client.fetch(request("PUT", "/inspect/", {}, body::from_writer(drip)), {.timeout = 1h}).get(),
             "body_size") == "250000");
  CHECK(summary_of(client.get("/drip")) == "timeout, receiving, sent");

  response paused = client(request("GET", "/bytes/200000")).get();
  xf::sleep(20s).get();
  CHECK(paused.body().read_all().get().size() == 200'000);

  const clock::time_point start = clock::now();
  CHECK_THAT(std::string(failure_of(client.get("/hang")).message()), EndsWith("head timeout"));
  CHECK_THAT(std::string(failure_of(client.get("/stall")).message()), EndsWith("body timeout"));
  CHECK(clock::now() - start < 8s);
}

TEST_CASE("a request that timed out never gives its answer to the next") {
  const memory_site client(each_version(), routes(), {.max_connections = 1});
  CHECK(summary_of(client.get("/delay/2000", {.timeout = 1s})) == "timeout, waiting, sent");
  CHECK(client.get("/plaintext").get().text() == "Hello, World!");
  xf::sleep(2s).get();
  CHECK(client.get("/plaintext").get().text() == "Hello, World!");
}

TEST_CASE("cancelling a request, or dropping its body, cancels the server's work") {
  const memory_site client(each_version());
  const xfuture<response> slow = client.get("/delay/100000");
  xf::sleep(1s).get();
  slow.cancel();
  CHECK(ending_of(slow) == cancelled);
  CHECK(summary_of(slow) == "cancelled, waiting, sent");
  xf::sleep(1s).get();
  CHECK(client.get("/stats").get().text() == R"({"cancelled":1,"running":0})");

  const event stopped;
  const memory_site other(version::http1, [&] {
    return response(200, body::from_writer([&](body_writer) { return forever().finally([&] { stopped.set(); }); }));
  });
  static_cast<void>(other(request("GET", "/")).get());
  CHECK(ending_of(xf::timeout(stopped.wait(), 1s)) == future_state::resolved);
}

TEST_CASE("a cancelled read of a body loses nothing") {
  const memory_site client(each_version());
  const channel<bytes> upload(1);
  response echo = client(request("POST", "/echo", {}, body::from_reader([upload] { return upload.receive(); }))).get();
  CHECK(error_kind_of(xf::timeout(echo.body().read(), 1s)) == "timeout");
  upload.send("kept").get();
  CHECK(piece_of(echo) == "kept");
}

TEST_CASE("a redirect keeps or changes the method as a browser does") {
  const memory_site client(each_version());
  const auto arrives_as = [&](const char* method, int status) {
    const response got = client
                             .fetch(method, "/redirect/" + std::to_string(status) + "?to=/inspect/", "abc",
                                    {.headers = {{"Content-Type", "text/plain"}}})
                             .get();
    CHECK_THAT(std::string(got.url()), EndsWith("/inspect/"));
    return seen(got, "method") + ' ' + seen(got, "body_size") + ' ' + seen_field(got, "content-type");
  };
  for (const int status : {301, 302, 303}) CHECK(arrives_as("POST", status) == "GET 0 ");
  for (const int status : {307, 308}) CHECK(arrives_as("POST", status) == "POST 3 text/plain");
  CHECK(arrives_as("PUT", 302) == "PUT 3 text/plain");
  CHECK(arrives_as("PUT", 303) == "GET 0 ");
  CHECK(client.head("/redirect/303?to=/plaintext").get().text().empty());
  CHECK(client.get("/redirect/300?to=/plaintext").get().status() == 300);
  CHECK(summary_of(client.post("/redirect/307?to=/echo", pieces({"abc"}))) == "unsupported, redirecting, sent");
  CHECK(seen(client.post("/redirect/303?to=/inspect/", pieces({"abc"})).get(), "method") == "GET");
}

TEST_CASE("redirects have a limit, and must lead to HTTP") {
  const memory_site client(each_version());
  strings heads;
  const request_options watching{.max_redirects = 2,
                                 .on_head = [&](std::string_view line, const headers&) { heads.emplace_back(line); }};
  const xf::error loop = failure_of(client.get("/redirect/302", watching));
  CHECK(summary_of(loop) == "range, redirecting, sent");
  CHECK_THAT(std::string(loop.message()),
             EndsWith("localhost/redirect/302: while following a redirect: there were more than 2 redirects"));
  CHECK(heads.size() == 3);
  CHECK(contains(heads.front(), " 302"));
  const std::string twice = "/redirect/302?to=/redirect/302%3Fto%3D/plaintext";
  CHECK(client.get(twice, {.max_redirects = 2}).get().status() == 200);
  CHECK(summary_of(client.get(twice, {.max_redirects = 1})) == "range, redirecting, sent");
  CHECK(client.get("/redirect/302", {.max_redirects = 0}).get().text() == "moved");
  CHECK(summary_of(client.get("/redirect/302?to=file:///etc/passwd")) == "protocol, redirecting, sent");
}

TEST_CASE("credentials and cookies do not follow a redirect to another origin") {
  const version spoken = each_version();
  const std::string scheme = is_secure(spoken) ? "https://" : "http://";
  const memory_site client(spoken, routes(), {.headers = {{"Authorization", "Bearer t"}}, .cookies = cookie_jar()});
  const auto secrets_at = [&](const std::string& place) {
    const response got =
        client.get("/redirect/302?to=" + place, {.headers = {{"Cookie", "a=1"}, {"X-Plain", "p"}}}).get();
    return seen_field(got, "authorization") + ';' + seen_field(got, "cookie") + ';' + seen_field(got, "x-plain");
  };
  CHECK(secrets_at("/inspect/") == "Bearer t;a=1;p");
  CHECK(secrets_at(scheme + "other.test/inspect/") == ";;p");
  CHECK(secrets_at(scheme + "localhost:81/inspect/") == ";;p");
  CHECK(secrets_at(scheme + "other.test/redirect/302?to=" + scheme + "localhost/inspect/") == ";;p");
  CHECK(seen_field(client.get(scheme + "a%40b:c@localhost/inspect/").get(), "authorization") == "Basic YUBiOmM=");
}

TEST_CASE("a jar keeps the cookies of every answer, redirects too") {
  router app = routes();
  app.get("/login",
          [] { return response(302, {{"Location", "/inspect/"}, {"Set-Cookie", "id=7"}, {"Set-Cookie", "b=2"}}, {}); });
  const memory_site client(each_version(), app, {.cookies = cookie_jar()});
  CHECK(seen_field(client.get("/login").get(), "cookie") == "id=7; b=2");
  CHECK(seen_field(client.get("/login", {.headers = {{"Cookie", "own=1"}}}).get(), "cookie") == "id=7; b=2; own=1");
}

TEST_CASE("a raw client adds nothing and follows nothing") {
  const memory_site client(each_version(), routes(), {.cookies = cookie_jar(), .raw = true});
  const response got = client.fetch(request("GET", "/inspect/a/../%7e\"|?x=[1]", {{"Host", "front.test"}})).get();
  CHECK(seen(got, "target") == "/inspect/a/../%7e\"|?x=[1]");
  CHECK(seen(got, "headers") == R"({"host":["front.test"]})");
  CHECK(seen_field(client.get("http://absolute.test/inspect/").get(), "host") == "absolute.test");
  CHECK(client.get("/redirect/302?to=/").get().status() == 302);
}

TEST_CASE("requests share their connections, within the limit") {
  const loop own;
  const version spoken = each_version();
  socket_site site(spoken);
  const client web(site.aimed({.max_connections = 3}));
  std::vector<xfuture<response>> all;
  for (int count = 0; count < 100; ++count) all.push_back(web.post("/echo", std::to_string(count)));
  for (int count = 0; count < 100; ++count) CHECK(all[count].get().text() == std::to_string(count));
  CHECK(web.get("/redirect/302?to=/plaintext").get().status() == 200);
  CHECK(site.dials == (multiplexes(spoken) ? 1 : 3));
}

TEST_CASE("a client is a handler") {
  const loop own;
  socket_site back(each_version());
  const client upstream(back.aimed({.raw = true}));
  socket_site front(version::http1, upstream);
  const std::string data = pattern(500'000);
  CHECK((client(front.aimed()).post("/echo", data).get().text() == data));
}

TEST_CASE("requests end closed when their loop stops, and the client outlives it") {
  std::optional<client> web;
  std::optional<response> streamed;
  xfuture<response> waiting;
  xfuture<std::optional<bytes>> reading;
  const version spoken = each_version();
  const runtime elsewhere(1);
  const server site(elsewhere, routes(), secured_for(spoken));
  for (int round = 0; round < 2; ++round) {
    loop own;
    if (!web) web.emplace(speaking(spoken, {.base_url = site.urls().front(), .tls = trusting(), .proxy = ""}));
    streamed = (*web)(request("GET", "/stall")).get();
    CHECK(piece_of(*streamed) == "first");
    reading = streamed->body().read();
    waiting = web->get("/hang");
    CHECK(web->get("/plaintext").get().status() == 200);
    own.stop();
    CHECK(waiting.state() == closed);
    CHECK(error_kind_of(reading) == "closed");
  }
  CHECK(web->get("/plaintext").state() == closed);
}

}  // namespace xf::http::client_test
