// Reads an order and sends it back, in three ways. It listens on a free port of 127.0.0.1.
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include <xfuture/api.hpp>
#include <xfuture/http/json.hpp>

namespace {

namespace api = xf::api;
namespace http = xf::http;

struct line {
  std::string sku;
  std::string name;
  int quantity = 0;
  double price = 0;
  bool gift = false;
  std::vector<std::string> tags;
};
struct address {
  std::string name;
  std::string street;
  std::string city;
};
struct order {
  std::int64_t id = 0;
  address customer;
  std::vector<line> lines;
  std::string note;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(line, sku, name, quantity, price, gift, tags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(address, name, street, city)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(order, id, customer, lines, note)

template <class T>
xf::xfuture<http::response> echo(http::request asked) {
  co_return http::json(co_await http::read_json<T>(asked));
}

}  // namespace

int main() try {
  api::router app;
  app.post("/typed", [](api::body<order> in) { return std::move(*in); });
  app.post("/struct", &echo<order>);
  app.post("/tree", &echo<nlohmann::json>);
  return http::serve(app, {.listen = "127.0.0.1:0"});
} catch (const std::exception& failure) {
  std::fprintf(stderr, "typed_server: %s\n", failure.what());
  return 1;
}
