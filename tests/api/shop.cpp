// A service with every kind of type and parameter, for the checks with outside tools. It takes Swagger UI's folder.
#include <cstdio>
#include <map>
#include <set>

#include <xfuture/api.hpp>

namespace api = xf::api;
namespace http = xf::http;

namespace shop {

enum class stage { open, shipped };
struct price {
  long cents = 0;
};
struct new_order {
  api::text<1, 40> sku;
  api::between<int, 1, 1000> quantity;
  std::optional<std::string> note;
};
struct order {
  std::int64_t id;
  std::string sku;
  int quantity;
  stage state;
  std::chrono::sys_seconds placed;
};
struct page {
  api::defaulted<api::between<int, 1, 100>> limit = 20;
  std::optional<std::int64_t> after;
  api::defaulted<std::vector<stage>> state;
};
struct upload {
  api::file photo;
};
template <class T>
struct listing {
  std::vector<T> items;
};
struct category {
  std::string name;
  std::vector<category> children;
  std::map<std::string, price> prices;
  std::set<std::uint8_t> shelves;
  std::array<float, 2> size;
  std::variant<bool, std::string> label;
  std::optional<std::chrono::year_month_day> since;
  api::raw_json extra;
};

}  // namespace shop

namespace other {
struct order {
  bool is_namesake;
};
}  // namespace other

template <>
struct xf::reflect::describe<shop::order> {
  static constexpr std::string_view description = "An order <img src=x onerror=\"document.title='run'\">";
  static constexpr field fields[] = {{.member = "placed", .name = "placedAt", .description = "When it came"}};
};

template <>
struct xf::api::codec<shop::price> {
  using wire = long;
  static constexpr std::string_view format = "cents";
  static shop::price read(long cents) { return {cents}; }
  static long write(shop::price value) { return value.cents; }
};

int main(int argc, char** argv) try {
  using namespace shop;
  std::vector<order> orders;

  api::router admin;
  admin.use(api::secured(http::bearer_auth({.tokens = {{"ann", "sesame"}}}), {.name = "staff"}));
  admin.del("/orders", [&orders] { orders.clear(); });

  api::router app({.title = "Shop", .version = "1"});
  app.post("/orders", [&orders](api::body<new_order> in) {
    const auto id = static_cast<std::int64_t>(orders.size() + 1);
    return api::created(orders.emplace_back(order{id, in->sku, in->quantity, stage::open, {}}));
  });
  app.get("/orders",
          [&orders](api::query<page> wanted) {
            listing<order> found;
            for (const order& each : orders) {
              if (each.id > wanted->after.value_or(0) && std::ssize(found.items) < wanted->limit)
                found.items.push_back(each);
            }
            return found;
          },
          {.summary = "Lists orders", .tags = {"orders"}, .operation_id = "listOrders"});
  app.get("/orders/{id}", [&orders](api::path<std::size_t> id) {
    return *id - 1 < orders.size() ? std::optional(orders[*id - 1]) : std::nullopt;
  });
  app.patch("/orders/{key}", [](api::path<int>, api::form<page>) { return other::order{true}; }, {.deprecated = true});
  app.put("/categories/{name...}", [](api::path<>, api::header<"X-Trace", std::optional<int>>, api::body<category> in) {
    return std::move(*in);
  });
  app.put("/photo", [](api::form<upload> in) { return in->photo.content.size(); });
  app.get("/ping", [] { return http::text("pong"); }, {.summary = "A plain route", .errors = {429}});
  app.mount("/admin", admin);
  app.get("/openapi.json", app.openapi());
  app.get("/docs", api::explorer("/openapi.json", {.title = "Shop", .folder = argc > 1 ? argv[1] : ""}));
  app.get("/docs-from-afar", api::explorer("/openapi.json"));

  http::router site;
  site.use(http::security_headers());
  site.mount("/v1", app);
  return http::serve(site, {.listen = "127.0.0.1:0"});
} catch (const std::exception& failure) {
  std::fprintf(stderr, "typed_shop: %s\n", failure.what());
  return 1;
}
