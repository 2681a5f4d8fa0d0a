// What coders, whole bodies, forms, JSON and listings charge, and how they share a loop.
#include <map>
#include <random>
#include <ranges>

#include <xfuture/http/json.hpp>

#include "http/internal/access.hpp"
#include "http/src/coding/decoder.hpp"
#include "http/src/coding/encoder.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/json/document.hpp"
#include "tests/http/scratch_folder.hpp"
#include "tests/http/site.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::http::test {
namespace {

using detail::memory_account;

constexpr std::size_t kibibyte = 1024;

/// A connection's account in a budget of its own, as a server would give it to requests.
struct charged_peer {
  explicit charged_peer(std::size_t limit = std::size_t{1} << 30)
      : budget(memory_account::make_budget(limit)),
        account(memory_account::make(memory_account::level::connection, budget)) {}

  request ask(std::string_view method, headers fields = {}, body content = {}) const {
    request made(method, "/", std::move(fields), std::move(content));
    detail::access::data_of(made).account = account;
    return made;
  }
  std::size_t used() const { return account->budget().used; }
  std::size_t ever_charged() const { return used() + budget->given_back(); }
  std::uint64_t refusals() const { return account->budget().refusals[0] + account->budget().refusals[1]; }

  detail::account_handle budget;
  detail::account_handle account;
};

/// Gives `data` in pieces, as a peer's body would.
class sent_in_pieces final : public detail::counted_source {
 public:
  sent_in_pieces(const charged_peer& peer, bytes data, std::size_t piece, std::optional<std::uint64_t> claimed)
      : account_(memory_account::make(memory_account::level::request, peer.account)),
        data_(std::move(data)),
        piece_(piece),
        claimed_(claimed) {}

 private:
  xfuture<detail::piece> read() override {
    const bytes next = data_.slice(0, piece_);
    data_.remove_prefix(next.size());
    if (claimed_) *claimed_ -= next.size();
    return resolved(next.empty() ? detail::piece() : detail::piece(next));
  }
  std::optional<std::uint64_t> size() const noexcept override { return claimed_; }
  detail::account_handle account() const noexcept override { return account_; }

  detail::account_handle account_;
  bytes data_;
  std::size_t piece_;
  std::optional<std::uint64_t> claimed_;
};

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- != 0) all += text;
  return all;
}

template <class T>
int status_in(xfuture<T> ending) {
  const result<T> outcome = std::move(ending).result();
  return outcome ? 200 : status_of(outcome.error());
}

router compressing(bytes page) {
  router app;
  app.use(compression());
  app.get("/", [page = std::move(page)] { return text(page); });
  return app;
}

TEST_CASE("a decoder's window is charged until the body ends, and refused if there is no room for it") {
  const loop own;
  const std::string plain = pattern(600 * kibibyte);
  for (const std::string_view name : coding::encodable()) {
    CAPTURE(name);
    const std::string packed = coding::encode_whole(name, plain);
    const std::size_t window = (name == "gzip" ? 32 : 256) * kibibyte;
    const charged_peer peer;
    request asked = peer.ask("POST", {{"Content-Encoding", name}}, packed);
    decode_body(asked);
    REQUIRE(asked.body().read().get());
    CHECK(peer.used() > window);
    while (asked.body().read().get()) {
    }
    CHECK(peer.used() == 0);

    const charged_peer short_of_memory(window + (name == "gzip" ? packed.size() : 0));
    request refused = short_of_memory.ask("POST", {{"Content-Encoding", name}}, packed);
    decode_body(refused);
    CHECK(status_in(refused.body().read()) == 503);
    CHECK(short_of_memory.refusals() == 1);
    CHECK(short_of_memory.used() == 0);
  }
}

TEST_CASE("brotli fills a large window off the loop, and gives it in pieces") {
  using namespace std::string_literals;
  if (coding::make_decoder("br") == nullptr) return;
  // With a window of 2 MiB: the block "xxxx", a block that copies it to 3 MiB, and the end.
  const std::string packed = "\x89\x01\x80\x78\x78\x78\x78\xfc\xff\x7f\x01\x00\x02\x20\x0e\x0b\x40\xf7\xfe\x65"s;
  CHECK(coding::make_decoder("br")->may_take_long(packed));
  CHECK_FALSE(coding::make_decoder("br")->may_take_long(coding::encode_whole("br", "x")));

  const loop own;
  const charged_peer peer;
  request asked = peer.ask("POST", {{"Content-Encoding", "br"}}, packed);
  decode_body(asked);
  // The pool may finish a read before its call has returned, unless it has to wait behind the peer's other work.
  const xfuture<void> ahead = detail::run_off_loop(peer.account, [](const token& stop) {
    while (!stop.requested()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  const xfuture<detail::piece> first = asked.body().read();
  CHECK_FALSE(first.done());
  ahead.cancel();
  ahead.wait();
  first.cancel();
  const std::size_t given = first.result() ? first.get()->size() : 0;
  const bytes rest = asked.body().read_all().get();
  CHECK(given + rest.size() == 4 + (3 * kibibyte * kibibyte));
  CHECK(rest.view().find_first_not_of('x') == std::string_view::npos);
}

TEST_CASE("a body that is read whole is charged for what it takes, which is little more than its size") {
  const loop own;
  const std::size_t size = GENERATE(5, 3000, 262'136, 262'137, 4'300'000);
  const bool is_announced = GENERATE(false, true);
  const bytes data = pattern(size);
  const charged_peer peer;
  body content = detail::access::adopt(
      new sent_in_pieces(peer, data, size < 5000 ? 2 : 16'000, is_announced ? std::optional(size) : std::nullopt));
  CHECK((content.read_all().get() == data));
  CHECK(peer.used() >= size);
  CHECK(peer.used() <= size + (3 * kibibyte / 2));
  CHECK(peer.ever_charged() <= (is_announced ? size * 9 / 8 : 2 * size) + (512 * kibibyte));
  content = {};
  CHECK(peer.used() == 0);
}

TEST_CASE("a claimed size reserves nothing, and a body with no room is a 503") {
  const loop own;
  const charged_peer peer(2048 * kibibyte);
  body claimed = detail::access::adopt(new sent_in_pieces(peer, pattern(300'000), 1000, 8'000'000));
  CHECK(claimed.read_all().get().size() == 300'000);
  CHECK(peer.ever_charged() < 3 * 300'000);
  claimed = detail::access::adopt(new sent_in_pieces(peer, pattern(1'600'000), 16'000, std::nullopt));
  CHECK(status_in(claimed.read_all()) == 503);
  CHECK(peer.used() == 0);
}

TEST_CASE("a form is charged in either encoding") {
  const loop own;
  const std::string value(400'000, 'x');
  const bool is_multipart = GENERATE(false, true);
  const std::string sent =
      is_multipart ? "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n" + value + "\r\n--b--" : "a=" + value;
  const headers fields = {
      {"Content-Type", is_multipart ? "multipart/form-data; boundary=b" : "application/x-www-form-urlencoded"}};
  const charged_peer peer;
  {
    request asked = peer.ask("POST", fields, sent);
    CHECK((read_form(asked).get().get("a") == value));
    CHECK(peer.used() >= value.size());
  }
  CHECK(peer.used() == 0);
  const charged_peer short_of_memory(value.size());
  request refused = short_of_memory.ask("POST", fields, sent);
  CHECK(status_in(read_form(refused)) == 503);
}

TEST_CASE("an encoder stays within what is charged for it") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same text in every run
  std::string words;
  while (words.size() < 1500 * kibibyte) words += std::to_string(random() % 5000) + ' ';
  for (const std::string_view name : coding::encodable()) {
    const std::unique_ptr<coding::encoder> encoder = coding::make_encoder(name);
    std::size_t most = 0;
    for (std::size_t at = 0; at < words.size(); at += detail::work_in_a_turn) {
      encoder->encode(std::string_view(words).substr(at, detail::work_in_a_turn), false);
      most = std::max(most, encoder->memory());
    }
    CAPTURE(name);
    CHECK(most <= coding::memory_of_encoder(name));
    CHECK(most > coding::memory_of_encoder(name) / 2);
  }
}

TEST_CASE("answers go uncompressed once a connection's encoders hold its share") {
  const loop own;
  const bytes page = pattern(100 * kibibyte);
  const router app = compressing(page);
  for (const std::string_view name : coding::encodable()) {
    const charged_peer peer;
    std::vector<response> stalled;
    do {
      stalled.push_back(app(peer.ask("GET", {{"Accept-Encoding", name}})).get());
    } while (stalled.back().header("content-encoding") && stalled.size() < 128);
    CHECK(stalled.size() > 4);
    CHECK((stalled.back().text() == page.view()));
    CHECK(stalled.back().header("vary") == "Accept-Encoding");
    CHECK(peer.used() < 15 * kibibyte * kibibyte);
    stalled.clear();
    CHECK(peer.used() == 0);

    const charged_peer short_of_memory(coding::memory_of_encoder(name));
    const response plain = app(short_of_memory.ask("GET", {{"Accept-Encoding", name}})).get();
    CHECK((plain.text() == page.view()));
  }
}

TEST_CASE("a HEAD has the fields of a compressed answer, and makes no encoder") {
  const loop own;
  router app;
  app.use(compression());
  const bool has_body = GENERATE(false, true);
  app.any("/", [&] {
    return text(has_body ? pattern(30'000) : "").with_header("Content-Length", "30000").with_header("ETag", "\"1\"");
  });
  const charged_peer peer;
  const response answer = app(peer.ask("HEAD", {{"Accept-Encoding", "gzip"}})).get();
  CHECK(answer.header("content-encoding") == "gzip");
  CHECK(answer.header("etag") == "W/\"1\"");
  CHECK_FALSE(answer.header("content-length"));
  CHECK_FALSE(answer.body().size());
  CHECK(peer.ever_charged() == 0);
}

TEST_CASE("compression allocates nothing for an answer that it leaves alone") {
  if (sanitized) return;  // the pool is off
  const loop own;
  const bytes picture = pattern(5000);
  router app;
  app.use(compression());
  app.get("/", [&] { return response(200, picture).with_header("Content-Type", "application/octet-stream"); });
  const charged_peer peer;
  const auto ask = [&] {
    app(peer.ask("GET", {{"Accept-Encoding", "gzip, br"}, {"If-None-Match", "\"0123456789abcdef0123\""}})).get();
  };
  const allocation_counter counter;
  ask();
  const std::size_t to_fill_the_pool = counter.made();
  for (int count = 0; count < 10; ++count) ask();
  CHECK(counter.made() == to_fill_the_pool);
}

TEST_CASE("a peer's compression takes turns with another's, and ends when it is cancelled") {
  const loop own;
  const router app = compressing(pattern(detail::work_in_a_turn));
  const charged_peer heavy;
  const charged_peer light;
  std::vector<xfuture<response>> many(40);
  for (xfuture<response>& each : many) each = app(heavy.ask("GET", {{"Accept-Encoding", "gzip"}}));
  const auto compressed = [&] {
    return std::ranges::count_if(many, [](const any_future& each) { return each.state() == future_state::resolved; });
  };
  const response answer = app(light.ask("GET", {{"Accept-Encoding", "gzip"}})).get();
  CHECK(answer.header("content-encoding") == "gzip");
  CHECK(compressed() <= 3);
  for (const xfuture<response>& each : many) each.cancel();
  for (const xfuture<response>& each : many) each.wait();
  CHECK(compressed() <= 4);
  many.clear();
  CHECK(heavy.used() == 0);
}

TEST_CASE("a peer has one function on the pool at a time, and cancelling reaches each") {
  const loop own;
  const charged_peer heavy;
  const charged_peer light;
  std::atomic<int> started = 0;
  const event runs;
  const auto until_stopped = [&](const token& stop) {
    ++started;
    runs.set();
    while (!stop.requested()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  std::vector<xfuture<void>> many(64);
  for (xfuture<void>& each : many) {
    each = detail::run_off_loop(memory_account::make(memory_account::level::request, heavy.account), until_stopped);
  }
  runs.wait().get();
  detail::run_off_loop(light.account, [](const token& /*stop*/) {}).get();
  for (const xfuture<void>& each : many | std::views::reverse) each.cancel();
  for (const xfuture<void>& each : many) each.wait();
  CHECK(started == 1);
}

TEST_CASE("an allocation that fails in a coder throws, and leaves nothing") {
  const std::string plain = pattern(100 * kibibyte);
  for (const std::string_view name : coding::encodable()) {
    CAPTURE(name);
    std::string room(plain.size(), '\0');
    const allocation_counter counter;
    const std::size_t failures = fail_each_allocation(
        [&] { coding::make_decoder(name)->decode(coding::encode_whole(name, plain), room); }, [](bool /*failed*/) {});
    const std::ptrdiff_t kept = counter.kept();
    CHECK(kept == 0);
    CHECK(failures >= (name == "zstd" ? 3 : 8));  // zstd calls malloc itself
    CHECK((room == plain));
  }
}

TEST_CASE("JSON's parsed size is counted closely, before it is built") {
  const std::string item = GENERATE("{}", "[]", "1", "true", R"("")", R"("more than fifteen bytes")", "[[1,2],[3]]",
                                    R"({"id":1,"a key of more than fifteen":"x\"]","tags":["a"]})");
  CAPTURE(item);
  const std::string text = '[' + repeated(item + ',', 2000) + "0]";
  const detail::json_shape shape = detail::measure_json(text, {128, SIZE_MAX});
  const std::size_t before = heap_in_use();
  detail::json_document document;
  document.parse(text, shape, {});
  const std::size_t taken = heap_in_use() - before;
  CHECK(document.root == nlohmann::json::parse(text));
  CHECK(shape.kept >= taken + (2000 * sizeof(nlohmann::json)));
  CHECK(shape.kept <= (3 * taken) + 1000);
}

TEST_CASE("JSON past its parsed size is a 413, by the limit of its server or its route") {
  const handler count = [](request req) -> xfuture<response> {
    co_return text(std::to_string((co_await read_json(req)).size()));
  };
  const site server(protocol::http1, router().post("/", count).post("/more", count, {.max_parsed_json = 2'000'000}),
                    {.max_parsed_json = 1'000'000});
  const std::string objects = '[' + repeated("{},", 12'000) + "{}]";
  CHECK(server.post("/", objects).summary() == "413 the JSON would take more than 1000000 bytes once parsed\n");
  CHECK(server.post("/more", objects).summary() == "200 12001");
  // The message of this syntax error would quote each line feed as eight bytes.
  CHECK(server.post("/", std::string(30'000, '\n') + 'x').status == 413);

  wire half_closing = server.connect();
  half_closing.send(request_text("POST /more", "Content-Length: " + std::to_string(objects.size()) + "\r\n", objects));
  half_closing.finish_sending();
  CHECK(half_closing.read_answer().summary() == "200 12001");
}

TEST_CASE("a parsed document is charged, refused and cancelled") {
  const loop own;
  const std::string objects = '[' + repeated("{},", 12'000) + "{}]";
  const charged_peer peer(2048 * kibibyte);
  request first = peer.ask("POST", {}, objects);
  CHECK(read_json(first).get().size() == 12'001);
  CHECK(peer.used() > 12'000 * 64);
  request second = peer.ask("POST", {}, objects);
  CHECK(status_in(read_json(second)) == 503);

  const token_source gone;
  gone.cancel();
  detail::json_document document;
  CHECK_THROWS_AS(document.parse(objects, detail::measure_json(objects, {2, SIZE_MAX}), gone.token()), exception);
  CHECK(document.root.empty());
}

TEST_CASE("memory may run out for good at any point of parsing JSON") {
  const std::string whole = R"({"a":[[1,{"b":"more than fifteen bytes"}],{}],"a":[1e-400,{"c":[null]}],"d":[]})";
  const std::size_t failures = fail_each_allocation(
      [&] { detail::json_document().parse(whole, detail::measure_json(whole, {8, SIZE_MAX}), {}); },
      [](bool /*failed*/) {}, failing_allocation::shortage::lasting);
  CHECK(failures > 20);
}

TEST_CASE("a listing is charged, and is not made for a HEAD") {
  const loop own;
  const scratch_folder root;
  for (int count = 0; count < 100; ++count) root.put(std::string(200, 'a') + std::to_string(count), "");
  const handler app = files(root / "", {.listing = true});
  const charged_peer peer;
  const response head = app(peer.ask("HEAD")).get();
  CHECK(head.header("content-type") == "text/html; charset=utf-8");
  CHECK(peer.ever_charged() == 0);
  const response listed = app(peer.ask("GET")).get();
  const std::size_t page = listed.text().size();
  CHECK(peer.ever_charged() > page);
  CHECK(status_in(app(charged_peer(page).ask("GET"))) == 503);

  std::vector<xfuture<response>> many(100);
  for (xfuture<response>& each : many) each = app(peer.ask("GET"));
  // The pool may finish a listing before its call has returned. Of the others, only the first has begun.
  const auto waiting = std::ranges::count(many, future_state::pending, &any_future::state);
  for (const xfuture<response>& each : many) each.cancel();
  for (const xfuture<response>& each : many) each.wait();
  CHECK(std::ranges::count(many, future_state::cancelled, &any_future::state) >= waiting - 1);
}

TEST_CASE("of two members with one key, only the later can be a rounded number") {
  const auto status_for = [](const char* sent) {
    request asked("POST", "/", {}, std::string(sent));
    const auto read = read_json<std::map<std::string, int>>(asked).result();
    return read ? 200 : status_of(read.error());
  };
  CHECK(status_for(R"({"n":1e-400,"n":2.0})") == 200);
  CHECK(status_for(R"({"n":2.0,"n":1e-400})") == 400);
  CHECK(status_for(R"({"n":1e-400,"n":2.0,"n":1e-400})") == 400);
  CHECK(status_for(R"({"m":1e-400,"n":1e-400,"n":2.0})") == 400);
}

TEST_CASE("an index page does not wait behind heavy work, as a listing does") {
  const loop own;
  const scratch_folder root;
  root.put("index.html", "page");
  const handler app = files(root / "", {.listing = true});
  const charged_peer peer;
  const xfuture<void> heavy = detail::run_off_loop(peer.account, [](const token& stop) {
    while (!stop.requested()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  const result<response> page = xf::timeout(app(peer.ask("GET")), patience).result();
  heavy.cancel();
  heavy.wait();
  REQUIRE(page);
  CHECK(page->text() == "page");
}

TEST_CASE("a part that is read whole is charged only while it is kept") {
  const loop own;
  const std::size_t size = GENERATE(3000, 30'000, 300'000);
  const bool keeps = GENERATE(false, true);
  CAPTURE(size, keeps);
  const std::string part = "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n" + pattern(size) + "\r\n";
  const charged_peer peer;
  request asked =
      peer.ask("POST", {{"Content-Type", "multipart/form-data; boundary=b"}},
               detail::access::adopt(new sent_in_pieces(peer, repeated(part, 10) + "--b--", 100'000, std::nullopt)));
  std::vector<bytes> kept;
  {
    multipart_reader reader(asked);
    while (std::optional<form_part> next = reader.next().get()) {
      const bytes whole = next->body.read_all().get();
      CHECK((whole == pattern(size)));
      if (keeps) kept.push_back(whole);
      if (!keeps) CHECK(peer.used() < (2 * size) + 150'000);
    }
  }
  CHECK((keeps ? peer.used() >= 10 * size : peer.used() == 0));
}

}  // namespace
}  // namespace xf::http::test
