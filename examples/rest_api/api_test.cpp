// The real server and client over in-memory pipes: these tests open no socket.
#include "api.hpp"

#include <cstdlib>
#include <filesystem>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

namespace {

namespace fs = std::filesystem;
namespace http = xf::http;
using Catch::Matchers::Matches;
using Catch::Matchers::StartsWith;

class served_notes {
 public:
  served_notes() { REQUIRE(::mkdtemp(folder_.data()) != nullptr); }
  ~served_notes() { fs::remove_all(folder_); }

  http::client as(const std::string& token) {
    if (!client_) {
      client_.emplace(notes::api({{{"first", "one"}, {"second", "two"}}, folder_, 10'000}));
    }
    return client_->with([token](http::request req, http::next next) {
      req.headers().set("Authorization", "Bearer " + token);
      return next(std::move(req));
    });
  }

  /// The status and the body.
  std::string ask(std::string_view method, std::string_view path, const std::string& body = "") {
    const http::response answer = as("one").fetch(method, path, body).get();
    return std::to_string(answer.status()) + ' ' + std::string(answer.text());
  }

  http::response upload(const std::vector<std::pair<std::string, std::string>>& files) {
    http::multipart_writer form;
    for (const auto& [name, content] : files) form.add("file", content, {.filename = name});
    return as("one").post("/notes/1/attachments", form.finish()).get();
  }

  std::ptrdiff_t files_on_disk() const { return std::distance(fs::directory_iterator(folder_), {}); }

 private:
  std::string folder_ = fs::temp_directory_path() / "notes-test-XXXXXX";
  std::optional<http::test_client> client_;
};

constexpr const char* milk = R"({"title": "milk"})";

}  // namespace

TEST_CASE_METHOD(served_notes, "a note is created, read, replaced, listed and deleted") {
  const http::response made = as("one").post("/notes", milk).get();
  CHECK(made.status() == 201);
  CHECK(made.header("location") == "/notes/1");
  CHECK(ask("GET", "/notes/1") == R"(200 {"attachments":[],"id":1,"stars":0,"text":"","title":"milk"})");

  const std::string tea = R"({"attachments":[],"id":1,"stars":4,"text":"","title":"thé"})";
  CHECK(ask("PUT", "/notes/1", R"({"title": "thé", "stars": 4})") == "200 " + tea);
  CHECK(ask("GET", "/notes?min_stars=4") == "200 [" + tea + "]");
  CHECK(ask("GET", "/notes?min_stars=5") == "200 []");
  CHECK(ask("DELETE", "/notes/1") == "204 ");
  CHECK_THAT(ask("GET", "/notes/1"), StartsWith("404 there is no note 1"));
}

TEST_CASE_METHOD(served_notes, "a token is needed, and opens only its holder's notes") {
  ask("POST", "/notes", milk);
  CHECK(as("guess").get("/notes").get().status() == 401);
  CHECK(as("two").get("/notes").get().text() == "[]");
  CHECK(as("two").del("/notes/1").get().status() == 404);
}

TEST_CASE_METHOD(served_notes, "a bad request is told which field is wrong, and stores nothing") {
  CHECK_THAT(ask("POST", "/notes", "{}"), StartsWith("422 title"));
  CHECK_THAT(ask("POST", "/notes", R"({"title": "a", "stars": 6})"), StartsWith("422 stars"));
  CHECK_THAT(ask("POST", "/notes", R"({"title": "a", "stars": "many"})"), Matches("400.*stars.*\\s*"));
  CHECK_THAT(ask("POST", "/notes", std::string(70'000, ' ')), StartsWith("413"));
  CHECK_THAT(ask("GET", "/notes/first"), Matches("400.*id.*\\s*"));
  CHECK(ask("GET", "/notes") == "200 []");
}

TEST_CASE_METHOD(served_notes, "an attachment comes back intact, and goes with its note") {
  ask("POST", "/notes", milk);
  const std::string content("\0\r\n--\xff", 6);
  const std::string listed = upload({{"a.txt", "a"}, {"../é.bin", content}}).text();
  CHECK(listed.find(R"({"name":"../é.bin","size":6})") != std::string::npos);
  CHECK(ask("GET", "/notes/1/attachments/1") == "200 " + content);
  CHECK_THAT(ask("GET", "/notes/1/attachments/2"), StartsWith("404"));
  CHECK(files_on_disk() == 2);
  ask("DELETE", "/notes/1");
  CHECK(files_on_disk() == 0);
}

TEST_CASE_METHOD(served_notes, "an upload that is refused or cut short leaves no file") {
  ask("POST", "/notes", milk);
  CHECK(upload({{"large", std::string(10'000, 'x')}}).status() == 413);
  CHECK(upload({{"good", "a"}, {"", "no name"}}).status() == 422);
  const std::string part = "--b\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\ncontent\r\n";
  const auto unfinished = as("one").post("/notes/1/attachments", {"multipart/form-data; boundary=b", part + part});
  CHECK(unfinished.get().status() == 400);
  CHECK(files_on_disk() == 0);
}

TEST_CASE_METHOD(served_notes, "a follower hears of each change to its own notes") {
  http::event_reader events(as("one")(http::request("GET", "/events")).get());
  as("two").post("/notes", milk).get();
  ask("POST", "/notes", milk);
  ask("PUT", "/notes/1", milk);
  ask("DELETE", "/notes/1");
  for (const char* const kind : {"created", "updated", "deleted"}) {
    const auto heard = events.next().get().value();
    CHECK(heard.name == kind);
    CHECK(heard.data == "1");
  }
}
