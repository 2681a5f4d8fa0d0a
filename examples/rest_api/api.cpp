#include "api.hpp"

#include <cstdio>

#include <xfuture/http/json.hpp>

#include "notebook.hpp"

using xf::xfuture;
namespace http = xf::http;

namespace notes {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(draft, title, text, stars)

namespace {

struct library {
  notebook& of(const http::request& req) { return notebooks[req.get<http::principal>().name]; }

  std::string upload_folder;
  std::map<std::string, notebook> notebooks = {};
  int last_upload = 0;
};

nlohmann::json describe(const note& shown) {
  nlohmann::json fields = shown.content;
  fields["id"] = shown.id;
  fields["attachments"] = nlohmann::json::array();
  for (const attachment& file : shown.attachments) {
    fields["attachments"].push_back({{"name", file.name}, {"size", file.size}});
  }
  return fields;
}

xfuture<draft> read_draft(http::request& req) {
  draft given = co_await http::read_json<draft>(req);  // a wrong type is a 400 that names the field
  if (given.title.empty() || given.title.size() > 200) throw http::error(422, "title must have 1 to 200 bytes");
  if (given.stars < 0 || given.stars > 5) throw http::error(422, "stars must be from 0 to 5");
  co_return given;
}

xfuture<void> erase_files(std::vector<attachment> files) {
  return xf::shield(xf::blocking([gone = std::move(files)] {
    for (const attachment& file : gone) std::remove(file.path.c_str());
  }));
}

// The note gets all of the form's files, or none.
xfuture<http::response> upload(library& shelf, http::request req) {
  notebook& book = shelf.of(req);
  const int id = book.at(req.param<int>("id")).id;
  std::vector<attachment> saved;
  std::exception_ptr failure;
  try {
    http::multipart_reader form(req);
    while (auto part = co_await form.next()) {
      if (part->filename.value_or("").empty()) throw http::error(422, "each part must be a file with a name");
      saved.push_back(
          {.name = *part->filename, .path = shelf.upload_folder + '/' + std::to_string(++shelf.last_upload)});
      saved.back().size = co_await http::save(std::move(part->body), saved.back().path);
    }
    co_return http::json(describe(book.attach(id, saved))).with_status(201);
  } catch (...) {
    failure = std::current_exception();
  }
  co_await erase_files(std::move(saved));
  std::rethrow_exception(failure);
}

xfuture<http::response> download(library& shelf, const http::request& req) {
  const std::vector<attachment>& files = shelf.of(req).at(req.param<int>("id")).attachments;
  const auto index = req.param<std::size_t>("index");
  if (index >= files.size()) throw http::error(404, "there is no attachment " + std::to_string(index));
  return http::file(req, files[index].path, {.download_name = files[index].name});
}

http::response live_changes(notebook& book) {
  return http::events([changes = book.follow()](http::event_writer out) -> xfuture<void> {
    while (const auto news = co_await changes->receive()) {
      co_await out.send(std::to_string(news->id), {.name = news->kind});
    }
  });
}

}  // namespace

http::router api(const api_options& options) {
  const auto shelf = std::make_shared<library>(library{options.upload_folder});
  const http::route_options small{.max_buffered_body = 64 * 1024};

  http::router app;
  app.use(http::bearer_auth({.tokens = options.tokens, .realm = "notes"}));

  app.get("/notes", [shelf](http::request req) {
    const int least = req.query<int>("min_stars").value_or(0);
    nlohmann::json found = nlohmann::json::array();
    for (const auto& [id, each] : shelf->of(req).all()) {
      if (each.content.stars >= least) found.push_back(describe(each));
    }
    return http::json(found);
  });
  const auto create = [shelf](http::request req) -> xfuture<http::response> {
    draft given = co_await read_draft(req);
    const note& made = shelf->of(req).add(std::move(given));
    co_return http::json(describe(made)).with_status(201).with_header("Location", "/notes/" + std::to_string(made.id));
  };
  app.post("/notes", create, small);

  app.get("/notes/{id}",
          [shelf](http::request req) { return http::json(describe(shelf->of(req).at(req.param<int>("id")))); });
  const auto replace = [shelf](http::request req) -> xfuture<http::response> {
    draft given = co_await read_draft(req);
    co_return http::json(describe(shelf->of(req).replace(req.param<int>("id"), std::move(given))));
  };
  app.put("/notes/{id}", replace, small);
  app.del("/notes/{id}", [shelf](http::request req) -> xfuture<http::response> {
    co_await erase_files(shelf->of(req).remove(req.param<int>("id")).attachments);
    co_return http::response(204);
  });

  app.post(
      "/notes/{id}/attachments", [shelf](http::request req) { return upload(*shelf, std::move(req)); },
      {.max_body = options.max_upload, .max_form_parts = most_attachments, .max_decoded_body = options.max_upload});
  app.get("/notes/{id}/attachments/{index}", [shelf](http::request req) { return download(*shelf, req); });
  app.get("/events", [shelf](http::request req) { return live_changes(shelf->of(req)); });
  return app;
}

}  // namespace notes
