// The second service, which says what a basket costs.
#include "prices.hpp"

#include <map>

#include <xfuture/api.hpp>
#include <xfuture/conf.hpp>

struct price_list {
  std::map<std::string, xf::api::between<std::int64_t, 0, 1'000'000'000>> cents;
};

int main(int argc, char** argv) {
  return xf::conf::serve(argc > 1 ? argv[1] : "prices.json", [](xf::conf::service& service) {
    xf::api::router app({.title = "Prices"});
    app.post("/quotes", [list = service.settings<price_list>()](xf::api::body<basket> in) -> std::optional<quote> {
      const auto found = list.cents.find(in->sku);
      if (found == list.cents.end()) return std::nullopt;
      return quote{found->second * in->quantity};
    });
    service.app.mount("/v1", app);
  });
}
