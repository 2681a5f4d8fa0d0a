// Prints what a program's tasks wait for, and then finds and collects a ring of futures.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>

#include <xfuture/core.hpp>
#include <xfuture/graph.hpp>

using xf::xfuture;
using namespace std::chrono_literals;

namespace {

xfuture<void> poll_sensor() { co_await xf::sleep(1h); }

xfuture<void> monitor(xfuture<void> alarm) { co_await xf::gather(poll_sensor(), xf::timeout(alarm, 1h)); }

void show_tasks() {
  const xf::runtime runtime(1);
  const auto alarm = xf::make_promise<void>();
  const auto task = runtime.spawn([future = alarm.future] { return monitor(future); }, {.name = "monitor"});
  std::cout << xf::dump_tasks(runtime).get();
  alarm.promise.resolve();
}

struct session {
  std::string user;
  xf::any_future login;  // the future whose value this session is
};

constexpr xf::value_policy<session> session_policy([](const session& value,
                                                      xf::tracer& edges) { edges.edge(value.login); },
                                                   [](session& value) noexcept { value.login = {}; });

bool collect_a_ring() {
  xf::ownership_graph graph;
  {
    const auto [promise, future] = xf::make_promise<session>();
    graph.resolve(promise, {"ada", future}, session_policy);
  }  // no handle is left outside, yet the session lives
  const auto found = std::ranges::count_if(graph.inspect(), &xf::graph_node::garbage);
  const auto collected = graph.collect({&session_policy});
  std::cout << "found " << found << ", collected " << collected << '\n';
  return found == 1 && collected == 1;
}

}  // namespace

int main() {
  show_tasks();
  return collect_a_ring() ? 0 : 1;
}
