// Handlers that run as jobs.
#include <functional>

#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

std::string whole_body(request& req) { return std::string(req.body().read_all().get().text()); }

TEST_CASE("a handler that is a job waits at any depth, while its loop serves others") {
  journal events;
  const auto gate = make_promise<std::string>();
  router app;
  app.post("/echo/{word}", as_job([](request req) { return text(req.param<std::string>("word") + whole_body(req)); }));
  app.get("/slow", as_job(
                       [&] {
                         events.put(this_task::name());
                         return text(gate.future.get());
                       },
                       {.name = "report"}));
  const site server(each_protocol(), app);

  auto slow = server.start({.target = "/slow"});
  CHECK(events.take() == "report");
  CHECK(server.post_streamed("/echo/ab", "cd").summary() == "200 abcd");
  gate.promise.resolve("late");
  CHECK(slow.result().summary() == "200 late");
}

TEST_CASE("a client that leaves cancels the job that serves it") {
  journal events;
  const site server(each_protocol(), as_job([&] {
                      wait_for_cancel(events).get();
                      return response();
                    }));
  auto visit = server.start({});
  CHECK(events.take() == "waiting");
  visit.abort();
  CHECK(events.take() == "cancelled");
}

TEST_CASE("what a job handler throws is logged, and answered with 500") {
  CHECK(thrown_kind([] { as_job(std::function<response()>()); }) == "argument");
  site server(each_protocol(), as_job([]() -> response {
                this_job::yield();
                throw std::domain_error("foreign");
              }));
  CHECK(server.get("/").status == 500);
  CHECK(contains(server.log.take(), "foreign"));
}

}  // namespace
}  // namespace xf::http::test
