// A program outside the project, which serves itself one request. It defines no coroutine, so g++ 12 can build it too.
#include <cstdio>
#include <string>

#include <xfuture/graph.hpp>
#include <xfuture/http.hpp>
#include <xfuture/net.hpp>

namespace http = xf::http;

int main() {
  http::router app;
  app.get("/hello/{name}", [](http::request req) { return http::text("hello, " + req.param("name")); });
  const xf::runtime runtime(1);
  const http::server server(runtime, app, {.listen = "127.0.0.1:0"});

  const xf::net::stream peer = runtime.spawn([&] { return xf::net::dial(server.local()); }).get();
  peer.send("GET /hello/package HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").get();
  std::string answer;
  while (const auto piece = peer.receive().get()) answer += piece->view();
  std::puts(xf::dump_tasks(runtime).get().c_str());
  peer.close().get();
  server.shutdown().get();

  std::puts(answer.c_str());
  return answer.starts_with("HTTP/1.1 200 OK\r\n") && answer.ends_with("\r\n\r\nhello, package") ? 0 : 1;
}
