// A function starts to wait, and neither its signature nor its callers change.
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <xfuture/core.hpp>

using xf::xfuture;
using namespace std::chrono_literals;

namespace {

using price_list = std::function<int(const std::string& item)>;
using basket = std::vector<std::string>;

// The callers know nothing of futures.
int total(const basket& items, const price_list& price_of) {
  int sum = 0;
  for (const std::string& item : items) sum += price_of(item);
  return sum;
}

std::string bill(const basket& items, const price_list& price_of) {
  return std::to_string(total(items, price_of)) + " cents";
}

const std::map<std::string, int> prices = {{"bread", 250}, {"milk", 120}, {"tea", 400}};

// The first version has every price at hand.
int cached_price(const std::string& item) { return prices.at(item); }

xfuture<int> load_price(std::string item) {
  co_await xf::sleep(10ms);  // stands for a database
  co_return prices.at(item);
}

// The second has to fetch them. get() suspends the job that called it, three frames down, and no other.
int loaded_price(const std::string& item) { return load_price(item).get(); }

void serve(const std::string& customer, const basket& items, const price_list& price_of) {
  std::cout << "  " << customer << " asks\n";
  const std::string amount = bill(items, price_of);
  std::cout << "  " << customer << " pays " << amount << '\n';
}

void serve_two_customers(const price_list& price_of) {
  xf::run([&] {
    auto ann = xf::spawn([&] { serve("Ann", {"bread", "milk"}, price_of); });
    auto bob = xf::spawn([&] { serve("Bob", {"tea"}, price_of); });
    xf::gather(ann, bob).get();
  });
}

}  // namespace

int main() {
  std::cout << "from the cache:\n";
  serve_two_customers(cached_price);
  std::cout << "from the loader:\n";
  serve_two_customers(loaded_price);
}
