#include <algorithm>

#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

struct progress_record {
  progress_callback callback() {
    return [this](const transfer_progress& now) { calls.push_back(now); };
  }

  /// Whether it has gone from zero to `size`, always upwards, and through some point between.
  bool has_risen_to(std::uint64_t size, std::optional<std::uint64_t> total) const {
    return calls.size() > 2 && calls.front().done == 0 && calls.back().done == size &&
           std::ranges::adjacent_find(calls, std::greater_equal(), &transfer_progress::done) == calls.end() &&
           std::ranges::all_of(calls, [&](const transfer_progress& each) { return each.total == total; });
  }

  std::uint64_t largest_step() const {
    std::uint64_t largest = 0;
    for (std::size_t at = 1; at < calls.size(); ++at) largest = std::max(largest, calls[at].done - calls[at - 1].done);
    return largest;
  }

  std::vector<transfer_progress> calls;
};

body in_pieces(const bytes& all, std::optional<std::uint64_t> size) {
  return body::from_writer(
      [all](body_writer out) -> xfuture<void> {
        for (std::size_t at = 0; at < all.size(); at += 100'000) co_await out.write(all.slice(at, 100'000));
      },
      size);
}

router transfers(const bytes& content) {
  router app;
  app.use(compression());
  app.post("/count", [](request req) -> xfuture<response> {
    std::size_t size = 0;
    while (const std::optional<bytes> piece = co_await req.body().read()) size += piece->size();
    co_return text(std::to_string(size));
  });
  app.get("/large", [content] { return response(200, content); });
  app.get("/moved", [] { return response(302, std::string(500, 'm')).with_header("Location", "/large"); });
  app.get("/compressed", [] { return text(std::string(10'000, 'x')); });
  return app;
}

TEST_CASE("uploads, downloads and saves tell how far they have come") {
  const bytes content = std::string(std::size_t{16} << 20, 'x');
  const bool is_second = GENERATE(false, true);
  const site server(protocol::http1, transfers(content), {.max_body = content.size()});
  const loop own;
  const client sender({.base_url = "http://" + server.server->local().text(),
                       .proxy = "",
                       .http2 = is_second ? http2_mode::prior_knowledge : http2_mode::off});

  for (const bool is_streamed : {false, true}) {
    progress_record up;
    body sent = is_streamed ? in_pieces(content, std::nullopt) : body(content);
    CHECK(sender.post("/count", std::move(sent), {.on_upload = up.callback()}).get().text() == "16777216");
    CHECK(up.has_risen_to(content.size(), is_streamed ? std::nullopt : std::optional(content.size())));
  }
  progress_record small;
  sender.post("/count", "abc", {.on_upload = small.callback()}).get();
  CHECK(small.calls.back().done == 3);

  progress_record down;
  CHECK(sender.get("/moved", {.on_download = down.callback()}).get().body().size() == content.size());
  CHECK(down.has_risen_to(content.size(), content.size()));
  progress_record coded;
  CHECK(sender.get("/compressed", {.on_download = coded.callback()}).get().text().size() == 10'000);
  CHECK(coded.calls.back().done == coded.calls.back().total);
  CHECK(coded.calls.back().done < 1000);

  const scratch_folder folder;
  progress_record saved;
  response streamed = sender.stream("GET", "/large").get();
  CHECK(save(std::move(streamed.body()), folder / "a", {.on_progress = saved.callback()}).get() == content.size());
  CHECK(saved.has_risen_to(content.size(), content.size()));
}

TEST_CASE("a large upload to a fast reader goes in steps of at most 2 MiB, so it cannot hold its loop") {
  const bytes content = std::string(std::size_t{16} << 20, 'x');
  const site server(protocol::http1, transfers(content), {.max_body = content.size()});
  const loop own;
  const client sender({.proxy = ""});
  progress_record up;
  sender.post("http://" + server.server->local().text() + "/count", content, {.on_upload = up.callback()}).get();
  CHECK(up.has_risen_to(content.size(), content.size()));
  CHECK(up.largest_step() <= std::size_t{2} << 20);
}

TEST_CASE("what a progress callback throws fails its transfer") {
  const bytes content = std::string(std::size_t{4} << 20, 'x');
  const loop own;
  const test_client sender(transfers(content));
  const progress_callback refuse = [](const transfer_progress& now) {
    if (now.done != 0) broken("enough").raise();
  };
  const scratch_folder folder;
  CHECK(contains(sender.post("/count", content, {.on_upload = refuse}).result().error().message(), "enough"));
  CHECK(contains(sender.get("/large", {.on_download = refuse}).result().error().message(), "enough"));
  CHECK(xf::test::message_of(save(content, folder / "a", {.on_progress = refuse})) == "enough");
  CHECK(folder.contents().empty());
}

TEST_CASE("a thread that has no loop saves an answer inside xf::run, as its error advises") {
  const bytes content = std::string(std::size_t{1} << 20, 'x');
  const site server(protocol::http1, transfers(content));
  const runtime workers(1);
  const client sender(workers, {.base_url = "http://" + server.server->local().text(), .proxy = ""});
  const scratch_folder folder;
  CHECK(xf::test::message_of(save("a", folder / "a"))
            .starts_with("http::save: this thread has no loop: make the call inside xf::run"));

  response answer = sender.stream("GET", "/large").get();
  CHECK(run([&] { return timeout(save(std::move(answer.body()), folder / "a"), 1min); }) == content.size());
}

}  // namespace
}  // namespace xf::http::test
