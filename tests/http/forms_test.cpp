// Forms, uploads and compressed bodies.
#include <fcntl.h>
#include <sys/file.h>

#include <random>

#include "http/src/content/multipart_parser.hpp"
#include "tests/http/cuts.hpp"
#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

namespace xf::http::test {
namespace {

using detail::multipart_event;
using piece = std::optional<bytes>;

const field_list multipart_type = {{"Content-Type", "multipart/form-data; boundary=b"}};

std::string split(std::string_view input, const testing::cuts& ends) {
  detail::multipart_parser parser("b", 3);
  std::string seen;
  std::size_t start = 0;
  for (const std::size_t end : ends) {
    const testing::exact_copy arrived(input.substr(start, end - start));
    start = end;
    std::string_view rest = arrived.view();
    for (auto step = parser.step(rest); step.event != multipart_event::need_more; step = parser.step(rest)) {
      if (step.event == multipart_event::refused) return seen + std::to_string(step.status);
      if (step.event == multipart_event::head) seen += testing::describe(parser.take_head()) + '<';
      seen += step.event == multipart_event::part_end ? ">" : step.data;
      rest.remove_prefix(step.consumed);
    }
  }
  return seen + (parser.finished() ? "" : "...");
}

std::string split_at_every_cut(const std::string& input) {
  return testing::at_every_cut(input.size(), [&](const testing::cuts& ends) { return split(input, ends); });
}

std::string part(std::string_view parameters, std::string_view content) {
  return "--b\r\nContent-Disposition: form-data; " + std::string(parameters) + "\r\n\r\n" + std::string(content) +
         "\r\n";
}

request form_request(body content, std::string_view type = "multipart/form-data; boundary=b") {
  return {"POST", "/", {{"Content-Type", type}}, std::move(content)};
}

// Gives each piece as the test sends it, and fails at one that is empty.
body fed_by(const channel<std::string>& pieces) {
  return body::from_reader([pieces]() -> xfuture<piece> {
    const std::optional<std::string> next = co_await pieces.receive();
    if (next && next->empty()) broken().raise();
    co_return next;
  });
}

TEST_CASE("a multipart body splits the same wherever it is cut") {
  const std::vector<testing::example> examples = {
      {"--b\r\nA: 1\r\nB:2 \r\n\r\nx\r\n--b\r\n\r\ny\r\n--b--\r\n", "[A=1][B=2]<x><y>"},
      {"--b--", ""},
      {"before --b\r\n\r\n--b \t\r\n\r\nx\r\n--b-- \t\r\nafter\r\n--b\r\n", "<x>"},
      {"--b--\n", ""},
      {"--b--junk", "400"},
      {"--b--junk\r\n--b--\r\n", "400"},
      {"--b-- junk", "400"},
      {"--b--\rjunk", "400"},
      {"--b\r\n\r\nx\r\n--b---\r\ny\r\n--b--", "<x>400"},
      {"--b--\r\n--b\r\nContent-Disposition: a\r\n\r\nx\r\n--b--", "400"},
      {"--bx\r\ncontent-disposition: a\r\n\r\nx\r\n--b--", "400"},
      {"\xef\xbb\xbf--b\r\nContent-Disposition: a\r\n\r\nx\r\n--b--", "400"},
      {"--b\r\nA: 1\r\n\r\n\r\n--b\r\nA: 2\r\n\r\n--b--", "[A=1]<>[A=2]<>"},
      {"--b\r\nA: 1;\r\n\tb\r\n\r\n\r\n\r\n\r\n--b--", "[A=1;\tb]<\r\n\r\n>"},
      {"--b\r\n\r\n--bx\r\r\n-\r\n--b-x\r\n--b x\r\n--b\r\r\n--b--", "<--bx\r\r\n-\r\n--b-x\r\n--b x\r\n--b\r>"},
      {"--b\r\n\r\nx--b--\n--b--\r\n--b--", "<x--b--\n--b-->"},
      {"", "..."},
      {"--b\r\n\r\nx\r\n--b-", "<x..."},
      {"--b\nA: 1\n\nx\n--b--\n", "..."},
      {"--b\r\nA : 1\r\n\r\n", "400"},
      {"--b\r\n A: 1\r\n\r\n", "400"},
      {"--b\r\nA\r\n\r\n", "400"},
      {"--b\r\nA: 1\nB: 2\r\n\r\n", "400"},
      {"--b\r\n\r\n1\r\n--b\r\n\r\n2\r\n--b\r\n\r\n3\r\n--b\r\n\r\n4", "<1><2><3>413"},
  };
  for (const auto& [input, expected] : examples) {
    CAPTURE(input);
    CHECK(split_at_every_cut(input) == expected);
  }

  const std::string much(16 * 1024, 'x');
  const std::string half = much.substr(much.size() / 2);
  const std::string value = much.substr(std::string_view("A: \r\n\r\n").size());
  for (const auto& [input, expected] :
       std::vector<testing::example>{{"--b\r\nA: " + much, "413"},
                                     {"--b\r\nA: " + value + "\r\n\r\n--b--", "[A=" + value + "]<>"},
                                     {"--b\r\nA: " + value + "x\r\n\r\n--b--", "413"},
                                     {half + "\r\n--b--\r\n" + half.substr(2), ""},
                                     {half + "\r\n--b--\r\n" + half.substr(1), "400"},
                                     {much + 'x', "400"},
                                     {"--b--\r\n" + much, "400"},
                                     {much + "\r\n--b--", ""}}) {
    CHECK(split(input, {100, input.size()}) == expected);
  }
}

TEST_CASE("content that is full of near misses comes through a multipart body unchanged") {
  std::mt19937 random(7);
  const strings atoms = {"\r",       "\n",        "\r\n",      "-",          "--", "\r\n--",
                         "\r\n--bx", "\r\n--b-x", "\r\n--b x", "\r\n--b\rx", "x"};
  for (int round = 0; round < 100; ++round) {
    std::string content;
    for (auto count = random() % 12; count != 0; --count) content += atoms[random() % atoms.size()];
    CHECK(split_at_every_cut("--b\r\n\r\n" + content + "\r\n--b--") == '<' + content + '>');
  }
}

TEST_CASE("each part has its exact name, as any client writes it") {
  const field_list cases = {{R"(name=a)", "a"},
                            {R"(NAME = a ; filename = b.txt;)", "a|b.txt"},
                            {R"(name="a;b"; filename="c; name=d.txt")", "a;b|c; name=d.txt"},
                            {R"(filename="résumé 日本.txt"; name="é")", "é|résumé 日本.txt"},
                            {R"(name=""; filename="")", "|"},
                            {R"(name="a%22b%0D%0A"; filename="100%25 %41")", "a\"b\r\n|100%25 %41"},
                            {R"(name="a\"b"; filename="c\\d")", R"(a"b|c\d)"},
                            {R"(name="a"; filename="C:\dir\")", R"(a|C:\dir\)"},
                            {R"(name=a; filename="=?x?="; filename*=utf-8''%C3%A9+.txt)", "a|é+.txt"},
                            {R"(filename=a)", "400"},
                            {R"(name="a)", "400"},
                            {R"(name="a"b)", "400"},
                            {R"(name=a; Name=b)", "400"}};
  for (const auto& [parameters, expected] : cases) {
    multipart_reader reader(form_request(part(parameters, "x") + "--b--", R"(Multipart/Form-Data; a=1; boundary="b")"));
    const result<std::optional<form_part>> read = reader.next().result();
    const form_part* const found = read ? &**read : nullptr;
    CHECK((found == nullptr ? std::to_string(read.error().code().value())
                            : found->name + (found->filename ? '|' + *found->filename : "")) == expected);
  }
}

TEST_CASE("a part that is not read is skipped, and cancelling a read loses nothing") {
  const test_loop loop;
  const channel<std::string> pieces(8);
  multipart_reader reader(form_request(fed_by(pieces)));
  const auto cancel = [&](const any_future& waiting) {
    CHECK(error_kind_of(reader.next()) == "state");
    waiting.cancel();
    CHECK(ending_of(waiting) == cancelled);
  };
  pieces.send("--b\r\nContent-Disposition: form-da").get();
  cancel(reader.next());
  pieces.send("ta; name=a\r\nContent-Type: a/b\r\n\r\n\r\n-").get();
  form_part first = *reader.next().get();
  CHECK(first.content_type == "a/b");
  cancel(first.body.read());
  pieces.send("x\r\n" + part("name=skipped", "y") + part("name=last", "z") + "--b--").get();
  pieces.close();
  CHECK(first.body.read_all().get().text() == "\r\n-x");

  form_part skipped = *reader.next().get();
  form_part last = *reader.next().get();
  CHECK(error_kind_of(skipped.body.read()) == "state");
  CHECK(!first.body.read().get());
  CHECK(last.content_type == "text/plain");
  CHECK(last.body.read_all().get().text() == "z");
  CHECK(!reader.next().get());
  CHECK(!reader.next().get());
}

TEST_CASE("a form is read in either encoding, and a bad field is named") {
  const std::string multipart = part("name=a", "1 &é") + part("name=n", "7") + part("name=a", "") + "--b--";
  request asked = GENERATE(false, true)
                      ? form_request(multipart)
                      : form_request("a=1+%26%C3%A9&&%6E=7&a", "application/x-www-form-urlencoded; charset=UTF-8");
  const form read = read_form(asked).get();
  CHECK(read.get_all("a") == strings{"1 &é", ""});
  CHECK(read.get<int>("n") == 7);
  CHECK(!read.find("b"));
  CHECK_THROWS_WITH(read.get("b"), "the form parameter \"b\" is missing");
  CHECK_THROWS_WITH(read.find<bool>("a"), "the form parameter \"a\" is not true, false, 1 or 0");
}

TEST_CASE("a server refuses a form that is malformed, of another type or past a limit") {
  router app = testbed::routes();
  const handler count = [](request req) -> xfuture<response> {
    co_return text(std::to_string((co_await read_form(req)).fields.size()));
  };
  app.post("/count", count);
  app.post("/more", count, {.max_form_parts = 3});
  const site server(each_protocol(), app, {.max_buffered_body = 1000, .max_form_parts = 2});
  const auto post = [&](const char* target, const char* type, const std::string& content) {
    return server.call({"POST", target, {{"Content-Type", type}}}, content);
  };
  const char* const encoded = "application/x-www-form-urlencoded";
  const char* const multipart = "multipart/form-data; boundary=b";
  const std::string one = part("name=a", "x");

  CHECK(post("/form", multipart, one + part("name=f; filename=g", pattern(300'000)) + "--b--").body ==
        R"([{"filename":null,"name":"a","size":1,"value":"x"},{"filename":"g","name":"f","size":300000}])");
  CHECK(post("/form", encoded, "a=x").body == R"([{"filename":null,"name":"a","size":1,"value":"x"}])");
  CHECK(post("/form", "text/plain", "a=x").status == 415);
  CHECK(post("/form", "multipart/form-data", one + "--b--").status == 400);
  CHECK(post("/form", multipart, one).summary() == "400 the form ended before its last boundary\n");
  CHECK(post("/count", multipart, "--b--junk\r\n" + one + "--b--").summary() ==
        "400 the form has text after its last boundary, on the same line\n");
  CHECK(post("/form", multipart, one + one + one + "--b--").status == 413);
  CHECK(post("/more", multipart, one + one + one + "--b--").summary() == "200 3");
  CHECK(post("/count", encoded, "a&b").summary() == "200 2");
  CHECK(post("/count", encoded, "a&b&c").status == 413);
  CHECK(post("/more", encoded, "a&b&c").summary() == "200 3");
  CHECK(post("/count", encoded, pattern(1001)).status == 413);

  exchange unannounced = server.start({"POST", "/count", multipart_type, std::nullopt});
  unannounced.write(part("name=a", pattern(600)) + part("name=a", pattern(600)) + "--b--");
  unannounced.finish();
  CHECK(unannounced.result().summary() == "413 the body is larger than 1000 bytes\n");
}

TEST_CASE("a form's boundary and parameters may reach their limits, and not pass them") {
  const site server(protocol::http1, testbed::routes());
  const auto status = [&](std::size_t boundary_size, int of_type, int of_part) {
    const std::string boundary(boundary_size, 'b');
    std::string type = "multipart/form-data; boundary=" + boundary;
    std::string content = "--" + boundary + "\r\nContent-Disposition: form-data; name=a";
    while (--of_type != 0) type += "; p" + std::to_string(of_type) + "=1";
    while (--of_part != 0) content += "; p" + std::to_string(of_part) + "=1";
    return server.call({"POST", "/form", {{"Content-Type", type}}}, content + "\r\n\r\n\r\n--" + boundary + "--")
        .status;
  };
  CHECK(status(200, 16, 16) == 200);
  CHECK(status(201, 16, 16) == 400);
  CHECK(status(200, 17, 16) == 400);
  CHECK(status(200, 16, 17) == 400);
}

TEST_CASE("a form is read from a thread that has no loop") {
  mailbox<request> requests;
  auto [promise, reply] = make_promise<response>();
  const site server(each_protocol(), [&, later = reply](request req) {
    requests.put(std::move(req));
    return later;
  });
  exchange upload = server.start({"POST", "/", multipart_type, std::nullopt});
  multipart_reader reader(requests.take());
  xfuture<std::optional<form_part>> first = reader.next();
  upload.write(part("name=a", pattern(50'000)));
  form_part found = *std::move(first).get();
  const xfuture<bytes> content = found.body.read_all();
  upload.write("--b--");
  upload.finish();
  CHECK((content.get().view() == pattern(50'000)));
  CHECK(!reader.next().get());
  promise.resolve(response(204));
  CHECK(upload.result().status == 204);
}

TEST_CASE("a compressed body is decoded within the limit of its server or its route") {
  using namespace std::string_literals;
  // "[1", 9,997 spaces and "]".
  const std::string packed =
      "\x78\xda\xed\xc1\x01\x0d\x00\x00\x08\x03\xa0\x2a\x56\x78\x1e\x67\xff\x1a\xe6\xf8\x06\x6c\x06\x00\x00\x00\x00\x00\x00\x00\x00\x00\xda\xdd\x03\xd8\x9b\xe2\xc6"s;
  const handler measure = [](request req) -> xfuture<response> {
    decode_body(req);
    const bytes content = co_await req.body().read_all();
    co_return text(std::to_string(content.size()) + std::string(req.header("content-encoding").value_or("")));
  };
  router app;
  app.post("/", measure);
  app.post("/exact", measure, {.max_decoded_body = 10'000});
  app.post("/buffered", measure, {.max_buffered_body = 9'999, .max_decoded_body = 10'000});
  const site server(each_protocol(), app, {.max_decoded_body = 9'999});
  const auto post = [&](const char* target, const char* coding, const std::string& content) {
    return server.call({"POST", target, {{"Content-Encoding", coding}}}, content).summary();
  };
  CHECK(post("/exact", "identity, Deflate", packed) == "200 10000");
  CHECK(post("/", "deflate", packed) == "413 the decoded body is larger than 9999 bytes\n");
  CHECK(post("/buffered", "deflate", packed) == "413 the body is larger than 9999 bytes\n");
  CHECK(post("/exact", "deflate", packed.substr(0, packed.size() - 1)) == "400 the compressed body was cut short\n");
  CHECK(post("/", "gzip", "this is not gzip").starts_with("400 "));
  CHECK(post("/", "compress", "x").starts_with("415 the body's Content-Encoding is not among "));
  CHECK(post("/", "gzip,gzip,gzip,gzip", "x").starts_with("400 "));
  CHECK(post("/", "gzip,gzip,gzip,gzip,gzip", "x").starts_with("415 "));
}

TEST_CASE("a saved file appears only when it is whole") {
  const test_loop loop;
  const scratch_folder folder;
  const std::string path = folder.put("a", "old");
  const channel<std::string> pieces(0);
  const xfuture<std::uint64_t> saving = save(fed_by(pieces), path, {.max_size = 400'003, .sync = true});
  const std::string start = pattern(400'000);
  for (const std::string& each : {start.substr(0, 200'000), start.substr(200'000, 10), start.substr(200'010)}) {
    pieces.send(each).get();
  }
  CHECK(folder.contents().ends_with("a=old"));

  std::string expected = "a=old";
  SECTION("at its end") {
    pieces.send("end").get();
    pieces.close();
    CHECK(saving.get() == 400'003);
    expected = "a=" + start + "end";
  }
  SECTION("and not if it is cut short") {
    pieces.send("").get();
    CHECK(message_of(saving) == "broken");
  }
  SECTION("and not if it is cancelled") {
    saving.cancel();
    CHECK(ending_of(saving) == cancelled);
  }
  SECTION("and not if it is too large") {
    pieces.send("more").get();
    CHECK(error_kind_of(saving) == "range");
  }
  CHECK((folder.contents() == expected));
}

TEST_CASE("saving names the path that it cannot write, and may refuse to replace") {
  const test_loop loop;
  const scratch_folder folder;
  CHECK(save("", folder / "a", {.replace = false}).get() == 0);
  CHECK(save("x", folder / "a", {.replace = false}).result().error().code() == std::errc::file_exists);
  CHECK(message_of(save("x", folder / "absent/b")).starts_with("save " + (folder / "absent/b")));
  CHECK(error_kind_of(save("x", folder / "")) == "argument");
  CHECK(error_kind_of(save("xx", folder / "b", {.max_size = 1})) == "range");
  const channel<std::string> silent(0);
  const xfuture<std::uint64_t> at_once = save(fed_by(silent), folder / "b");
  at_once.cancel();
  CHECK(ending_of(at_once) == cancelled);
  CHECK(folder.contents() == "a=");
}

TEST_CASE("a save removes the drafts that a killed process has left, and none that is in use") {
  const test_loop loop;
  const scratch_folder folder;
  const std::string in_use = ".xfuture-" + std::string(32, 'b') + ".part";
  const xf::detail::descriptor held(::open(folder.put(in_use, "").c_str(), O_WRONLY));
  REQUIRE(::flock(held.get(), LOCK_EX) == 0);
  folder.put(".xfuture-" + std::string(32, 'a') + ".part", "left");
  folder.put(".xfuture-notes.part", "");
  CHECK(save("x", folder / "a").get() == 1);
  CHECK(folder.contents() == in_use + "= .xfuture-notes.part= a=x");
}

TEST_CASE("an upload whose client leaves, or that is too large, leaves no file") {
  const scratch_folder folder;
  mailbox<future_state> endings;
  const site server(each_protocol(), [&](request req) -> xfuture<response> {
    multipart_reader form(std::move(req));
    std::optional<form_part> first = co_await form.next();
    endings.put(pending);
    const save_options options{.max_size = 500'000};
    const auto saved = co_await settle(save(std::move(first->body), folder / "a", options));
    endings.put(saved.state());
    co_return text(std::to_string(*saved));
  });
  exchange upload = server.start({"POST", "/", multipart_type, std::nullopt});
  upload.write(part("name=a", pattern(400'000)));
  endings.take();
  SECTION("leaving") { upload.leave(); }
  SECTION("resetting") { upload.abort(); }
  SECTION("too large") {
    upload.write(pattern(110'000));
    CHECK(upload.result().status == 413);
  }
  CHECK(endings.take() != future_state::resolved);
  CHECK(folder.contents().empty());
}

TEST_CASE("a large body of no announced size is read whole after a half-close") {
  const site server(protocol::http1, [](request req) -> xfuture<response> {
    co_return text(std::to_string((co_await req.body().read_all()).size()));
  });
  wire client = server.connect();
  client.send(request_text("POST /", "Transfer-Encoding: chunked\r\n",
                           "700000\r\n" + std::string(0x700000, 'x') + "\r\n0\r\n\r\n"));
  client.finish_sending();
  CHECK(client.read_answer().summary() == "200 7340032");
}

}  // namespace
}  // namespace xf::http::test
