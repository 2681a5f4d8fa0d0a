#include <xfuture/api.hpp>

#include <thread>

#include "tests/support/catch.hpp"

namespace typed_routes {
namespace {

namespace api = xf::api;
namespace http = xf::http;
using xf::xfuture;
using namespace std::chrono_literals;

struct new_order {
  api::text<1, 40> sku;
  api::between<int, 1, 1000> quantity;
  std::optional<std::string> note;
};
struct order {
  std::int64_t id;
  std::string sku;
  int quantity;
};
enum class sorting { oldest, newest };
struct page {
  api::defaulted<api::between<int, 1, 100>> limit = 20;
  std::optional<std::int64_t> after;
  api::defaulted<std::vector<sorting>> by;
};
struct signup {
  std::string name;
  std::optional<int> age;
  api::defaulted<bool> agrees = false;
};
struct search {
  std::vector<sorting> by;
  api::defaulted<bool> open = false;
  std::optional<double> fee;
};
struct upload {
  std::optional<std::string> title;
  std::optional<api::file> photo;
};
struct user {
  std::string name;
};
struct tenant {
  std::string name;
};
struct parsed_where {
  std::vector<std::string> words;
  static inline std::thread::id thread;
  static void validate() { thread = std::this_thread::get_id(); }
};

}  // namespace
}  // namespace typed_routes

template <>
struct xf::api::extractor<typed_routes::tenant> {
  static xfuture<typed_routes::tenant> extract(header<"X-Tenant"> name) {
    co_await sleep(std::chrono::seconds(1));
    if (*name == "gone") throw http::error(403, "no such tenant");
    co_return typed_routes::tenant{*name};
  }
};

namespace typed_routes {
namespace {

xfuture<std::optional<order>> find(const std::int64_t& id) {
  co_await xf::sleep(1s);
  if (id != 1) co_return std::nullopt;
  co_return order{id, "pen", 2};
}

api::router orders() {
  api::router app({.title = "Orders", .version = "1"});
  app.post("/orders",
           [](api::body<new_order> in) { return api::created<order>(order{1, in->sku, in->quantity}, "/orders/1"); });
  app.get("/orders/{id}", [](api::path<std::int64_t> id) { return find(*id); });
  app.get("/orders", [](const api::query<page>& wanted) { return *wanted; }, {.summary = "Lists orders"});
  app.put("/orders/{id}/{part}", [](api::path<int>, api::header<"If-Match", int>, api::query<page>, api::path<sorting>,
                                    api::body<new_order>) {});
  app.get("/openapi.json", app.openapi());
  return app;
}

std::string said(const http::response& answer) {
  return std::to_string(answer.status()) + ' ' + std::string(answer.text());
}

std::string ask(const http::client& client, std::string_view method, std::string_view url, std::string json = {},
                http::headers fields = {}) {
  return said(client.fetch(method, url, std::move(json), {.headers = std::move(fields)}).get());
}

bool has(std::string_view whole, std::string_view part) { return whole.find(part) != std::string_view::npos; }

TEST_CASE("a handler's result chooses the status") {
  const http::test_client client(orders());
  const http::response made = client.post("/orders", R"({"sku":"pen","quantity":2})").get();
  CHECK(said(made) == R"(201 {"id":1,"sku":"pen","quantity":2})");
  CHECK(made.header("location") == "/orders/1");
  CHECK(made.header("content-type") == "application/json");
  CHECK(ask(client, "GET", "/orders/1") == R"(200 {"id":1,"sku":"pen","quantity":2})");
  CHECK(ask(client, "GET", "/orders/2") == R"(404 {"status":404,"title":"Not Found"})");
  CHECK(ask(client, "PUT", "/orders/007/oldest", R"({"sku":"a","quantity":1})", {{"if-match", "3"}}) == "204 ");
}

TEST_CASE("one 422 lists the faults of every parameter") {
  const http::test_client client(orders());
  const http::response answer =
      client.put("/orders/1.5/%FF?limit=0&after=1&after=2&by=newest&by=x", R"({"quantity":0})").get();
  CHECK(answer.status() == 422);
  CHECK(answer.header("content-type") == "application/problem+json");
  CHECK(has(answer.text(), R"("errors":[{"in":"path","pointer":"/id","detail":"must be an integer"},)"
                           R"({"in":"header","pointer":"/If-Match","detail":"is required"},)"
                           R"({"in":"query","pointer":"/limit","detail":"must be from 1 to 100"},)"
                           R"({"in":"query","pointer":"/after","detail":"is repeated"},)"
                           R"({"in":"query","pointer":"/by/1","detail":"must be one of: oldest, newest"},)"
                           R"({"in":"path","pointer":"/part","detail":"must be UTF-8"},)"
                           R"({"in":"body","pointer":"/quantity","detail":"must be from 1 to 1000"},)"
                           R"({"in":"body","pointer":"/sku","detail":"is required"}]})"));
}

TEST_CASE("every failure is a problem, and tells only what the client may know") {
  api::router app = orders();
  app.get("/thrown", []() -> int { throw api::invalid("/sku", "is \"sold out\""); });
  app.get("/upstream", [] { return api::from_json<order>(R"({"id":"secret"})"); });
  const http::test_client client(app);
  CHECK(ask(client, "POST", "/orders", "{")
            .starts_with(R"(400 {"status":400,"title":"Bad Request","detail":"the body is not JSON)"));
  CHECK(ask(client, "POST", "/orders", "{}", {{"Content-Type", "text/plain"}}).starts_with(R"(415 {"status":415,)"));
  CHECK(has(ask(client, "GET", "/thrown"), R"([{"in":"body","pointer":"/sku","detail":"is \"sold out\""}])"));
  CHECK(ask(client, "GET", "/upstream") == R"(500 {"status":500,"title":"Internal Server Error"})");
  const http::response refused = client.del("/orders").get();
  CHECK(said(refused) == R"(405 {"status":405,"title":"Method Not Allowed"})");
  CHECK(refused.headers().contains("allow"));
}

TEST_CASE("an error hook above the router sees the faults, and may leave them to it") {
  http::router site;
  site.mount("/v1", orders());
  site.on_error([](const xf::error& why) -> std::optional<http::response> {
    if (http::status_of(why) != 422) return std::nullopt;
    return http::text(api::faults_of(why).at(0).pointer).with_status(400);
  });
  const http::test_client client(site);
  CHECK(ask(client, "GET", "/v1/orders?limit=x") == "400 /limit");
  CHECK(ask(client, "GET", "/v1/orders/2") == R"(404 {"status":404,"title":"Not Found"})");
}

TEST_CASE("a form is read as browsers send it") {
  api::router app;
  app.post("/", [](api::form<signup> in) { return *in; });
  const http::test_client client(app);
  CHECK(said(client.post("/", http::encode_form({{"name", ""}, {"age", ""}, {"agrees", "on"}})).get()) ==
        R"(200 {"name":"","age":null,"agrees":true})");
  CHECK(has(said(client.post("/", http::encode_form({{"name", "a"}, {"age", "old"}})).get()),
            R"([{"in":"form","pointer":"/age","detail":"must be an integer"}])"));
  CHECK(said(client.post("/", http::multipart_writer().add("name", "b", {.filename = "a"}).add("age", "3").finish())
                 .get()) == R"(200 {"name":"b","age":3,"agrees":false})");
}

TEST_CASE("a query is read as a form is, and a list that is left out is empty") {
  api::router app;
  app.get("/", [](api::query<search> in) { return *in; }).post("/", [](api::form<search> in) { return *in; });
  const http::test_client client(app);
  const std::string nothing = R"(200 {"by":[],"open":false,"fee":null})";
  CHECK(ask(client, "GET", "/") == nothing);
  CHECK(ask(client, "GET", "/?by=&open=&fee=") == nothing);
  CHECK(said(client.post("/", http::encode_form({{"fee", ""}})).get()) == nothing);
  CHECK(ask(client, "GET", "/?by=newest&open=on&fee=.5") == R"(200 {"by":["newest"],"open":true,"fee":0.5})");
  CHECK(ask(client, "GET", "/?open=True&fee=-.5") == R"(200 {"by":[],"open":true,"fee":-0.5})");
  CHECK(ask(client, "GET", "/?fee=.").starts_with("422 "));
  CHECK(has(app.document(), R"({"name":"by","in":"query","required":false,)"));
  CHECK(has(app.document(), R"("required":[]}},"multipart/form-data")"));
}

TEST_CASE("a file takes any bytes, a string only UTF-8, and an empty file input is absent") {
  upload got;
  api::router app;
  app.post("/", [&got](api::form<upload> in) { got = *in; });
  const http::test_client client(app);
  const auto send = [&](const std::string& name, const std::string& content, const char* filename) {
    const std::string label = filename != nullptr ? "; filename=\"" + std::string(filename) + '"' : "";
    return ask(client, "POST", "/",
               "--b\r\nContent-Disposition: form-data; name=" + name + label + "\r\nContent-Type: image/png\r\n\r\n" +
                   content + "\r\n--b--\r\n",
               {{"Content-Type", "multipart/form-data; boundary=b"}});
  };
  CHECK(send("photo", "\xFF", "a.png") == "204 ");
  REQUIRE(got.photo);
  CHECK(got.photo->content + got.photo->filename + got.photo->content_type == "\xFF" + std::string("a.pngimage/png"));
  CHECK((send("photo", "", "empty.png") == "204 " && got.photo));
  CHECK((send("photo", "", "") == "204 " && !got.photo));
  CHECK((send("title", "", "") == "204 " && !got.title));
  CHECK(has(send("photo", "a.png", nullptr), "form /photo must be a file"));
  CHECK(has(send("title", "\xFF", nullptr), "form /title must be UTF-8"));
  CHECK(has(send("title", "\xFF", "a.txt"), "form /title must be UTF-8"));
  CHECK(has(app.document(), R"("photo":{"type":"string","format":"binary",)"));
  CHECK_FALSE(has(app.document(), "urlencoded"));
}

TEST_CASE("a user's text stays one segment of a client's target") {
  api::router app;
  app.get("/books/{isbn}", [](api::path<> isbn) { return *isbn; });
  const http::test_client client(app);
  for (const char* text : {"../other", "//a", "50%", "%2F", "a?b#c", "é +&=", "..."}) {
    CHECK(api::get<std::string>(client, "/books/" + api::to_segment(text)).get() == text);
  }
  for (const char* text : {"", ".", ".."}) {
    CHECK(http::status_of(xf::resolved().then([&] { api::to_segment(text); }).result().error()) == 422);
  }
}

TEST_CASE("a handler takes what middleware has set, and what an extractor makes") {
  api::router app;
  app.use([](http::request asked, http::next rest) {
    if (asked.header("x-user")) asked.set(user{"ann"});
    return rest(std::move(asked));
  });
  app.get("/needs", [](api::local<user> who, const tenant& of, http::request asked) {
    return who->name + '@' + of.name + std::string(asked.path());
  });
  app.get("/may", [](api::local<std::optional<user>> who) { return who->has_value(); });
  const http::test_client client(app);
  CHECK(ask(client, "GET", "/needs", "", {{"X-User", "1"}, {"X-Tenant", "acme"}}) == R"(200 "ann@acme/needs")");
  CHECK(ask(client, "GET", "/needs", "", {{"X-User", "1"}, {"X-Tenant", "gone"}}).starts_with("403 {"));
  CHECK(ask(client, "GET", "/needs", "", {{"X-User", "1"}}).starts_with("422 {"));
  CHECK(ask(client, "GET", "/needs").starts_with("500 {"));
  CHECK(ask(client, "GET", "/may") == "200 false");
  CHECK(ask(client, "GET", "/may", "", {{"X-User", "1"}}) == "200 true");
  CHECK(has(app.document(), R"({"name":"X-Tenant","in":"header","required":true)"));
}

TEST_CASE("a handler may be a job, and cancelling reaches it") {
  bool has_left = false;
  api::router app;
  app.get("/{seconds}", api::as_job([&has_left](api::path<int> seconds) {
            const std::shared_ptr<void> leaving(nullptr, [&has_left](void* /*nothing*/) { has_left = true; });
            xf::sleep(std::chrono::seconds(*seconds)).get();
            return *seconds;
          }));
  const http::test_client client(app);
  CHECK(ask(client, "GET", "/2") == "200 2");

  has_left = false;
  const xfuture<http::response> slow = app(http::request("GET", "/1000"));
  CHECK_FALSE(has_left);
  slow.cancel();
  slow.wait();
  CHECK((slow.state() == xf::future_state::cancelled && has_left));
}

TEST_CASE("a handler that does not fit its route is refused when it is added") {
  api::router app;
  const auto with_id = [](api::path<int>) {};
  const auto with_body = [](api::body<int>) {};
  CHECK_THROWS_WITH(app.get("/a/{x}/{y}", with_id),
                    "add GET /a/{x}/{y}: the pattern has 2 {name}, and the handler takes 1 api::path");
  CHECK_THROWS_AS(app.get("/a", with_id), xf::exception);
  CHECK_THROWS_AS(app.post("/a/{x}", with_body), xf::exception);
  CHECK_THROWS_WITH(app.get("/a", with_body), "add GET /a: a GET has no body");
  CHECK_THROWS_WITH(app.post("/a", [](api::body<int>, api::form<signup>) {}),
                    "add POST /a: the handler takes the body more than once");
  CHECK_THROWS_AS(app.get("/a", static_cast<int (*)()>(nullptr)), xf::exception);
  CHECK(has(app.document(), R"("paths":{})"));
}

TEST_CASE("a typed route may be for some hosts or listeners only") {
  const auto one = [] { return 1; };
  api::router app;
  app.get("/here", one, {.hosts = {"localhost"}}).get("/there", one, {.hosts = {"shop.test"}});
  app.get("/private", one, {.listeners = {"admin"}});
  const http::test_client client(app);
  CHECK(client.get("/here").get().text() == "1");
  CHECK(client.get("/there").get().status() == 404);
  CHECK(client.get("/private").get().status() == 404);
}

TEST_CASE("a typed body keeps its route's limits and the server's budget, and a large one leaves the loop") {
  const auto count = [](api::body<parsed_where> in) { return in->words.size(); };
  api::router app;
  app.post("/", count).post("/flat", count, {.max_json_depth = 1}).post("/short", count, {.max_buffered_body = 8});
  app.post("/light", count, {.max_parsed_json = 1000});
  const auto words = [](int number) { return api::to_json(parsed_where{std::vector<std::string>(number)}); };
  const http::test_client client(app, {.server = {.max_memory = std::size_t{4} << 20}});

  CHECK(ask(client, "POST", "/", words(100)) == "200 100");
  CHECK(parsed_where::thread == std::this_thread::get_id());
  CHECK(has(ask(client, "POST", "/flat", words(1)),
            R"(400,"title":"Bad Request","detail":"the body is nested more than 1 deep)"));
  CHECK(ask(client, "POST", "/short", words(1)).starts_with("413 {"));
  CHECK(has(ask(client, "POST", "/light", words(100)), "the body would take more than 1000 bytes once parsed"));
  // The text and the parser fit in the budget, but the strings do not.
  CHECK(ask(client, "POST", "/", words(60'000)).starts_with("503 {"));
  for (int again = 0; again < 6; ++again) CHECK(ask(client, "POST", "/", words(10'000)) == "200 10000");
  CHECK(parsed_where::thread != std::this_thread::get_id());
}

TEST_CASE("the document has the types' bounds, defaults and failures") {
  const std::string document = orders().document();
  CAPTURE(document);
  CHECK(has(document, R"("sku":{"type":"string","minLength":1,"maxLength":40})"));
  CHECK(has(document, R"("required":["sku","quantity"])"));
  CHECK(has(document, R"({"name":"limit","in":"query","required":false,"schema":)"
                      R"({"type":"integer","format":"int32","minimum":1,"maximum":100,"default":20}})"));
  CHECK(has(document, R"("201":{"description":"Created","headers":{"Location":{"description":"Where it now is",)"
                      R"("schema":{"type":"string","format":"uri-reference"}}},"content":{"application/json":)"
                      R"({"schema":{"$ref":"#/components/schemas/order"}}}})"));
  CHECK(has(document, R"("404":{"description":"Not Found","content":{"application/problem+json")"));
  CHECK_FALSE(has(document, "/openapi.json"));
}

TEST_CASE("the document knows where its router is mounted, and does not keep it alive") {
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watched = captured;
  {
    api::router inner = orders();
    inner.get("/count", [kept = std::move(captured)] { return *kept; });
    inner.get("/docs", api::explorer("/openapi.json", {.title = "<b>"}));
    http::router site;
    site.mount("/v1", inner).get("/spec", inner.openapi());
    const http::test_client client(site);
    CHECK(has(ask(client, "GET", "/v1/openapi.json"), R"("servers":[{"url":"/v1"}],"paths":{"/orders":)"));
    CHECK(ask(client, "GET", "/spec") == ask(client, "GET", "/v1/openapi.json"));
    CHECK(has(ask(client, "GET", "/v1/docs"), R"(data-url="/v1/openapi.json")"));
    CHECK(has(ask(client, "GET", "/v1/docs"), "<title>&#60;b&#62;</title>"));
  }
  CHECK(watched.expired());
}

TEST_CASE("a client's text in a prefix stays text in the explorer") {
  api::router inner;
  inner.get("/docs", api::explorer("/openapi.json"));
  const http::test_client client(http::router().mount("/{tenant}", inner));
  CHECK(has(ask(client, "GET", "/%2Fother%22%3E/docs"), R"(data-url="/.//other%22%3E/openapi.json")"));
}

TEST_CASE("a mounted router's routes join the document with their authentication") {
  api::router admin;
  admin.use(api::secured(http::bearer_auth({.tokens = {{"ann", "token"}}}), {.name = "staff"}));
  admin.get("/me", [](api::local<http::principal> who) { return who->name; });
  api::router app;
  app.mount("/admin", admin).get("/open", [] { return true; });
  const std::string document = app.document();
  CAPTURE(document);
  CHECK(document.find(R"("security":[{"staff":[]}])") > document.find(R"("/admin/me")"));
  CHECK(document.find(R"("security":)") == document.rfind(R"("security":[{"staff":[]}])"));
  CHECK(has(document, R"("securitySchemes":{"staff":{"type":"http","scheme":"bearer"}})"));

  const http::test_client client(app);
  CHECK(ask(client, "GET", "/admin/me", "", {{"Authorization", "Bearer token"}}) == R"(200 "ann")");
  CHECK(ask(client, "GET", "/admin/me").starts_with(R"(401 {"status":401,)"));
}

TEST_CASE("a client sends and gets the same types, and fails on any other answer") {
  api::router app = orders();
  app.get("/many", [] { return std::vector<int>(100'000, 7); });
  const http::test_client client(app);
  CHECK(api::post<order>(client, "/orders", new_order{"pen", 3}).get().quantity == 3);
  CHECK(api::get<std::vector<int>>(client, "/many").get().size() == 100'000);
  const page wanted{.limit = 5, .by = std::vector{sorting::newest, sorting::oldest}};
  CHECK(api::to_json(api::get<page>(client, "/orders?" + api::to_query(wanted)).get()) == api::to_json(wanted));

  try {
    api::post(client, "/orders?key=secret", order{1, "pen", 0}).get();
    FAIL("a 422 has resolved");
  } catch (const api::status_error& refusal) {
    CHECK(refusal.status() == 422);
    CHECK((refusal.faults() == std::vector<api::fault>{{"body", "/quantity", "must be from 1 to 1000"}}));
    CHECK(refusal.error().message() ==
          "POST http://localhost/orders: the server answered 422: body /quantity must be from 1 to 1000");
    CHECK(http::status_of(refusal.error()) == 500);
  }
  const xf::error mismatch = api::get<user>(client, "/orders/1").result().error();
  CHECK(mismatch.kind() == xf::error_kind::protocol);
  CHECK(api::faults_of(mismatch).at(0).pointer == "/name");
}

}  // namespace
}  // namespace typed_routes
