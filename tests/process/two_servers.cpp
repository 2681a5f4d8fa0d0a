// Embeds two servers, which answer with the process's id, and upgrades when one of them is asked to.
#include <unistd.h>

#include <cstdio>

#include <xfuture/http.hpp>

namespace {

namespace http = xf::http;

xf::xfuture<http::response> upgrade_now() { co_return http::text(std::to_string(co_await http::upgrade())); }

xf::xfuture<void> serve_both() {
  http::router app;
  app.get("/", [] { return http::text(std::to_string(::getpid())); });
  app.get("/upgrade", upgrade_now);
  const http::server first(app, {.listen = "127.0.0.1:0", .pid_file = "site/pid"});
  const http::server second(app, {.listen = "127.0.0.1:0"});
  co_await first.started();
  co_await second.started();
  http::announce(http::process_state::ready);
  std::printf("listening on %s\nlistening on %s\n", first.urls()[0].c_str(), second.urls()[0].c_str());
  std::fflush(stdout);
  co_await first.ended();
  co_await second.ended();
}

}  // namespace

int main() { xf::run(serve_both); }
