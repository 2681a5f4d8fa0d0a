#include <cstdio>
#include <string>

#include <xfuture/http.hpp>

namespace http = xf::http;

int main(int argc, char** argv) {
  const std::string address = argc > 1 ? argv[1] : "127.0.0.1:8080";
  if (const bool is_flag = address.starts_with('-'); is_flag || argc > 2) {
    const bool help = address == "--help";
    if (!help) std::fprintf(stderr, "unexpected argument %s; ", argv[is_flag ? 1 : 2]);
    std::fputs("usage: hello [HOST:PORT]\n", help ? stdout : stderr);
    return help ? 0 : 1;
  }

  http::router app;
  app.get("/", [] { return http::text("hello\n"); });
  return http::serve(app, {.listen = address});
}
