// Failures that choose a status, as middleware and handlers meet them.
#include <xfuture/http/json.hpp>

#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

xfuture<response> catch_status(request req, next rest) {
  try {
    co_return co_await rest(std::move(req));
  } catch (const http::error& refusal) {
    co_return text("caught " + std::to_string(refusal.status()));
  }
}

template <class Reader>
handler awaiting(Reader read) {
  return [read](request req) -> xfuture<response> {
    co_await read(req);
    co_return text("read");
  };
}

TEST_CASE("middleware catches each failure of a body as an http::error") {
  const scratch_folder folder;
  const auto whole = [](request& req) { return req.body().read_all(); };
  router app;
  app.use(catch_status);
  app.post("/whole", awaiting(whole));
  app.post("/slow", awaiting(whole), {.body_timeout = std::chrono::milliseconds(1)});
  app.post("/json", awaiting([](request& req) { return read_json<std::vector<int>>(req); }), {.max_json_depth = 2});
  app.post("/form", awaiting([](request& req) { return read_form(req); }));
  app.post("/save", awaiting([&](request& req) { return save(std::move(req.body()), folder / "a", {.max_size = 5}); }));
  app.post("/job", as_job([](request req) { return text(req.body().read_all().get().text()); }));
  const site server(each_protocol(), app, {.max_buffered_body = 20});
  const std::string much(21, '1');

  for (const char* target : {"/whole", "/json", "/save", "/job"}) {
    CAPTURE(target);
    CHECK(server.post(target, much).body == "caught 413");
    CHECK(server.post_streamed(target, much).body == "caught 413");
  }
  for (const char* content : {"[", "[[[]]]", "[null]"}) CHECK(server.post("/json", content).body == "caught 400");
  CHECK(server.call({"POST", "/json", {{"Content-Encoding", "gzip"}}}, "not gzip").body == "caught 400");
  CHECK(server.call({"POST", "/json", {{"Content-Encoding", "other"}}}, "[]").body == "caught 415");
  CHECK(server.call({"POST", "/form", {{"Content-Type", "application/x-www-form-urlencoded"}}}, much).body ==
        "caught 413");
  CHECK(server.start({"POST", "/slow", {}, 10}).result().body == "caught 408");
}

TEST_CASE("an error that wraps a status is an http::error too, whose own words the client never sees") {
  const xf::error chosen = http::error(409, "the name is taken").exception::error();
  const xf::error wrapped(error_kind::io, "write /srv/private", "", chosen);
  CHECK(status_of(wrapped) == 409);
  CHECK_THROWS_AS(failed<int>(wrapped).get(), http::error);
  try {
    wrapped.raise();
  } catch (const http::error& refusal) {
    CHECK(refusal.what() == std::string_view("the name is taken"));
    CHECK(response(refusal).text() == "the name is taken\n");
    // To be thrown and caught adds no link to it.
    const xf::error again = xf::error::from_exception(std::current_exception());
    CHECK(again.operation() == "write /srv/private");
    CHECK(again.message() == wrapped.message());
  }
}

TEST_CASE("a subclass of http::error keeps its type through a future") {
  struct taken : http::error {
    taken() : http::error(409) {}
  };
  const xf::error kept = xf::error::from_exception(std::make_exception_ptr(taken()));
  CHECK(status_of(kept) == 409);
  CHECK_THROWS_AS(failed<int>(kept).get(), taken);
}

TEST_CASE("a failure that chose no status is a 500, and no http::error") {
  // The number of its code is not taken for a status.
  for (const xf::error& other : {xf::error::from_errno("read", 404), xf::error::cancelled(), broken()}) {
    CHECK(status_of(other) == 500);
    try {
      other.raise();
    } catch (const exception& thrown) {
      CHECK(typeid(thrown) == typeid(exception));
    }
  }
}

}  // namespace
}  // namespace xf::http::test
