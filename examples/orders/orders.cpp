// A service in which each tenant keeps a stock and takes orders. README.md says how to run it.
#include <xfuture/api.hpp>
#include <xfuture/conf.hpp>
#include <xfuture/http/password.hpp>
#include <xfuture/postgres.hpp>
#include <xfuture/websocket.hpp>

#include "prices.hpp"

namespace api = xf::api;
namespace http = xf::http;
namespace postgres = xf::postgres;
namespace ws = xf::websocket;
using xf::xfuture;

namespace {

struct settings {
  std::string database;
  std::string quotes_url;
  xf::conf::secret session_key;
  api::defaulted<api::between<int, 10, 60'000>> ship_every_ms = 2000;
  api::defaulted<api::between<int, 1, 10'000>> logins_per_minute = 20;
  api::defaulted<bool> secure_cookie = true;
};

struct credentials {
  api::text<1, 40> tenant;
  api::text<8, 100> password;
};
struct account {
  std::string tenant;
};
struct stock {
  api::text<1, 40> sku;
  api::between<int, 0, 1'000'000> units;
};
enum class order_state : std::uint8_t { taken, shipped };
struct order {
  std::int64_t id;
  std::string sku;
  int quantity;
  std::int64_t cents;
  order_state state;
};
struct page {
  api::defaulted<api::between<int, 1, 100>> limit = 20;
  api::defaulted<std::int64_t> after = 0;
};

api::router account_routes(const postgres::pool& db, const settings& mine) {
  api::router app;
  app.use(http::rate_limit({.requests = std::size_t(*mine.logins_per_minute), .period = std::chrono::minutes(1)}));
  app.use(api::sessions<account>({.keys = {mine.session_key.value}, .secure = mine.secure_cookie}));
  app.post("/signup", [db](api::body<credentials> in, api::session<account> visitor) -> xfuture<void> {
    const std::string hash = co_await http::hash_password(in->password);
    const auto added =
        co_await db.execute("INSERT INTO tenants VALUES ($1, $2) ON CONFLICT DO NOTHING", in->tenant, hash);
    if (added == 0) throw http::error(409, "that name is taken");
    visitor.set({in->tenant});
  });
  app.post("/login", [db](api::body<credentials> in, api::session<account> visitor) -> xfuture<void> {
    const auto hash = co_await db.find<std::string>("SELECT password_hash FROM tenants WHERE name = $1", in->tenant);
    if (!co_await http::verify_password(in->password, hash)) throw http::error(401, "wrong name or password");
    visitor.set({in->tenant});
  });
  app.post("/logout", [](api::session<account> visitor) { visitor.clear(); });
  return app;
}

// The call comes before the transaction, so that no lock is held while another service thinks.
xfuture<quote> ask_price(http::client client, std::string url, basket wanted) {
  try {
    co_return co_await api::post<quote>(client, url, wanted, {.timeout = std::chrono::seconds(5)});
  } catch (const api::status_error& refusal) {
    if (refusal.status() == 404) throw http::error(422, "that article has no price");
    throw;
  }
}

xfuture<order> take_order(postgres::session tx, std::string tenant, basket wanted, quote price) {
  const auto found =
      co_await tx.execute("UPDATE stock SET units = units - $3 WHERE tenant = $1 AND sku = $2 AND units >= $3", tenant,
                          wanted.sku, wanted.quantity);
  if (found == 0) throw http::error(409, "there are not so many in stock");
  co_return co_await tx.one<order>(
      "INSERT INTO orders (tenant, sku, quantity, cents) VALUES ($1, $2, $3, $4) RETURNING *", tenant, wanted.sku,
      wanted.quantity, price.cents);
}

// The database tells every instance of each change. When some may have been missed, clients are told to read again.
xfuture<void> publish_changes(postgres::pool db, ws::hub live) {
  const auto changes = co_await db.listen("orders");
  for (std::optional heard = postgres::notification{.missed = true}; heard; heard = co_await changes.next()) {
    if (heard->missed) {
      const auto tenants = co_await db.all<std::string>("SELECT name FROM tenants");
      for (const std::string& tenant : tenants) live.publish(tenant, ws::message::text(R"({"missed":true})"));
    } else {
      const auto changed = api::from_json<order>(heard->payload);
      live.publish(api::from_json<account>(heard->payload).tenant, ws::message::text(api::to_json(changed)));
    }
  }
}

void add_orders(xf::conf::service& service) {
  const auto mine = service.settings<settings>();
  const auto db =
      service.keep(mine.database, [&] { return postgres::pool(mine.database, {.metrics = service.metrics}); });
  const auto live = service.keep("live", [] { return ws::hub(); });
  const auto taken = service.metrics.counter("orders_total", "Orders taken", {"tenant"});
  const http::client client = http::client().with(api::trace_calls());

  api::router shop;
  shop.use(api::sessions<account>({.keys = {mine.session_key.value}, .required = true, .secure = mine.secure_cookie}));
  shop.put("/stock", [db](api::local<account> who, api::body<stock> in) {
    return db.one<stock>(
        "INSERT INTO stock VALUES ($1, $2, $3) ON CONFLICT (tenant, sku) DO UPDATE SET units = $3 RETURNING *",
        who->tenant, in->sku, in->units);
  });
  shop.get("/stock/{sku}", [db](api::local<account> who, api::path<std::string> sku) {
    return db.find<stock>("SELECT * FROM stock WHERE tenant = $1 AND sku = $2", who->tenant, *sku);
  });
  shop.post("/orders", [=](api::local<account> who, api::body<basket> in) -> xfuture<api::created<order>> {
    const quote price = co_await ask_price(client, mine.quotes_url, *in);
    const order made =
        co_await db.transaction([&](postgres::session tx) { return take_order(tx, who->tenant, *in, price); });
    taken.with(who->tenant).add();
    xf::log_info("order taken", {{"tenant", who->tenant}, {"id", made.id}});
    co_return api::created<order>(made, "/v1/shop/orders/" + std::to_string(made.id));
  });
  shop.get("/orders", [db](api::local<account> who, api::query<page> wanted) {
    return db.all<order>("SELECT * FROM orders WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3", who->tenant,
                         wanted->after, wanted->limit);
  });
  shop.get("/orders/{id}", [db](api::local<account> who, api::path<std::int64_t> id) {
    return db.find<order>("SELECT * FROM orders WHERE tenant = $1 AND id = $2", who->tenant, *id);
  });
  shop.get("/events",
           [live](api::local<account> who, const http::request& asked) { return live.events(who->tenant, asked); });

  api::router app({.title = "Orders", .version = "1"});
  app.mount("/account", account_routes(db, mine)).mount("/shop", shop);
  app.get("/openapi.json", app.openapi()).get("/docs", api::explorer("/openapi.json"));
  app.on_error([](const xf::error& why) -> std::optional<http::response> {
    if (postgres::sqlstate(why) == "22021") throw http::error(422, "a text has a character that cannot be stored");
    return std::nullopt;
  });
  service.app.mount("/v1", app);

  service.health.add_check("database", [db] { return db.ping(); });
  service.background([db, live] { return publish_changes(db, live); }, "live updates");
  const auto ship = [db] { return db.execute("UPDATE orders SET state = 'shipped' WHERE state = 'taken'"); };
  service.every(std::chrono::milliseconds(*mine.ship_every_ms), ship, "shipping");
}

}  // namespace

int main(int argc, char** argv) { return xf::conf::serve(argc > 1 ? argv[1] : "orders.json", add_orders); }
