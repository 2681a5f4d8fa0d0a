// What ./dev run serves. server.json has the ports, the page and the chat, and this program adds a typed API.
#include <cstdlib>
#include <map>
#include <mutex>

#include <xfuture/api/explorer.hpp>
#include <xfuture/api/router.hpp>
#include <xfuture/conf.hpp>

namespace api = xf::api;
namespace http = xf::http;

namespace {

struct settings {
  api::between<std::size_t, 1, 10'000> max_notes;
};

enum class colour : std::uint8_t { yellow, green, blue };
struct new_note {
  api::text<1, 200> text;
  api::defaulted<colour> paper = colour::yellow;
};
struct note {
  std::int64_t id;
  std::string text;
  colour paper;
};
struct delay {
  api::defaulted<api::between<int, 0, 60>> seconds = 3;
};

// It has a lock because the file may ask for several threads.
class board {
 public:
  note add(const new_note& wanted, std::size_t most) {
    const std::scoped_lock lock(mutex_);
    if (notes_.size() >= most) throw http::error(409, "the board is full: delete a note first");
    ++last_id_;
    return notes_[last_id_] = {last_id_, wanted.text, wanted.paper};
  }

  std::vector<note> all() const {
    const std::scoped_lock lock(mutex_);
    std::vector<note> found;
    found.reserve(notes_.size());
    for (const auto& [id, each] : notes_) found.push_back(each);
    return found;
  }

  void remove(std::int64_t id) {
    const std::scoped_lock lock(mutex_);
    if (notes_.erase(id) == 0) throw http::error(404, "there is no such note");
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::int64_t, note> notes_ = {
      {1, {1, "Post a note with an empty text, and read the answer", colour::green}}};
  std::int64_t last_id_ = 1;
};

xf::xfuture<delay> answer_late(api::query<delay> wanted) {
  try {
    co_await xf::sleep(std::chrono::seconds(*wanted->seconds));
  } catch (const xf::exception&) {
    xf::log_info("a slow request was cancelled");
    throw;
  }
  co_return *wanted;
}

// This runs again at each reload, and the notes stay.
void add_api(xf::conf::service& service) {
  const auto chosen = service.settings<settings>();
  const auto notes = service.keep("notes", [] { return std::make_shared<board>(); });
  const auto add_note = [notes, most = *chosen.max_notes](api::body<new_note> in) {
    return api::created<note>(notes->add(*in, most));
  };

  api::router app({.title = "Notes",
                   .description = "This page comes from the C++ types in `examples/demo/demo.cpp`. "
                                  "Open a route, and press **Execute**."});
  app.get("/notes", [notes] { return notes->all(); }, {.summary = "Lists the notes", .tags = {"notes"}});
  app.post("/notes", add_note, {.summary = "Adds a note", .tags = {"notes"}, .errors = {409}});
  app.del("/notes/{id}", [notes](api::path<std::int64_t> id) { notes->remove(*id); },
          {.summary = "Deletes a note", .tags = {"notes"}, .errors = {404}});
  app.get("/slow", answer_late,
          {.summary = "Answers after a delay",
           .description = "Close this tab while it waits. The server's log then says that the request was cancelled.",
           .tags = {"cancellation"}});
  app.get("/openapi.json", app.openapi());
  // ./dev run names a folder with Swagger UI, if it has one. Without it, the browser asks a CDN.
  const char* const copy = std::getenv("SWAGGER_UI");
  app.get("/docs",
          api::explorer("/openapi.json", {.title = "xfuture's demo API", .folder = copy != nullptr ? copy : ""}));
  service.app.mount("/api", app);
}

}  // namespace

int main(int argc, char** argv) { return xf::conf::serve(argc > 1 ? argv[1] : "server.json", add_api); }
