// How a file's ETag and date tell its versions apart.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <thread>

#include "http/internal/access.hpp"
#include "http/src/coding/encoder.hpp"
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

/// A file's first bytes, to change without a system call. After the first change, not even the file's times move.
struct mapped_file {
  explicit mapped_file(const std::string& path) {
    const int file = ::open(path.c_str(), O_RDWR);
    start = static_cast<char*>(::mmap(nullptr, 3, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    ::close(file);
    REQUIRE(start != MAP_FAILED);
    write("old");
  }
  mapped_file(const mapped_file&) = delete;
  mapped_file& operator=(const mapped_file&) = delete;
  ~mapped_file() { ::munmap(start, 3); }

  void write(std::string_view three_letters) const { three_letters.copy(start, 3); }

  char* start;
};

TEST_CASE_METHOD(deployed, "a crowd shares one look at a file, and none of it gets what was there before it asked") {
  const mapped_file mapped(put("one/a", "old"));
  put("two/a", "new");
  root.link("link", "one");
  const std::string target = GENERATE("/s/one/a", "/s/link/a");
  std::vector<xfuture<http::response>> crowd(8);
  for (auto& each : crowd) each = start(target);
  CHECK(crowd[1].get().text() == "old");
  CHECK(static_cast<const void*>(crowd[1].get().text().data()) == crowd[7].get().text().data());

  for (auto& each : crowd) each = start(target);
  std::string expected = "200 new";
  SECTION("written in place") { put("one/a", "new"); }
  SECTION("written through a mapping") { mapped.write("new"); }
  SECTION("its folder replaced") {
    fs::rename(root / "one", root / "gone");
    fs::rename(root / "two", root / "one");
  }
  SECTION("its folder turned into a link that leaves the root") {
    const http::test::scratch_folder outside;
    fs::rename(root / "one", outside / "one");
    root.link("one", outside / "one");
    CHECK(get(target.substr(3), {}) == (expected = "404 Not Found\n"));
  }
  CHECK(get(target.substr(3), {}) == expected);
  for (auto& each : crowd) each.wait();
}

TEST_CASE_METHOD(deployed, "an error hook answers for each of a crowd that asks for a missing file") {
  app.on_error([](const xf::error& why) { return http::response(http::status_of(why), "our own page"); });
  std::vector<xfuture<http::response>> crowd(8);
  for (auto& each : crowd) each = start("/s/missing");
  for (auto& each : crowd) {
    CHECK(each.get().status() == 404);
    CHECK(each.get().text() == "our own page");
  }
}

TEST_CASE_METHOD(deployed, "requests share a look only if their answers must be the same, and cancelling stops none") {
  const std::string large(100'000, 'x');
  put("a", "plain");
  put("a.gz", "coded");
  put("large", large);
  const std::string tag = field_of("a", "etag");
  const std::vector<std::tuple<std::string, http::headers, std::string>> kinds = {
      {"a", {}, "200 plain"},
      {"a", {{"Accept-Encoding", "gzip"}}, "200 coded"},
      {"a", {{"if-none-match", tag}}, "304 "},
      {"a", {{"Range", "bytes=1-"}}, "206 lain"},
      {"large", {}, "200 " + large}};
  std::vector<xfuture<http::response>> crowd;
  for (int round = 0; round < 4; ++round) {
    for (const auto& [name, fields, expected] : kinds) crowd.push_back(start("/s/" + name, fields));
  }
  for (std::size_t index = 0; index < crowd.size(); ++index) {
    crowd[index].cancel();
    http::response answer = std::move(crowd[index]).get();
    const std::string seen = std::to_string(answer.status()) + ' ' + answer.body().read_all().get().text();
    CHECK((seen == std::get<2>(kinds[index % kinds.size()])));
  }
}

TEST_CASE_METHOD(deployed, "a file is compressed once in each coding, and again when only its content has changed") {
  app.use(http::compression());
  std::string content = "old" + std::string(GENERATE(2000, 100'000, 300'000), 'x');
  const mapped_file mapped(put("a.txt", content));
  const auto fetch = [&](std::string_view name) {
    http::response answer = ask("/s/a.txt", {{"Accept-Encoding", name}});
    CHECK(answer.header("content-encoding") == name);
    CHECK((answer.text() == http::coding::encode_whole(name, content)));
    return answer;
  };
  // From here on the file's hash is kept, so its tag no longer follows the mapping.
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  for (const std::string_view name : http::coding::encodable()) {
    const http::response first = fetch(name);
    const http::response second = fetch(name);
    CHECK(static_cast<const void*>(first.text().data()) == second.text().data());
  }
  mapped.write("new");
  content.replace(0, 3, "new");
  fetch("gzip");
}

TEST_CASE_METHOD(deployed, "the compressed copies that were used longest ago make room") {
  app.use(http::compression());
  const std::string_view name = http::coding::encodable().front();
  const auto fetch = [&](const std::string& file) { return ask("/s/" + file, {{"Accept-Encoding", name}}); };
  put("used.txt", "used", build_time, 2000);
  put("unused.txt", "unused", build_time, 2000);
  const http::response used = fetch("used.txt");
  const http::response unused = fetch("unused.txt");
  const auto is_kept = [&](const std::string& file, const http::response& first) {
    const http::response again = fetch(file);
    return again.text().data() == first.text().data();
  };
  for (int count = 0; count < 8; ++count) {
    put("large.txt", std::to_string(count), build_time, 4 << 20);
    CHECK(fetch("large.txt").body().in_memory());
    CHECK(is_kept("used.txt", used));
  }
  CHECK_FALSE(is_kept("unused.txt", unused));
  put("large.txt", "", build_time, (4 << 20) + 1);
  CHECK_FALSE(fetch("large.txt").body().in_memory());
}

TEST_CASE_METHOD(deployed, "a file is read in pieces no larger than its reader has room for") {
  put("a", "", build_time, 1 << 20);
  http::response answer = ask("/s/a");
  for (const auto& [room, size] : {std::pair(0, 4096), {10'000, 10'000}}) {
    http::detail::access::source_of(answer.body())->expect_room(room);
    CHECK(answer.body().read().get()->size() <= static_cast<std::size_t>(size));
  }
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
