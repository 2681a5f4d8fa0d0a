#include "routes.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <memory>
#include <string>

#include <xfuture/http.hpp>
#include <xfuture/http/json.hpp>

namespace testbed {
namespace {

namespace http = xf::http;
using nlohmann::json;
using xf::xfuture;

struct delay_counts {
  std::atomic<long> running{0};
  std::atomic<long> cancelled{0};
};

http::response echo(http::request req) {
  return http::response(200, std::move(req.body()))
      .with_header("Content-Type", "application/octet-stream")
      .with_header("X-Content-Type-Options", "nosniff");
}

std::string lower_case(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

xfuture<http::response> inspect(http::request req) {
  const xf::bytes body = co_await req.body().read_all();
  json seen = {{"method", req.method()},  {"target", req.target()},    {"path", req.path()},
               {"query", json::object()}, {"headers", json::object()}, {"cookies", json::object()},
               {"body_size", body.size()}};
  for (const auto& [name, value] : req.queries()) seen["query"][name].push_back(value);
  for (const auto [name, value] : req.headers()) seen["headers"][lower_case(name)].push_back(value);
  for (const auto [name, value] : req.cookies()) seen["cookies"].emplace(name, value);
  co_return http::json(seen);
}

xfuture<http::response> delay(std::chrono::milliseconds time, delay_counts& counts) {
  ++counts.running;
  const xf::result<void> slept = co_await xf::settle(xf::sleep(time));
  if (slept.state() == xf::future_state::cancelled) ++counts.cancelled;
  --counts.running;
  slept.value();
  co_return http::text("done");
}

http::response many_bytes(const http::request& req) {
  const auto count = req.param<std::uint64_t>("n");
  auto produce = [count](http::body_writer out) -> xfuture<void> {
    const xf::bytes block(std::string(std::min<std::uint64_t>(count, 65536), 'x'));
    for (std::uint64_t left = count; left != 0; left -= std::min<std::uint64_t>(left, block.size())) {
      co_await out.write(block.slice(0, left));
    }
  };
  return http::response(200, http::body::from_writer(produce)).with_header("Content-Type", "application/octet-stream");
}

json describe_field(std::string_view name, std::string_view value) {
  return {{"name", name}, {"filename", nullptr}, {"size", value.size()}, {"value", value}};
}

xfuture<json> describe_parts(http::multipart_reader reader) {
  json parts = json::array();
  std::size_t room = http::server_options().max_buffered_body;
  while (std::optional<http::form_part> part = co_await reader.next()) {
    if (part->filename) {
      std::uint64_t size = 0;
      while (const std::optional<xf::bytes> piece = co_await part->body.read()) size += piece->size();
      parts.push_back({{"name", part->name}, {"filename", *part->filename}, {"size", size}});
    } else {
      const xf::bytes value = co_await part->body.read_all(room);
      room -= value.size();
      parts.push_back(describe_field(part->name, value.view()));
    }
  }
  co_return parts;
}

xfuture<http::response> describe_form(http::request req) {
  if (http::is_multipart(req)) co_return http::json(co_await describe_parts(http::multipart_reader(req)));
  const http::form form = co_await http::read_form(req);
  json fields = json::array();
  for (const auto& [name, value] : form.fields) fields.push_back(describe_field(name, value));
  co_return http::json(fields);
}

xfuture<void> ticks(http::event_writer out) {
  for (std::uint64_t count = 1;; ++count) {
    co_await out.send(std::to_string(count));
    co_await xf::sleep(std::chrono::milliseconds(100));
  }
}

}  // namespace

xfuture<http::response> count_json_items(http::request req) {
  const json document = co_await http::read_json(req);
  co_return http::json(document.size());
}

http::handler uploads(std::string folder) {
  const auto count = std::make_shared<std::atomic<long>>(0);
  return [folder = std::move(folder), count](http::request req) -> xfuture<http::response> {
    http::multipart_reader form(std::move(req));
    json saved = json::array();
    while (auto part = co_await form.next()) {
      const std::string name = std::to_string(++*count);
      co_await http::save(std::move(part->body), folder + '/' + name);
      saved.push_back(
          {{"name", part->name}, {"filename", part->filename ? json(*part->filename) : json()}, {"file", name}});
    }
    co_return http::json(saved);
  };
}

http::router routes() {
  const auto counts = std::make_shared<delay_counts>();
  http::router app;
  app.any("/plaintext", [] { return http::text("Hello, World!"); });
  app.get("/coro", []() -> xfuture<http::response> { co_return http::text("Hello, World!"); });
  app.get("/json", [] { return http::json({{"message", "Hello, World!"}}); });
  app.any("/", echo);
  app.any("/echo", echo);
  app.any("/inspect/{rest...}", inspect);
  app.get("/delay/{ms}", [counts](http::request req) {
    return delay(std::chrono::milliseconds(req.param<std::uint32_t>("ms")), *counts);
  });
  app.get("/bytes/{n}", many_bytes);
  app.post("/form", describe_form);
  app.get("/events", [] { return http::events(ticks); });
  app.get("/throw", []() -> http::response { throw std::runtime_error("the route /throw always throws"); });
  app.get("/stats", [counts] {
    return http::json({{"running", counts->running.load()}, {"cancelled", counts->cancelled.load()}});
  });
  add_websocket_routes(app);
  return app;
}

}  // namespace testbed
