// A program outside the project that calls into each library above http, so that each has to link.
#include <cstdio>
#include <string>

#include <xfuture/api.hpp>
#include <xfuture/conf.hpp>
#include <xfuture/websocket.hpp>
#ifdef WITH_DATABASES
#include <xfuture/postgres.hpp>
#include <xfuture/redis.hpp>
#endif

namespace api = xf::api;

namespace {

struct visitor {
  api::text<1, 20> name;
};

template <class Call>
bool fails(Call call) {
  try {
    call();
    return false;
  } catch (const xf::exception& failure) {
    std::puts(failure.what());
    return true;
  }
}

}  // namespace

int main() {
  const xf::loop own;
  const xf::websocket::hub topics;
  api::router app;
  app.post("/", [](api::body<visitor> who) { return "hello, " + std::string(who->name); });
  const xf::http::test_client client(app, {.client = {.headers = {{"Content-Type", "application/json"}}}});
  std::puts(client.post("/", R"({"name": "package"})").get().text().c_str());

  if (!fails([] { xf::conf::check("absent.json"); })) return 1;
#ifdef WITH_DATABASES
  if (!fails([] { const xf::postgres::pool database("no_such_setting=1"); })) return 1;
  if (!fails([] { const xf::redis::client cache("no such URL"); })) return 1;
#endif
  return 0;
}
