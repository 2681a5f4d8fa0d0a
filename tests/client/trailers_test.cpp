// Trailers after every kind of body, and through everything that passes a body on.
#include <xfuture/http/middleware.hpp>
#include <xfuture/http/proxy.hpp>
#include <xfuture/http/retry.hpp>

#include "tests/client/rig.hpp"
#include "tests/http/scratch_folder.hpp"

namespace xf::http::client_test {
namespace {

const std::string sums_seen = "sum=1 sum=2 ";

std::string trailers_of(const body& content) {
  std::string all;
  const headers trailers = content.trailers();
  for (const std::string_view value : trailers.get_all("sum")) all.append("sum=").append(value).append(" ");
  return all;
}

// Makes one kind of body, with the two sums as its trailers.
class summed_bodies {
 public:
  xfuture<body> make() const {
    body made = text;
    if (kind_ == "file") made = co_await body::from_file(path_);
    if (kind_.ends_with("reader")) {
      made = pieces({text.substr(0, 9), text.substr(9)}, kind_ == "reader" ? std::nullopt : std::optional(text.size()));
    }
    if (kind_ == "writer") {
      made = body::from_writer([this](body_writer out) {
        out.set_trailers({{"Sum", "replaced"}});
        return out.write(text);
      });
    }
    made.set_trailers({{"Sum", "1"}, {"Sum", "2"}});
    co_return made;
  }

  // It answers with such a body, and tells the trailers and the size of the request's.
  handler app() const {
    return [this](request req) -> xfuture<response> {
      const bytes received = co_await req.body().read_all();
      response answer(200, co_await make());
      answer.headers().add("X-Seen", trailers_of(req.body()) + std::to_string(received.size()));
      answer.headers().add("Content-Type", "text/plain");
      co_return answer;
    };
  }

  void check_both_ways(const client& web) const {
    INFO(kind_);
    const response buffered = web.put("/", make().get()).get();
    CHECK(buffered.header("x-seen") == sums_seen + std::to_string(text.size()));
    CHECK((buffered.text() == text));
    CHECK(trailers_of(buffered.body()) == sums_seen);
    response streamed = web.stream("GET", "/").get();
    CHECK((streamed.body().read_all().get() == text));
    CHECK(trailers_of(streamed.body()) == sums_seen);
  }

 private:
  const std::string kind_ = GENERATE("empty", "small", "large", "file", "reader", "counted reader", "writer");

 public:
  const std::string text = pattern(kind_ == "empty" ? 0 : (kind_ == "small" ? 2000 : 200'000));

 private:
  const test::scratch_folder folder_;
  const std::string path_ = folder_.put("body", text);
};

TEST_CASE("any body carries its trailers, in a request and in an answer") {
  const loop own;
  const summed_bodies bodies;
  socket_site site(GENERATE(version::http1, version::http2), bodies.app());
  bodies.check_both_ways(client(site.aimed()));
  CHECK(site.dials == 1);
}

TEST_CASE("trailers outlast compressing and decoding") {
  const loop own;
  const summed_bodies bodies;
  socket_site site(GENERATE(version::http1, version::http2), router().use(compression()).mount("/", bodies.app()));
  bodies.check_both_ways(client(site.aimed()));
  const response raw =
      client(site.aimed({.decompress = false})).get("/", {.headers = {{"Accept-Encoding", "gzip"}}}).get();
  CHECK(raw.header("content-encoding").has_value() == !bodies.text.empty());
  CHECK(trailers_of(raw.body()) == sums_seen);
}

TEST_CASE("trailers pass the proxy, with any version on either side") {
  const loop own;
  const summed_bodies bodies;
  const socket_site back(GENERATE(version::http1, version::http2), bodies.app());
  // With a second upstream the proxy keeps the request's body, to try it there.
  const strings upstreams(GENERATE(1, 2), back.url());
  socket_site front(GENERATE(version::http1, version::http2),
                    proxy({.upstreams = upstreams, .http2 = speaking(back.spoken).http2}));
  bodies.check_both_ways(client(front.aimed()));
}

TEST_CASE("a request that is retried or redirected has its trailers each time") {
  std::string seen;
  const std::vector<int> statuses = {503, 307, 200};
  std::size_t calls = 0;
  const memory_site site(GENERATE(version::http1, version::http2), [&](request req) -> xfuture<response> {
    seen += (co_await req.body().read_all()).text();
    seen += trailers_of(req.body());
    co_return response(statuses.at(calls++)).with_header("Location", "/moved");
  });
  body content = "a ";
  content.set_trailers({{"Sum", "1"}});
  CHECK(site.with(retry()).put("/", std::move(content)).get().status() == 200);
  CHECK(seen == "a sum=1 a sum=1 a sum=1 ");
}

TEST_CASE("an answer that may have no body has no trailers either, and its connection stays in step") {
  const loop own;
  socket_site site(GENERATE(version::http1, version::http2), [](const request& req) {
    response answer(std::stoi(req.query("status").value()), "text");
    answer.body().set_trailers({{"Sum", "1"}});
    return answer;
  });
  const client web(site.aimed());
  for (const response& got :
       {web.head("/?status=200").get(), web.get("/?status=204").get(), web.get("/?status=304").get()}) {
    CHECK(got.text().empty());
    CHECK(trailers_of(got.body()).empty());
  }
  CHECK(trailers_of(web.get("/?status=200").get().body()) == "sum=1 ");
  CHECK(site.dials == 1);
}

}  // namespace
}  // namespace xf::http::client_test
