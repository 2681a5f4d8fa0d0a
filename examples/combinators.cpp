// Waits for futures from a thread, a coroutine and a job, combines them, and adapts a callback-style library.
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <xfuture/core.hpp>

using xf::xfuture;
using namespace std::chrono_literals;

namespace {

int wrong_results = 0;

template <class T>
void show(const char* name, const T& actual, const T& expected) {
  std::cout << name << ": " << actual << (actual == expected ? "\n" : " (wrong)\n");
  if (actual != expected) ++wrong_results;
}

void wait_on_a_thread() {
  int answer = 0;
  auto [promise, future] = xf::make_promise<int>();
  std::jthread producer([promise] { promise.resolve(42); });
  if (future.wait_for(1s) == xf::wait_status::ok && future.state() == xf::future_state::resolved) answer = future.get();
  show("from a thread", answer, 42);
}

xfuture<int> slow(int n) {
  co_await xf::sleep(10ms);
  co_return n;
}

void combine() {
  int sum = xf::run([]() -> xfuture<int> {
    auto [a, b] = co_await xf::gather(slow(1), slow(2));
    xf::pick winner = co_await xf::race(slow(3), xf::sleep(1h));
    show("winner", winner.index, std::size_t{0});
    xf::result<void> late = co_await xf::settle(xf::timeout(xf::sleep(1h), 1ms));
    if (!late && late.error().is(xf::error_kind::timeout)) co_return a + b;
    co_return 0;
  });
  show("sum", sum, 3);

  int seven = xf::run([] { return slow(3).get() + slow(4).get(); });  // a job: the same waits, no co_await
  show("seven", seven, 7);

  xfuture<int> doubled = xf::resolved(21).then([](int n) { return 2 * n; });
  show("doubled", doubled.get(), 42);
}

struct branch {
  int leaf = 0;
  std::vector<branch> children = {};
};

void walk(const branch& tree, const std::function<void(int)>& visit) {
  if (tree.children.empty()) visit(tree.leaf);
  for (const branch& child : tree.children) walk(child, visit);
}

void generate() {
  const branch tree{.children = {{1}, {.children = {{2}, {3}}}}};
  std::string seen;
  xf::generator<int> leaves([&](auto& yield) { walk(tree, [&](int leaf) { yield(leaf); }); });  // yields from any depth
  for (int leaf : leaves) seen += std::to_string(leaf);
  show("leaves", seen, std::string("123"));
}

// Stands for a library that answers through a callback, with null if the lookup was aborted.
struct legacy_request {
  std::string key;
  std::function<void(const char*)> callback;
};
std::map<int, legacy_request> legacy_requests;

int legacy_lookup(const std::string& key, std::function<void(const char*)> callback) {
  static int last_id = 0;
  legacy_requests[++last_id] = {key, std::move(callback)};
  return last_id;
}

void legacy_abort(int id) {
  if (auto request = legacy_requests.extract(id)) request.mapped().callback(nullptr);
}

void legacy_answer_one() {
  const auto request = legacy_requests.extract(legacy_requests.begin());
  request.mapped().callback(("value of " + request.mapped().key).c_str());
}

xfuture<std::string> lookup(std::string key) {
  return xf::from_callback<std::string>([&](auto done) {
    int id = legacy_lookup(key, [done](const char* value) { value ? done.resolve(value) : done.cancel(); });
    return [id] { legacy_abort(id); };  // the cancel hook
  });
}

void adapt() {
  xfuture<std::string> near = lookup("near");  // named, since C++ evaluates arguments in any order
  xfuture<std::string> fastest = xf::first(std::move(near), lookup("far"));
  legacy_answer_one();
  show("lookup", fastest.get(), std::string("value of near"));
  show("lookups left", legacy_requests.size(), std::size_t{0});
}

}  // namespace

int main() {
  wait_on_a_thread();
  combine();
  generate();
  adapt();
  return wrong_results;
}
