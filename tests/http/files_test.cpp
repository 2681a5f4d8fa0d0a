#include <fcntl.h>
#include <sys/stat.h>

#include "http/src/handlers/files/folder.hpp"
#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t large = (std::size_t{9} << 20) + 123;  // more than a socket holds, in several pieces
constexpr std::time_t long_ago = 784'111'777;
const std::string then = "Sun, 06 Nov 1994 08:49:37 GMT";
const std::string before_then = "Sun, 06 Nov 1994 08:49:36 GMT";

const std::string& large_content() {
  static const std::string made = pattern(large);
  return made;
}

void set_time(const std::string& path, timespec modified) {
  const std::array<timespec, 2> times = {modified, modified};
  REQUIRE(::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0);
}

void drop_from_cache(const std::string& path) {
  const xf::detail::descriptor opened(::open(path.c_str(), O_RDONLY));
  REQUIRE(::fsync(opened.get()) == 0);
  REQUIRE(::posix_fadvise(opened.get(), 0, 0, POSIX_FADV_DONTNEED) == 0);
}

router mounted(const handler& target) { return router().mount("/s", target); }

answer get_with(const site& server, std::string target, field_list fields) {
  return server.call({"GET", std::move(target), std::move(fields)});
}

TEST_CASE("a file of any size arrives whole, from the cache or from the disk") {
  const scratch_folder root;
  const site server(each_protocol(), mounted(files(root / "")));
  for (const std::size_t size : {0UL, 1UL, 32'768UL, 32'769UL, 2UL << 20, large}) {
    CAPTURE(size);
    const std::string content = large_content().substr(0, size);
    const std::string path = root.put("data", content);
    for (const bool is_cached : {true, false}) {
      if (!is_cached) drop_from_cache(path);
      const answer seen = server.get("/s/data");
      CHECK((seen.status == 200 && seen.whole && seen.body == content));
    }
    const answer head = server.call({"HEAD", "/s/data"});
    CHECK(head.summary() == "200 ");
    CHECK(head.header("content-length") == std::to_string(size));
  }
}

TEST_CASE("a file has the type of its extension, and only GET and HEAD read it") {
  const scratch_folder root;
  const site server(protocol::http1,
                    files(root / "", {.cache_control = "max-age=60", .media_types = {{".gpx", "text/xml"}}}));
  const field_list types = {{"a.HTML", "text/html; charset=utf-8"}, {"a.min.mjs", "text/javascript; charset=utf-8"},
                            {"a.wasm", "application/wasm"},         {"a.GPX", "text/xml"},
                            {"html", "application/octet-stream"},   {"a.css/b", "application/octet-stream"},
                            {"a.", "application/octet-stream"}};
  for (const auto& [name, type] : types) {
    root.put(name, "x");
    CHECK(server.get('/' + name).header("content-type") == type);
  }
  CHECK(server.get("/html").header("cache-control") == "max-age=60");
  CHECK(server.get("/html").header("x-content-type-options") == "nosniff");
  CHECK(server.post("/html", "").status == 405);
  CHECK(server.call({"OPTIONS", "/html"}).header("allow") == "GET, HEAD, OPTIONS");
}

TEST_CASE("nothing outside the root is served, nor a dot file") {
  const scratch_folder top;
  top.put("secret", "outside");
  top.put("www-next-door/secret", "outside");
  for (const char* name : {"a", "d/b", "é +%#?", ".env", ".git/config", "d/.key", ".well-known/x", ".well-known/.y"}) {
    top.put("www/" + std::string(name), "inside");
  }
  top.link("www/up", "../secret");
  top.link("www/parent", "..");
  top.link("www/next-door", "../www-next-door");
  top.link("www/absolute", top / "secret");
  top.link("www/loop", "loop");
  top.link("www/dangling", "nowhere");
  top.link("www/d/near", "../a");
  top.link("www/far", top / "www/a");
  top.link("www/around", "../www/d");
  top.link("current", "www");
  REQUIRE(::mkfifo((top / "www/pipe").c_str(), 0600) == 0);
  const site server(protocol::http1, mounted(files(top / "current", {.listing = true})));

  // The second time, the kernel has each name in its cache.
  for (int round = 0; round < 2; ++round) {
    for (const std::string path : {"a", "%61", "d/b", "%C3%A9%20+%25%23%3F", ".well-known/x", "d/near", "far",
                                   "around/b", "/a", "d//b", "//d///b"}) {
      CAPTURE(path);
      CHECK(server.get("/s/" + path).summary() == "200 inside");
    }
    for (const std::string path : {"../secret", "%2e%2e/secret", "..%2fsecret", "d/../../secret", "..\\secret"}) {
      CAPTURE(path);
      CHECK(server.get("/s/" + path).status == 400);
    }
    for (const std::string path :
         {"d/../a",   "./a",         "d%2Fb",    "d%2fb",   "%2Fa",          "a/",
          "a//",      "up",          "parent",   "parent/", "parent/secret", "next-door/secret",
          "absolute", "loop",        "dangling", "pipe",    ".env",          "/.env",
          "%2Eenv",   ".git/config", ".git/",    "d/.key",  ".well-known/.y"}) {
      CAPTURE(path);
      CHECK(server.get("/s/" + path).status == 404);
    }
  }
  CHECK(server.get("/s/" + (top / "secret")).status == 404);
  CHECK(server.get("/s/" + std::string(5000, 'x')).status == 404);
  CHECK(server.get("/s/a%00").status == 400);
  for (const char* hidden : {"up", "parent", "absolute", "pipe", ".env"}) {
    CHECK(!contains(server.get("/s/").body, '>' + std::string(hidden)));
  }

  const detail::folder root = detail::folder::checked(top / "current", detail::link_reach::beneath);
  detail::folder_visit patient(root, detail::disk_wait::allowed);
  for (const char* path : {"a", "d/b", "d/near", "far", "around/b", "."}) CHECK(patient.open(path) != nullptr);
  for (const char* path : {"up", "parent", "next-door/secret", "absolute", "loop", "pipe", "a/b"}) {
    CHECK(patient.open(path) == nullptr);
  }
}

TEST_CASE("no spelling of a path leads through an open folder to a guarded part of it") {
  const scratch_folder root;
  root.put("private/s", "secret");
  root.put("assets/app.css", "open");
  router guarded;
  guarded.use(basic_auth({.users = {{"ann", "password"}}}));
  guarded.mount("/", files(root / "private"));
  const site server(each_protocol(), router().mount("/", files(root / "")).mount("/private", guarded));
  CHECK(server.get("/assets//app.css").summary() == "200 open");
  CHECK(server.get("/private/s").status == 401);
  CHECK(server.get("/private//s").status == 401);
  for (const char* path : {"//private/s", "///private//s", "/PRIVATE/s", "/private%2fs", "/assets/../private/s"}) {
    CAPTURE(path);
    CHECK(server.get(path).status == 400);
  }
}

TEST_CASE("a root that is replaced is served as it is now") {
  const scratch_folder top;
  top.put("www/a", "old");
  const site server(protocol::http1, files(top / "www"));
  CHECK(server.get("/a").summary() == "200 old");
  fs::remove_all(top / "www");
  CHECK(server.get("/a").status == 404);
  top.put("www/a", "new");
  CHECK(server.get("/a").summary() == "200 new");
}

TEST_CASE("a folder is its index page, or else a listing if that is asked for") {
  const scratch_folder root;
  root.put("index.html", "top");
  root.put("d/home.htm", "home");
  root.put("<i>/z/a", "");
  root.put("<i>/a\"><script>&:é", "12345");
  const site plain(protocol::http1, mounted(files(root / "")));
  CHECK(plain.get("/s/").summary() == "200 top");
  CHECK(plain.get("/s/d/").status == 404);
  CHECK(plain.get("/s").header("location") == "./s/");
  const answer moved = plain.get("/s/d?q=1");
  CHECK((moved.status == 301 && moved.header("location") == "./d/?q=1"));

  const site listed(protocol::http1, mounted(files(root / "", {.index = {"none", "home.htm"}, .listing = true})));
  CHECK(listed.get("/s/d/").summary() == "200 home");
  const std::string page = listed.get("/s/%3Ci%3E/").body;
  CHECK(contains(page, "<h1>/s/&lt;i&gt;/</h1>"));
  CHECK(contains(page, R"(<a href="./a%22%3E%3Cscript%3E%26%3A%C3%A9">a&quot;&gt;&lt;script&gt;&amp;:é</a><td>5<)"));
  CHECK(page.find("\"./z/\"") < page.find("\"./a"));
  CHECK(listed.get("/s/absent/").status == 404);
  CHECK(listed.get("/s/index.html/").status == 404);
}

TEST_CASE("a listing shows 10,000 entries, and says if there are more") {
  const scratch_folder root;
  const std::string first = root.put("0", "");
  for (int count = 1; count < 10'000; ++count) std::filesystem::create_hard_link(first, root / std::to_string(count));
  const site server(protocol::http1, files(root / "", {.listing = true}));
  const std::string whole = server.get("/").body;
  root.put("10000", "");
  const std::string cut = server.get("/").body;
  CHECK_FALSE(contains(whole, "holds more"));
  CHECK(contains(cut, "holds more than these 10000."));
  CHECK(std::ranges::count(cut, '\n') == std::ranges::count(whole, '\n') + 1);
}

TEST_CASE("the fallback answers for missing pages, and not for missing assets") {
  const scratch_folder root;
  root.put("app.html", "app");
  root.put("a.js", "script");
  for (const char* name : {"d/b", "d/b.js", "d/index.html"}) root.put(name, "not for an encoded slash");
  const site server(protocol::http1, files(root / "", {.fallback = "app.html", .cache_control = "max-age=9999"}));
  for (const char* path : {"/", "/users/7", "/users/ann.lee", "/users/", "/users//7", "/repo/feature%2Flogin", "/d%2fb",
                           "/d%2F", "/go/https:%2F%2Fa.test%2F"})
    CHECK(server.get(path).summary() == "200 app");
  for (const char* path : {"/b.js", "/.env", "/a/../a", "/d%2Fb.js"}) CHECK(server.get(path).status == 404);
  CHECK(server.get("/a.js").summary() == "200 script");
  CHECK(server.get("/users/7").header("cache-control") == "no-cache");
  CHECK(server.get("/users/7").header("content-type") == "text/html; charset=utf-8");
}

TEST_CASE("conditions and ranges choose the answer") {
  const scratch_folder root;
  const std::string path = root.put("a.txt", "0123456789");
  set_time(path, {long_ago, 5});
  const site server(protocol::http1, files(root / ""));
  const std::string tag = server.get("/a.txt").header("etag");
  CHECK(server.get("/a.txt").header("last-modified") == then);

  const std::string whole = "200 0123456789";
  const std::string refused = "412 Precondition Failed\n";
  const std::string past_the_end = "416 Range Not Satisfiable\n bytes */10";
  const std::vector<std::pair<field_list, std::string>> cases = {
      {{{"If-None-Match", tag}}, "304 "},
      {{{"If-None-Match", "\"x\""}, {"If-None-Match", "\"y\", W/" + tag}}, "304 "},
      {{{"If-None-Match", "*"}, {"Range", "bytes=1-"}}, "304 "},
      {{{"If-None-Match", "\"x\""}, {"If-Modified-Since", then}}, whole},
      {{{"If-Modified-Since", then}}, "304 "},
      {{{"If-Modified-Since", "Sunday, 06-Nov-94 08:49:37 GMT"}}, "304 "},
      {{{"If-Modified-Since", "Sun Nov  6 08:49:38 1994"}}, "304 "},
      {{{"If-Modified-Since", before_then}}, whole},
      {{{"If-Modified-Since", "yesterday"}}, whole},
      {{{"If-Match", "\"x\", " + tag}, {"If-Unmodified-Since", before_then}}, whole},
      {{{"If-Match", "*"}}, whole},
      {{{"If-Match", "W/" + tag}}, refused},
      {{{"If-Match", "\"x\""}, {"If-None-Match", tag}}, refused},
      {{{"If-Unmodified-Since", then}}, whole},
      {{{"If-Unmodified-Since", before_then}}, refused},
      {{{"Range", "bytes=5-"}}, "206 56789 bytes 5-9/10"},
      {{{"Range", "bytes=-5"}}, "206 56789 bytes 5-9/10"},
      {{{"Range", "bytes=0-999999"}}, "206 0123456789 bytes 0-9/10"},
      {{{"Range", "bytes=-99999999999999999999999"}}, "206 0123456789 bytes 0-9/10"},
      {{{"Range", "Bytes=0-0, 20-30"}}, "206 0 bytes 0-0/10"},
      {{{"Range", "bytes=10-"}}, past_the_end},
      {{{"Range", "bytes=99999999999999999999999-"}}, past_the_end},
      {{{"Range", "bytes=-0"}}, past_the_end},
      {{{"Range", "bytes=5-2"}}, whole},
      {{{"Range", "bytes=-"}}, whole},
      {{{"Range", "bytes=a-"}}, whole},
      {{{"Range", "bytes="}}, whole},
      {{{"Range", "lines=1-2"}}, whole},
      {{{"Range", "bytes=0-,0-"}}, whole},
      {{{"Range", "bytes=1-2"}, {"If-Range", tag}}, "206 12 bytes 1-2/10"},
      {{{"Range", "bytes=1-2"}, {"If-Range", then}}, "206 12 bytes 1-2/10"},
      {{{"Range", "bytes=1-2"}, {"If-Range", "W/" + tag}}, whole},
      {{{"Range", "bytes=20-"}, {"If-Range", before_then}}, whole},
  };
  for (const auto& [fields, expected] : cases) {
    CAPTURE(fields.front().first, fields.front().second, fields.back().second);
    const answer seen = get_with(server, "/a.txt", fields);
    const std::string range = seen.header("content-range");
    CHECK(seen.summary() + (range == "(none)" ? "" : ' ' + range) == expected);
    if (seen.status < 400) CHECK(seen.header("etag") == tag);
  }

  const answer several = get_with(server, "/a.txt", {{"Range", "bytes=7-8,0-1"}});
  const std::string line = "--" + several.header("content-type").substr(sizeof("multipart/byteranges; boundary"));
  const std::string head = "\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Range: bytes ";
  CHECK(several.summary() ==
        "206 " + line + head + "7-8/10\r\n\r\n78\r\n" + line + head + "0-1/10\r\n\r\n01\r\n" + line + "--\r\n");
}

TEST_CASE("ranges of a huge file are exact, and too many of them get it whole") {
  const scratch_folder root;
  root.put("large", large_content());
  const std::string sparse = root.put("sparse", "");
  fs::resize_file(sparse, std::uint64_t{5} << 30);
  std::ofstream(sparse, std::ios::app) << "end";
  const site server(each_protocol(), files(root / ""));
  CHECK(
      (get_with(server, "/large", {{"Range", "bytes=4097-5000000"}}).body == large_content().substr(4097, 4'995'904)));
  CHECK((get_with(server, "/sparse", {{"Range", "bytes=-100000"}}).body == std::string(99'997, '\0') + "end"));

  std::string many = "bytes=0-0";
  for (int at = 1; at < 64; ++at) many += ',' + std::to_string(at) + '-' + std::to_string(at);
  CHECK(get_with(server, "/large", {{"Range", many}}).status == 206);
  CHECK(get_with(server, "/large", {{"Range", many + ",-1"}}).status == 200);
}

TEST_CASE("a compressed sibling goes to a client that takes it, unless it is stale") {
  const scratch_folder root;
  for (const char* name : {"a.js", "a.js.br", "a.js.zst", "a.js.gz", "b.js.gz", "b.js"}) {
    set_time(root.put(name, name), {long_ago, 0});
  }
  set_time(root / "b.js", {long_ago + 1, 0});
  const site server(protocol::http1, files(root / "", {.precompressed = true}));
  const field_list cases = {{"gzip, deflate, br, zstd", "a.js.br br"},
                            {"GZIP", "a.js.gz gzip"},
                            {"br;q=0.5, gzip; q=0.51", "a.js.gz gzip"},
                            {"br;q=0, *", "a.js.zst zstd"},
                            {"gzip;q=0.000", "a.js (none)"},
                            {"identity", "a.js (none)"}};
  for (const auto& [accepted, expected] : cases) {
    const answer seen = get_with(server, "/a.js", {{"Accept-Encoding", accepted}});
    CHECK(seen.body + ' ' + seen.header("content-encoding") == expected);
    CHECK(seen.header("vary") == "Accept-Encoding");
    CHECK(seen.header("content-type") == "text/javascript; charset=utf-8");
  }
  CHECK(get_with(server, "/a.js", {{"Accept-Encoding", "br"}}).header("etag") !=
        get_with(server, "/a.js", {{"Accept-Encoding", "gzip"}}).header("etag"));
  CHECK(get_with(server, "/b.js", {{"Accept-Encoding", "gzip"}}).body == "b.js");
  CHECK(get_with(site(protocol::http1, files(root / "")), "/a.js", {{"Accept-Encoding", "br"}}).body == "a.js");
}

TEST_CASE("a file that middleware compresses can be revalidated, and its ranges stay plain") {
  const scratch_folder root;
  root.put("a.txt", std::string(300'000, 'x'));
  router app = mounted(files(root / ""));
  app.use(compression());
  const site server(each_protocol(), app);
  const auto get = [&](const char* name, const std::string& value) {
    return get_with(server, "/s/a.txt", {{"Accept-Encoding", "gzip"}, {name, value}});
  };
  const answer packed = get("Accept", "*/*");
  CHECK((packed.whole && packed.header("content-encoding") == "gzip" && packed.body.size() < 3000));
  CHECK(get("If-None-Match", packed.header("etag")).status == 304);
  CHECK(get("Range", "bytes=-200000").body == std::string(200'000, 'x'));
}

TEST_CASE("a file is read little further than the windows of stalled HTTP/2 streams") {
  const scratch_folder root;
  const std::string content = pattern(300'000);
  root.put("a", content);
  const metrics figures;
  router app = mounted(files(root / ""));
  app.use(figures.recorder());
  const site server(protocol::http2, app);
  h2_wire client = server.connect_http2(100);
  std::vector<std::int32_t> streams(128);
  for (std::int32_t& id : streams) id = client.get("/s/a");
  for (const std::int32_t id : streams) REQUIRE(client.read_head(id).status == 200);
  REQUIRE(client.ping());
  const std::string page = figures.text();
  const std::string name = "\nxfuture_memory_used_bytes ";
  const long used = std::stol(page.substr(page.find(name) + name.size()));
  CHECK((used > 128 * 3000 && used < 128 * 16'000));

  h2_wire reader = server.connect_http2(10'000);
  CHECK((reader.read_answer(reader.get("/s/a")).body == content));
}

TEST_CASE("one file is served by a route or from a handler") {
  const scratch_folder root;
  const std::string path = root.put(".report.csv", "0123456789");
  router app;
  app.get("/route", file(path));
  app.any("/named", [&](request req) { return file(req, path, {.download_name = "é \"1\"\r\n.csv"}); });
  const site server(each_protocol(), app);
  CHECK(server.get("/route").header("content-type") == "text/csv; charset=utf-8");
  CHECK(get_with(server, "/route", {{"Range", "bytes=-2"}}).summary() == "206 89");
  CHECK(server.call({"POST", "/named", {{"If-None-Match", "*"}}}).summary() == "200 0123456789");
  CHECK(server.get("/named").header("content-disposition") ==
        "attachment; filename=\"__ _1___.csv\"; filename*=UTF-8''%C3%A9%20%221%22%0D%0A.csv");
  fs::remove(path);
  CHECK(server.get("/route").status == 404);
  CHECK(server.get("/named").status == 404);

  CHECK(thrown_kind([&] { file(path); }) == "not_found");
  CHECK(thrown_kind([&] { files(root / "absent"); }) == "not_found");
  CHECK(thrown_kind([&] { files(root / "", {.fallback = "absent.html"}); }) == "not_found");
  CHECK(thrown_kind([&] { files(root / "", {.index = {"../a"}}); }) == "argument");
}

TEST_CASE("pipelined files arrive in order after a half-close, even those that wait for the disk") {
  const scratch_folder root;
  const std::string content = large_content().substr(0, 3'000'000);
  root.put("warm", content);
  root.put("small", "small");
  drop_from_cache(root.put("cold", content));
  router app;
  app.use([](request req, next rest) -> xfuture<response> { co_return co_await rest(std::move(req)); });
  app.get("/pool", [&](request req) { return file(req, root / "warm"); });
  app.mount("/", files(root / ""));
  const site server(each_http1(), app);

  wire client = server.connect();
  const strings names = {"pool", "warm", "small", "warm", "cold", "small", "pool"};
  for (const std::string& name : names) client.send(request_text("GET /" + name));
  client.finish_sending();
  for (const std::string& name : names) CHECK((client.read_answer().body == (name == "small" ? name : content)));
  CHECK(client.ends_cleanly());
}

TEST_CASE("a file that waits for the disk is compressed and sent after a half-close") {
  const scratch_folder root;
  router app = mounted(files(root / ""));
  app.use(compression());
  const site server(protocol::http1, app);
  // The first gets a compressed copy, and the second is compressed as it is sent.
  const std::size_t size = GENERATE(1'000'000, 4'300'000);
  const std::string path = root.put("a.txt", std::string(size, 'x'));
  for (const bool is_hashed : {false, true}) {
    CAPTURE(size, is_hashed);
    drop_from_cache(path);
    wire client = server.connect();
    client.send(request_text("GET /s/a.txt", "Accept-Encoding: gzip\r\n"));
    client.finish_sending();
    const answer seen = client.read_answer();
    REQUIRE((seen.status == 200 && seen.whole && seen.header("content-encoding") == "gzip"));
    request unpacked("POST", "/", {{"Content-Encoding", "gzip"}}, seen.body);
    decode_body(unpacked);
    CHECK(unpacked.body().read_all(size).get().size() == size);
  }
}

TEST_CASE("a file that shrinks while it is sent never looks whole") {
  const scratch_folder root;
  const std::string path = root.put("a", large_content() + large_content() + large_content());
  site server(each_protocol(), files(root / ""));
  exchange download = server.start({.target = "/a"});
  REQUIRE(download.head().status == 200);
  fs::resize_file(path, 10);
  CHECK(!download.result().whole);
  CHECK(server.get("/a").body.size() == 10);
  while (!server.log.empty()) CHECK(contains(server.log.take(), "became shorter"));
}

TEST_CASE("a client that leaves in the middle of a file raises no signal, and the file is closed") {
  const scratch_folder root;
  const std::string path = root.put("a", large_content() + large_content());
  mailbox<send_report> reports;
  mailbox<xpromise<void>> gates;
  const site server(each_protocol(), [&]() -> xfuture<response> {
    const auto gate = make_promise<void>();
    gates.put(gate.promise);
    co_await shield(gate.future);
    response given(200, co_await shield(body::from_file(path)));
    given.on_finished([&](const send_report& report) { reports.put(report); });
    co_return given;
  });
  exchange staying = server.start({});
  gates.take().resolve();
  CHECK(staying.result().whole);
  staying.leave();
  CHECK(reports.take().body_bytes == 2 * large);
  // It is a send to a peer that has closed with nothing unread that raises the signal.
  for (int round = 0; round < 8; ++round) {
    exchange download = server.start({});
    // A request whose connection has already failed gets no handler, and so no report.
    const xpromise<void> gate = gates.take();
    if (round % 2 == 0) {
      gate.resolve();
      download.head();
    }
    download.leave();
    if (round % 2 != 0) gate.resolve();
    CHECK(reports.take().failure.has_value());
  }
  server.catch_up();
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    CHECK(fs::read_symlink(entry, closed_meanwhile) != path);
  }
}

TEST_CASE("a file body is a part of a file, on any thread") {
  const scratch_folder root;
  const std::string path = root.put("a", large_content().substr(0, 500'000));
  std::optional<loop> own;
  if (GENERATE(false, true)) own.emplace();
  drop_from_cache(path);
  body part = body::from_file(path, 7, 400'000).get();
  CHECK(part.size() == 400'000);
  const xfuture<std::optional<bytes>> first = part.read();
  first.cancel();
  const std::string start = first.get()->text();
  CHECK((start + part.read_all().get().text() == large_content().substr(7, 400'000)));
  CHECK(body::from_file(path, 499'990).get().size() == 10);

  CHECK(error_kind_of(body::from_file(path, 1, 500'000)) == "range");
  CHECK(error_kind_of(body::from_file(root / "")) == "argument");
  CHECK(contains(std::string(body::from_file(root / "b").result().error().message()), "/b: No such file"));
}

}  // namespace
}  // namespace xf::http::test
