// A service that uses most of the API, as a user writes it. A change that breaks it would break their programs too.
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include <xfuture/core.hpp>
#include <xfuture/http.hpp>
#include <xfuture/http/json.hpp>
#include <xfuture/tls.hpp>

using xf::xfuture;
namespace tls = xf::tls;
namespace http = xf::http;
using namespace std::chrono_literals;

// clang-format off
struct user { std::string token; };
struct note { std::string title; int stars = 0; };
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(note, title, stars)   // with <xfuture/http/json.hpp>
// clang-format on

namespace {

std::mutex notes_mutex;
std::vector<note> notes;
std::atomic<int> uploads;

note find_note(int id) {
  const std::lock_guard guard(notes_mutex);
  if (id < 0 || id >= std::ssize(notes)) throw http::error(404);
  return notes[id];
}

void store(const note& added) {
  const std::lock_guard guard(notes_mutex);
  notes.push_back(added);
}

std::string build_report() {
  return xf::blocking([] { return std::to_string(uploads) + " uploads"; }).get();
}

std::string new_upload_path() { return "upload-" + std::to_string(++uploads); }

}  // namespace

// clang-format off
int main() {
  http::router app;
  app.use(http::access_log());
  app.use([](http::request req, http::next next) -> xfuture<http::response> {
    auto token = req.header("authorization");             // optional<string_view>
    if (!token) co_return http::response(401);
    req.set(user{std::string(*token)});                    // a handler reads it with req.get<user>()
    co_return co_await next(std::move(req));
  });
  app.get("/", [] { return http::text("hello\n"); });
  app.get("/notes/{id}", [](http::request req) {
    return http::json(find_note(req.param<int>("id")));   // not a number: 400, naming "id"
  });
  app.post("/notes", [](http::request req) -> xfuture<http::response> {
    note n = co_await http::read_json<note>(req);         // bad JSON: 400; too large: 413
    co_await xf::blocking([n] { store(n); });
    co_return http::json(n).with_status(201);
  });
  app.get("/report", http::as_job([](http::request) { return http::text(build_report()); }));   // may get() anywhere
  app.get("/ticks", [] {
    return http::events([](http::event_writer out) -> xfuture<void> {   // cancelled when the client leaves
      for (;;) { co_await out.send("tick"); co_await xf::sleep(1s); }
    });
  });
  app.post("/upload", [](http::request req) -> xfuture<http::response> {
    http::multipart_reader form(std::move(req));          // streams: any size, in constant memory
    while (auto part = co_await form.next()) co_await http::save(std::move(part->body), new_upload_path());
    co_return http::response(204);
  });
  app.mount("/assets", http::files("public"));
  app.mount("/api", http::proxy({.upstreams = {"http://127.0.0.1:9001", "http://127.0.0.1:9002"}}));

  return http::serve(app, {.listen = "127.0.0.1:8443",
                           .tls = tls::server_context::from_files("cert.pem", "key.pem"),
                           .threads = 4});   // runs until SIGINT or SIGTERM, then drains
}
