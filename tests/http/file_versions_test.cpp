// How a file's ETag and date tell its versions apart.
#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include "tests/http/routed.hpp"
#include "tests/http/scratch_folder.hpp"

namespace {

namespace fs = std::filesystem;

constexpr std::time_t build_time = 784'111'777;
constexpr std::uint64_t largest_hashed = std::uint64_t{64} << 20;

struct deployed : routed {
  deployed() { app.mount("/s", http::files(root / "", {.precompressed = true})); }

  /// In place, so that even the inode stays.
  std::string put(const std::string& name, std::string_view content, std::time_t time = build_time,
                  std::uint64_t size = 0) const {
    std::string path = root.put(name, content);
    if (size != 0) fs::resize_file(path, size);
    const std::array<timespec, 2> times = {{{time, 0}, {time, 0}}};
    REQUIRE(::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0);
    return path;
  }
  static std::string field_in(const http::response& answer, std::string_view field) {
    return std::string(answer.header(field).value());
  }
  std::string field_of(const std::string& name, std::string_view field) const {
    return field_in(ask("/s/" + name, {}, "HEAD"), field);
  }
  std::string get(const std::string& name, http::headers fields) const {
    http::response answer = ask("/s/" + name, std::move(fields));
    return std::to_string(answer.status()) + ' ' + answer.body().read_all().get().text();
  }

  http::test::scratch_folder root;
};

TEST_CASE_METHOD(deployed, "a file that is replaced by one of the same size and time is sent anew") {
  put("a", "old");
  const std::string tag = field_of("a", "etag");
  const std::string date = field_of("a", "last-modified");
  CHECK(get("a", {{"If-None-Match", tag}}) == "304 ");
  CHECK(get("a", {{"If-Modified-Since", date}}) == "304 ");

  SECTION("in place") { put("a", "new"); }
  SECTION("by renaming") { fs::rename(put("b", "new"), root / "a"); }
  SECTION("with an earlier time") { put("a", "new", build_time - 1); }
  CHECK(get("a", {{"If-Modified-Since", date}}) == "200 new");
  CHECK(get("a", {{"If-None-Match", tag}}) == "200 new");
  for (const std::string& old : {tag, date}) CHECK(get("a", {{"Range", "bytes=1-"}, {"If-Range", old}}) == "200 new");
  CHECK(ask("/s/a", {{"If-Match", tag}}).status() == 412);
  CHECK(ask("/s/a", {{"If-Unmodified-Since", date}}).status() == 412);
  CHECK(get("a", {{"If-None-Match", field_of("a", "etag")}}) == "304 ");
  CHECK(get("a", {{"If-Modified-Since", field_of("a", "last-modified")}}) == "304 ");
}

TEST_CASE_METHOD(deployed, "versions that follow each other at once are told apart, by tag and by date") {
  put("a", "0");
  for (char version = '1'; version <= '9'; ++version) {
    const std::string tag = field_of("a", "etag");
    const std::string date = field_of("a", "last-modified");
    put("a", {&version, 1});
    CHECK(get("a", {{"If-None-Match", tag}}) == std::string("200 ") + version);
    CHECK(get("a", {{"If-Modified-Since", date}}) == std::string("200 ") + version);
  }
}

TEST_CASE_METHOD(deployed, "a time that a build put in place of the true one proves nothing") {
  put("a", "new", GENERATE(0, 1, 315'532'801));
  CHECK(get("a", {{"If-Modified-Since", "Tue, 01 Jan 1980 00:00:01 GMT"}}) == "200 new");
}

TEST_CASE_METHOD(deployed, "a compressed sibling and a single file have tags from their own content") {
  put("a", "plain");
  put("a.gz", "old");
  app.get("/one", [&](http::request req) { return http::file(req, root / "a.gz"); });
  const std::string of_sibling = field_in(ask("/s/a", {{"Accept-Encoding", "gzip"}}), "etag");
  const std::string of_single = field_in(ask("/one"), "etag");
  put("a.gz", "new");
  CHECK(get("a", {{"Accept-Encoding", "gzip"}, {"If-None-Match", of_sibling}}) == "200 new");
  CHECK(ask("/one", {{"If-None-Match", of_single}}).status() == 200);
}

TEST_CASE_METHOD(deployed, "equal copies share a tag up to 64 MiB, and a larger file's still changes with it") {
  put("a", "same", build_time, largest_hashed);
  put("b", "same", build_time + 1, largest_hashed);
  CHECK(field_of("a", "etag") == field_of("b", "etag"));

  put("a", "old", build_time, largest_hashed + 1);
  put("b", "old", build_time, largest_hashed + 1);
  const std::string tag = field_of("a", "etag");
  CHECK(field_of("a", "etag") == tag);
  CHECK(field_of("b", "etag") != tag);
  fs::rename(put("c", "new", build_time, largest_hashed + 1), root / "a");
  CHECK(field_of("a", "etag") != tag);
}

std::uint64_t bytes_read_so_far() {
  std::string name;
  std::uint64_t count = 0;
  std::ifstream("/proc/self/io") >> name >> count;
  return count;
}

TEST_CASE_METHOD(deployed, "a file is read for its tag once, however many ask") {
  constexpr std::uint64_t size = 1 << 20;
  put("a", "old", build_time, size);
  // The kernel's own clock must pass the time in which a file may still be being written.
  std::this_thread::sleep_for(std::chrono::milliseconds(2050));
  const std::uint64_t before = bytes_read_so_far();
  std::vector<xfuture<http::response>> crowd(20);
  for (auto& each : crowd) each = start("/s/a", {}, "HEAD");
  for (auto& each : crowd) CHECK(each.get().status() == 200);
  const std::string tag = field_of("a", "etag");
  // Some kernels do not count.
  if (before != 0) CHECK((bytes_read_so_far() - before) / size == 1);

  put("a", "new", build_time, size);
  CHECK(field_of("a", "etag") != tag);
}

}  // namespace
