// Notes with authentication, validation, uploads and live events. README.md in this folder shows the requests.
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "api.hpp"

namespace http = xf::http;

int main(int argc, char** argv) try {
  const std::string address = argc > 1 ? argv[1] : "127.0.0.1:8080";
  if (address.starts_with('-') || argc > 2) {
    std::fputs("usage: NOTES_TOKEN=SECRET rest_api [HOST:PORT]\n", address == "--help" ? stdout : stderr);
    return address == "--help" ? 0 : 1;
  }
  const char* const token = std::getenv("NOTES_TOKEN");
  if (token == nullptr) throw std::invalid_argument("set NOTES_TOKEN to the token that clients must send");

  // The notes are in memory, so their files need not outlast the process either.
  const std::string pattern = std::filesystem::temp_directory_path() / "notes-XXXXXX";
  struct scratch_folder {
    ~scratch_folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::string path;
  } uploads{pattern};
  if (::mkdtemp(uploads.path.data()) == nullptr) throw std::system_error(errno, std::generic_category(), pattern);

  const http::metrics metrics;
  const http::health health;
  http::router app;
  app.use(metrics.recorder());
  app.use(http::access_log());
  app.use(http::request_ids());
  app.use(http::security_headers());
  app.use(http::rate_limit({.requests = 100}));
  app.get("/metrics", metrics.page());
  app.get("/ready", health.ready());
  app.mount("/", notes::api({.tokens = {{"owner", token}}, .upload_folder = uploads.path}));
  return http::serve(app, {.listen = address, .on_shutdown = [health] { health.set_ready(false); }});
} catch (const std::exception& failure) {
  std::fprintf(stderr, "rest_api: %s\n", failure.what());
  return 1;
}
