#include "api.hpp"

#include <algorithm>

using xf::xfuture;
namespace api = xf::api;
namespace http = xf::http;

namespace notes {

/// What a token says of its holder.
struct user {
  std::string sub;
};

struct filter {
  api::defaulted<api::between<int, 0, 5>> min_stars = 0;
};

namespace {

using caller = api::local<user>;
using number = api::path<std::int64_t>;

// The note gets all of the form's files, or none.
xfuture<api::created<note>> upload(library& shelf, std::string owner, std::int64_t id, http::request req) {
  shelf.find(owner, id);  // a missing note is refused before its files are sent
  std::vector<attachment> loose;
  const auto save_all = [&]() -> xfuture<note> {
    http::multipart_reader form(req);
    while (auto part = co_await form.next()) {
      if (part->filename.value_or("").empty()) throw api::invalid("each part must be a file with a name");
      attachment& file = loose.emplace_back(shelf.new_attachment(*part->filename));
      file.size = co_await http::save(std::move(part->body), shelf.path_of(file));
    }
    note changed = shelf.attach(owner, id, loose);
    loose.clear();
    co_return changed;
  };
  co_return co_await xf::with_cleanup(save_all, [&] { return shelf.erase_files(loose); });
}

xfuture<http::response> download(const library& shelf, const note& from, std::int64_t id, const http::request& req) {
  const auto file = std::ranges::find(from.attachments, id, &attachment::id);
  if (file == from.attachments.end()) throw http::error(404, "there is no attachment " + std::to_string(id));
  return http::file(req, shelf.path_of(*file), {.download_name = file->name});
}

api::router guarded_routes(const std::shared_ptr<library>& shelf, const settings& chosen) {
  api::router app;
  const api::jwt_key key = api::jwt_key::from_secret(chosen.token_secret.value);
  app.use(api::jwt_auth<user>({.keys = {key}, .issuer = "notes", .audience = "notes"}));

  app.get("/notes", [shelf](caller who, api::query<filter> only) { return shelf->list(who->sub, only->min_stars); });
  app.post("/notes", [shelf](caller who, api::body<draft> given) {
    const note made = shelf->add(who->sub, *given);
    xf::log_info("note created", {{"user", who->sub}, {"note", made.id}});
    return api::created(made, "notes/" + std::to_string(made.id));
  });
  app.get("/notes/{id}", [shelf](caller who, number id) { return shelf->find(who->sub, *id); });
  app.put("/notes/{id}",
          [shelf](caller who, number id, api::body<draft> given) { return shelf->replace(who->sub, *id, *given); });
  app.del("/notes/{id}", [shelf](caller who, number id) { return shelf->remove(who->sub, *id); });

  app.post("/notes/{id}/attachments",
           [shelf](caller who, number id, http::request req) { return upload(*shelf, who->sub, *id, std::move(req)); },
           {.summary = "Attaches the files of a multipart form",
            .max_body = chosen.max_upload,
            .max_form_parts = most_attachments,
            .max_decoded_body = chosen.max_upload});
  app.get("/notes/{id}/attachments/{file}", [shelf](caller who, number id, number file, http::request req) {
    return download(*shelf, shelf->find(who->sub, *id), *file, req);
  });
  app.get("/events", [shelf](caller who, http::request req) { return shelf->changes().events(who->sub, req); },
          {.summary = "Streams the caller's changes as server-sent events"});
  return app;
}

}  // namespace

api::router routes(const std::shared_ptr<library>& shelf, const settings& chosen) {
  api::router app({.title = "Notes", .version = "1"});
  app.get("/openapi.json", app.openapi());
  app.get("/docs", api::explorer("/openapi.json"));
  app.mount("/", guarded_routes(shelf, chosen));
  app.on_error([](const xf::error& why) -> std::optional<http::response> {
    if (why.code() == std::errc::no_space_on_device) return http::error(507, "there is no room for more files");
    return std::nullopt;
  });
  return app;
}

std::string token_for(const std::string& name, const settings& chosen) {
  return api::issue_jwt(user{name}, {.key = api::jwt_key::from_secret(chosen.token_secret.value),
                                     .issuer = "notes",
                                     .audience = "notes",
                                     .lifetime = std::chrono::hours(24)});
}

}  // namespace notes
