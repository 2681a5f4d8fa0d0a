// Answers with rows of the table that database.py makes, as a user would write it.
#include <xfuture/api.hpp>
#include <xfuture/postgres.hpp>

namespace {

struct article {
  std::int64_t id;
  std::string sku;
  int quantity;
  std::string note;
};

}  // namespace

int main() {
  const xf::postgres::pool db("", {.max_connections = 16});
  xf::api::router app;
  app.get("/one/{id}", [db](xf::api::path<std::int64_t> id) {
    return db.find<article>("SELECT id, sku, quantity, note FROM articles WHERE id = $1", *id);
  });
  app.get("/page/{after}", [db](xf::api::path<std::int64_t> after) {
    return db.all<article>("SELECT id, sku, quantity, note FROM articles WHERE id > $1 ORDER BY id LIMIT 20", *after);
  });
  return xf::http::serve(app, {.listen = "127.0.0.1:0"});
}
