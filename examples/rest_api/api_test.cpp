// The real server and client over in-memory pipes: these tests open no socket.
#include "api.hpp"

#include <filesystem>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

namespace {

namespace api = xf::api;
namespace http = xf::http;
using notes::draft;
using notes::note;

class served_notes {
 public:
  http::client with_token(const std::string& token) const {
    return anyone.with([token](http::request req, http::next next) {
      req.headers().set("Authorization", "Bearer " + token);
      return next(std::move(req));
    });
  }

  /// The status of a refusal, and where each of its faults is.
  std::string refusal_of(std::string_view method, std::string_view path, const std::string& json = "") const {
    const api::status_error refused("test", ada.fetch(method, path, {"application/json", json}).get());
    std::string told = std::to_string(refused.status());
    for (const api::fault& each : refused.faults()) told += ' ' + each.in + each.pointer;
    return told;
  }

  http::response upload(const std::vector<std::pair<std::string, std::string>>& files) const {
    http::multipart_writer form;
    for (const auto& [name, content] : files) form.add("file", content, {.filename = name});
    return ada.post("/notes/1/attachments", form.finish()).get();
  }

  void add(const draft& content) const { api::post(ada, "/notes", content).get(); }
  std::size_t count(std::string_view url) const { return api::get<std::vector<note>>(ada, url).get().size(); }
  std::ptrdiff_t files_on_disk() const {
    return std::distance(std::filesystem::directory_iterator(shelf->folder()), {});
  }

  const notes::settings chosen{.token_secret = {std::string(32, 's')}, .max_upload = 10'000};
  const std::shared_ptr<notes::library> shelf = std::make_shared<notes::library>(xf::metric_registry());
  const http::test_client anyone{notes::routes(shelf, chosen)};
  const http::client ada = with_token(notes::token_for("ada", chosen));
  const http::client bob = with_token(notes::token_for("bob", chosen));
};

const draft milk{.title = "milk"};

}  // namespace

TEST_CASE_METHOD(served_notes, "a note is created, read, replaced, listed and deleted") {
  const http::response made = ada.post("/notes", {"application/json", R"({"title": "milk"})"}).get();
  CHECK(made.status() == 201);
  CHECK(made.header("location") == "notes/1");
  CHECK(ada.get("/notes/1").get().text() ==
        R"({"id":1,"content":{"title":"milk","text":"","stars":0,"expires":null},"attachments":[]})");

  const note replaced = api::put<note>(ada, "/notes/1", draft{.title = "thé", .stars = 4}).get();
  CHECK(*replaced.content.title == "thé");
  CHECK(count("/notes?min_stars=4") == 1);
  CHECK(count("/notes?min_stars=5") == 0);
  CHECK(ada.del("/notes/1").get().status() == 204);
  CHECK(refusal_of("GET", "/notes/1") == "404");
}

TEST_CASE_METHOD(served_notes, "a token is needed, and opens only its holder's notes") {
  add(milk);
  CHECK(anyone.get("/notes").get().status() == 401);
  const notes::settings foreign{.token_secret = {std::string(32, 'f')}};
  CHECK(with_token(notes::token_for("ada", foreign)).get("/notes").get().status() == 401);
  CHECK(bob.get("/notes").get().text() == "[]");
  CHECK(bob.del("/notes/1").get().status() == 404);
}

TEST_CASE_METHOD(served_notes, "the document needs no token, and has the routes that do") {
  const std::string document = anyone.get("/openapi.json").get().text();
  for (const char* const part : {R"("/notes/{id}/attachments/{file}")", R"("min_stars")", R"("bearer")"}) {
    CHECK(document.find(part) != std::string::npos);
  }
  CHECK(anyone.get("/docs").get().status() == 200);
}

TEST_CASE_METHOD(served_notes, "a bad request is told each of its faults, and stores nothing") {
  CHECK(refusal_of("POST", "/notes", "{}") == "422 body/title");
  CHECK(refusal_of("POST", "/notes", R"({"title": "", "stars": 6})") == "422 body/title body/stars");
  CHECK(refusal_of("POST", "/notes", "{") == "400");
  CHECK(refusal_of("GET", "/notes/first") == "422 path/id");
  CHECK(refusal_of("GET", "/notes?min_stars=9") == "422 query/min_stars");
  CHECK(count("/notes") == 0);
}

TEST_CASE_METHOD(served_notes, "an attachment comes back intact, and goes with its note") {
  add(milk);
  const std::string content("\0\r\n--\xff", 6);
  const auto changed = api::from_json<note>(upload({{"a.txt", "a"}, {"../é.bin", content}}).text());
  CHECK(changed.attachments.at(1).name == "../é.bin");
  CHECK(ada.get("/notes/1/attachments/2").get().text() == content);
  CHECK(refusal_of("GET", "/notes/1/attachments/3") == "404");
  CHECK(files_on_disk() == 2);
  api::del(ada, "/notes/1").get();
  CHECK(files_on_disk() == 0);
}

TEST_CASE_METHOD(served_notes, "an upload that is refused or cut short leaves no file") {
  add(milk);
  CHECK(upload({{"large", std::string(10'000, 'x')}}).status() == 413);
  CHECK(upload({{"good", "a"}, {"", "no name"}}).status() == 422);
  const std::string part = "--b\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\ncontent\r\n";
  CHECK(ada.post("/notes/1/attachments", {"multipart/form-data; boundary=b", part + part}).get().status() == 400);
  CHECK(files_on_disk() == 0);
}

TEST_CASE_METHOD(served_notes, "an expired note goes with its files, and the others stay") {
  using std::chrono::year;
  add({.title = "old", .expires = std::chrono::sys_days(year(2000) / 1 / 1)});
  add({.title = "new", .expires = std::chrono::sys_days(year(2200) / 1 / 1)});
  add(milk);
  CHECK(upload({{"a.txt", "a"}}).status() == 201);
  shelf->remove_expired().get();
  CHECK(refusal_of("GET", "/notes/1") == "404");
  CHECK(count("/notes") == 2);
  CHECK(files_on_disk() == 0);
}

TEST_CASE_METHOD(served_notes, "a follower hears of each change to its own notes") {
  http::event_reader events(ada.stream("GET", "/events").get());
  api::post(bob, "/notes", milk).get();
  add(milk);
  api::put(ada, "/notes/1", milk).get();
  api::del(ada, "/notes/1").get();
  for (const std::string kind : {"created", "updated", "deleted"}) {
    CHECK(events.next().get().value().data == R"({"kind":")" + kind + R"(","id":1})");
  }
}
