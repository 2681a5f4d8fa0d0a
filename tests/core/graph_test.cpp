// Every test ends with its rings collected or broken, so LeakSanitizer checks the collector too.
#include <algorithm>

#include <xfuture/graph.hpp>

#include "tests/core/helpers.hpp"
#include "tests/core/small_stack.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

struct holder {
  std::vector<any_future> futures = {};
  xpromise<int> promise = {};
  xfuture<holder> typed = {};
  std::shared_ptr<holder> shared = {};
  std::shared_ptr<last_call> on_drop = {};
};

void trace_holder(const holder& value, tracer& edges);
void drop_holder(holder& value) noexcept { value = {}; }

constexpr value_policy<holder> certified(trace_holder, drop_holder);
constexpr value_policy<holder> of_shared(trace_holder, drop_holder);
constexpr value_policy<holder> only_traced(trace_holder);

void trace_holder(const holder& value, tracer& edges) {
  for (const any_future& future : value.futures) edges.edge(future);
  edges.edge(value.promise);
  edges.edge(value.typed);
  edges.edge(value.shared, of_shared);
}

struct owning_watch : traced_watch {
  owning_watch()
      : traced_watch([](watch& self) noexcept { ++static_cast<owning_watch&>(self).notified; },
                     [](watch& self) noexcept {
                       ++static_cast<owning_watch&>(self).released;
                       static_cast<owning_watch&>(self).owned = {};
                     },
                     [](const watch& self, tracer& edges) {
                       trace_holder(static_cast<const owning_watch&>(self).owned, edges);
                     }) {}

  holder owned;
  int notified = 0;
  int released = 0;
};

template <class F>
bool refuses(F call, std::string_view reason) {
  try {
    call();
  } catch (const exception& thrown) {
    UNSCOPED_INFO(thrown.what());
    return thrown.error().kind() == error_kind::state && thrown.error().message().find(reason) != std::string::npos;
  }
  return false;
}

struct rings {
  /// Makes a future whose value is `value` and holds that future too. Returns the value where it then lies.
  holder& make_ring(holder value = {}, const value_policy<holder>& policy = certified) {
    const auto [promise, future] = make_promise<holder>();
    value.futures.insert(value.futures.begin(), future);
    value.on_drop = on_destruction([this] { ++dropped; });
    graph.resolve(promise, std::move(value), policy);
    return const_cast<holder&>(future.get());
  }

  std::size_t garbage() const { return std::ranges::count_if(graph.inspect(), &graph_node::garbage); }
  std::size_t collect() { return graph.collect({&certified, &of_shared}); }
  bool refuses_to_inspect(std::string_view reason) const {
    return refuses([this] { graph.inspect(); }, reason);
  }
  bool refuses_to_collect(std::string_view reason) {
    return refuses([this] { collect(); }, reason);
  }

  graph_node node_of(const any_future& future) const {
    const std::vector<graph_node> nodes = graph.inspect();
    const auto found = std::ranges::find_if(nodes, [&](const graph_node& node) { return node.is(future); });
    REQUIRE(found != nodes.end());
    return *found;
  }

  ownership_graph graph;
  std::atomic<int> dropped = 0;
};

void break_by_hand(holder& ring) { const holder taken = std::move(ring); }

TEST_CASE_METHOD(rings, "a future whose value holds it is found and collected") {
  const graph_node found = node_of(make_ring().futures[0]);
  CHECK((found.state == future_state::resolved && found.references == 1 && !found.root && found.garbage));
  CHECK(found.edges == std::vector<std::size_t>{0});
  CHECK(dropped == 0);
  CHECK(collect() == 1);
  CHECK(dropped == 1);
  CHECK(graph.inspect().empty());
  CHECK(collect() == 0);
}

TEST_CASE_METHOD(rings, "what a root reaches is no garbage, and a future and its promises are one node") {
  const auto live = make_promise<int>();
  any_future kept = make_ring({.futures = {make_ring().futures[0], live.future}, .promise = live.promise}).futures[0];
  CHECK(graph.inspect().size() == 3);
  CHECK(node_of(live.future).references == 4);
  CHECK(node_of(kept).root);
  CHECK(collect() == 0);
  kept = {};
  CHECK(collect() == 2);
  graph.track(live.future);
  CHECK(node_of(live.future).references == 2);
  CHECK(live.promise.resolve(1));
}

TEST_CASE_METHOD(rings, "tracking keeps nothing alive, and forgets what has gone") {
  graph.track(resolved(on_destruction([&] { ++dropped; })));
  CHECK(dropped == 1);
  CHECK(graph.inspect().empty());
  CHECK(thrown_kind([&] { graph.track({}); }) == "argument");
  const allocation_counter allocations;
  for (int round = 0; round < 2000; ++round) graph.track(resolved());
  CHECK(allocations.kept() < 200);
}

TEST_CASE_METHOD(rings, "a combinator has an edge for each slot that it holds, and its pick or list adds none") {
  const auto twice = make_promise<int>();
  const auto once = make_promise<int>();
  const auto listed = all(twice.future, once.future, twice.future);
  const auto picked = any(twice.future, once.future, twice.future);
  graph.track(listed);
  CHECK(graph.inspect().size() == 4);
  CHECK(node_of(listed).edges.size() == 3);
  CHECK(node_of(picked).edges.size() == 3);
  CHECK(node_of(twice.future).references == 6);

  graph.track(picked);
  twice.promise.resolve(1);
  once.promise.resolve(2);
  CHECK(node_of(listed).edges.size() == 3);
  CHECK(node_of(picked).edges.size() == 1);
  CHECK(node_of(twice.future).references == 5);
  CHECK(garbage() == 0);
}

TEST_CASE_METHOD(rings, "a ring through a combinator that has ended is collected") {
  {
    const auto [promise, future] = make_promise<holder>();
    graph.resolve(promise, {.futures = {any(all(future, future))}}, certified);
  }
  CHECK(garbage() == 3);
  CHECK(collect() == 3);
}

TEST_CASE_METHOD(rings, "a ring through a pending combinator is collected once nobody can end it") {
  auto source = make_promise<int>();
  const token asked = source.promise.token();
  const xfuture<int> outside = resolved(1);
  make_ring({.futures = {xf::race(gather(source.future, outside), source.future)}, .promise = source.promise});
  source.future = {};
  CHECK(garbage() == 1);
  source.promise = {};
  CHECK(collect() == 4);
  CHECK(asked.requested());
  CHECK(outside.get() == 1);
}

TEST_CASE_METHOD(rings, "a traced watch needs its hooks, allocates nothing, and is released once") {
  static_assert(sizeof(traced_watch) <= 64);
  const auto source = make_promise<int>();
  const auto ignore = [](watch& /*self*/) noexcept {};
  traced_watch no_release(ignore, nullptr, [](const watch& /*self*/, tracer& /*edges*/) {});
  traced_watch no_trace(ignore, ignore, nullptr);
  CHECK(source.future.add_watch(no_release) == watch_status::error);
  CHECK(source.future.add_watch(no_trace) == watch_status::error);

  const allocation_counter allocations;
  owning_watch node;
  const bool quiet = source.future.add_watch(node) == watch_status::pending && allocations.made() == 0;
  CHECK((quiet && node.notified == 0 && node.released == 0));
  source.promise.resolve(1);
  CHECK((node.notified == 1 && node.released == 1));
}

TEST_CASE_METHOD(rings, "clear cuts without running user code, and finish releases once") {
  owning_watch node;
  {
    const auto [promise, future] = make_promise<int>();
    node.owned = {.futures = {future}, .promise = promise, .typed = future_cast<holder>(make_ring().futures[0])};
    REQUIRE(future.add_watch(node) == watch_status::pending);
    graph.track(future);
  }
  garbage_claim claim = graph.claim({&certified});
  CHECK(claim.size() == 2);
  CHECK(refuses([&] { claim.finish(); }, "not been cleared"));
  claim.clear();
  CHECK((dropped == 0 && node.released == 0));
  CHECK(node.owned.futures[0].state() == closed);
  CHECK(node.owned.promise.token().requested());
  CHECK_FALSE(node.owned.promise.resolve(1));
  CHECK_FALSE((xfuture(node.owned.typed).valid() || xpromise(node.owned.promise).valid()));
  CHECK(refuses([&] { node.owned.typed.get(); }, "collected"));
  CHECK(refuses([&] { claim.undo(); }, "cannot be undone"));
  claim.finish();
  claim.finish();
  CHECK((dropped == 1 && node.released == 1 && node.notified == 0));
}

TEST_CASE_METHOD(rings, "a failed publication does not consume the value") {
  const auto target = make_promise<holder>();
  holder value{.futures = {resolved()}};
  const auto check = [&](bool met_failure) {
    CHECK(value.futures.size() == (met_failure ? 1 : 0));
    CHECK(target.future.done() != met_failure);
  };
  CHECK(fail_each_allocation([&] { graph.resolve(target.promise, std::move(value), certified); }, check) > 0);

  holder late{.futures = {resolved()}};
  const auto lost = make_promise<holder>();
  lost.promise.resolve({});
  const auto publish = [&](const xpromise<holder>& promise, const value_policy<holder>& policy) {
    return graph.resolve(promise, std::move(late), policy);
  };
  CHECK_FALSE((publish(lost.promise, certified) || publish({}, certified)));
  CHECK(thrown_kind([&] { publish(lost.promise, value_policy<holder>(nullptr)); }) == "argument");
  CHECK(late.futures.size() == 1);
  CHECK(graph.inspect().size() == 2);
  graph.track(lost.future);
  CHECK(refuses_to_inspect("a value with no trace"));
}

TEST_CASE_METHOD(rings, "anything untraced refuses the whole inspection") {
  const auto live = make_promise<int>();
  holder& ring = make_ring({.futures = {live.future}});
  std::string reason = "a watch with no trace";
  std::optional<listener> untraced;
  SECTION("a watch") {
    untraced.emplace(live.future, [] {});
  }
  SECTION("a continuation") {
    static_cast<void>(live.future.then([](int) {}));
  }
  SECTION("a value") {
    ring.futures.push_back(resolved(std::string()));
    reason = "a value with no trace";
  }
  SECTION("a callable") {
    static_cast<void>(gather(live.future, [] {}));
    reason = "owns a callable";
  }
  SECTION("a foreign exception among the causes") {
    const error foreign = error::from_exception(std::make_exception_ptr(std::runtime_error("opaque")));
    const auto failure = failed<int>(error(error_kind::io, "read", "", foreign));
    ring.futures.push_back(failure);
    reason = "foreign exception";
    static_cast<void>(failure.result());
  }
  CHECK(refuses_to_inspect(reason));
  CHECK(refuses_to_collect(reason));
  CHECK(dropped == 0);
  live.promise.resolve(1);
  ring.futures.resize(1);
  CHECK(collect() == 1);
}

TEST_CASE_METHOD(rings, "a trace that cannot be true refuses the inspection") {
  static constexpr value_policy<holder> repeats([](const holder& value, tracer& edges) {
    trace_holder(value, edges);
    trace_holder(value, edges);
  });
  holder& ring = make_ring({}, repeats);
  CHECK(refuses_to_inspect("reported twice"));
  break_by_hand(ring);

  static constexpr value_policy<holder> invents([](const holder& value, tracer& edges) {
    trace_holder(value, edges);
    edges.edge(any_future(value.futures[0]));
  });
  holder& other = make_ring({}, invents);
  CHECK(refuses_to_inspect("more references"));
  break_by_hand(other);
}

TEST_CASE_METHOD(rings, "only values that an allowed policy certifies are collected, each on its own") {
  holder& traced = make_ring({}, only_traced);
  holder& owner = make_ring({.futures = {traced.futures[0]}});
  CHECK(garbage() == 2);
  CHECK(refuses([&] { graph.collect({&certified, &only_traced}); }, "not certified"));
  owner.futures.pop_back();
  break_by_hand(traced);
  CHECK(refuses([&] { graph.collect({}); }, "not an allowed one"));
  CHECK(collect() == 1);
}

TEST_CASE_METHOD(rings, "a shared object is a node, admitted on its own") {
  auto shared = std::make_shared<holder>();
  shared->shared = shared;
  shared->futures = {make_ring({.shared = shared}).futures[0], make_ring({.shared = shared}).futures[0]};
  CHECK(graph.inspect().size() == 3);
  CHECK(garbage() == 0);
  const std::weak_ptr<holder> watched = std::exchange(shared, {});
  CHECK(refuses([&] { graph.collect({&certified}); }, "not an allowed one"));
  CHECK(collect() == 3);
  CHECK(watched.expired());
}

TEST_CASE_METHOD(rings, "a failed future is collected with its causes, and an unread failure is still logged") {
  const captured_log log;
  make_ring({.futures = {failed<int>(error(error_kind::io, "read", "", broken()))}});
  CHECK(collect() == 2);
  CHECK(log.lines.size() == 1);
}

TEST_CASE_METHOD(rings, "a value that was moved out is not traced or dropped") {
  static constexpr value_policy<std::unique_ptr<holder>> boxed(
      [](const std::unique_ptr<holder>& value, tracer& edges) { trace_holder(*value, edges); },
      [](std::unique_ptr<holder>& value) noexcept { drop_holder(*value); });
  auto source = make_promise<std::unique_ptr<holder>>();
  graph.resolve(source.promise, std::make_unique<holder>(), boxed);
  make_ring({.futures = {source.future}});
  CHECK(std::move(source.future).get() != nullptr);
  source = {};
  CHECK(collect() == 2);
}

TEST_CASE_METHOD(rings, "garbage with a cancel callback is refused") {
  const holder& ring = make_ring({.promise = make_promise<int>().promise});
  {
    const token_callback callback(ring.promise.token(), [] { FAIL("it ran"); });
    CHECK(garbage() == 2);
    CHECK(refuses_to_collect("has a callback"));
  }
  CHECK(collect() == 2);
}

TEST_CASE_METHOD(rings, "a token's parent and children are each admitted on their own") {
  const token_source above;
  const holder& ring = make_ring({.promise = make_promise<int>(above.token()).promise});
  auto child = make_promise<int>(ring.promise.token());
  const token below = child.promise.token();
  child.promise.resolve(1);
  CHECK(refuses_to_collect("a child that is not garbage"));
  make_ring({.futures = {child.future}});
  child = {};
  CHECK(collect() == 4);
  CHECK(below.requested());
  CHECK_FALSE(above.token().requested());
}

TEST_CASE_METHOD(rings, "garbage that someone waits for is refused") {
  const loop own;
  auto source = make_promise<int>();
  const holder& ring = make_ring({.futures = {source.future}, .promise = source.promise});
  source = {};
  const token_source stop;
  bool refused = false;
  own.execute([&] {
    refused = garbage() == 2 && refuses_to_collect("waits for");
    stop.cancel();
  });
  ring.futures[1].wait(clock::never, stop.token());
  CHECK(refused);
  CHECK(collect() == 2);
}

TEST_CASE_METHOD(rings, "nothing is collected while a future is ending") {
  make_ring();
  const auto source = make_promise<int>();
  graph.track(source.future);
  int refusals = 0;
  const auto try_it = [&] { refusals += refuses_to_collect("in the middle of ending") ? 1 : 0; };
  SECTION("in a listener") {
    const listener ended(source.future, try_it);
    source.promise.resolve(1);
  }
  SECTION("in a token's callback") {
    const token_callback asked(source.promise.token(), try_it);
    source.promise.cancel();
  }
  CHECK(refusals == 1);
  CHECK(collect() == 1);
}

TEST_CASE_METHOD(rings, "a claim only marks, and can be undone") {
  const holder& ring = make_ring();
  garbage_claim claim = graph.claim({&certified});
  CHECK(node_of(ring.futures[0]).claimed);
  CHECK(refuses_to_collect("still open"));
  claim.undo();
  CHECK(claim.size() == 0);
  CHECK(refuses([&] { claim.clear(); }, "undone"));
  CHECK(graph.claim({&certified}).size() == 1);
  CHECK_FALSE(node_of(ring.futures[0]).claimed);
  CHECK(future_cast<holder>(ring.futures[0]).get().futures.size() == 1);
  CHECK(collect() == 1);
}

TEST_CASE_METHOD(rings, "the last check refuses a claim that no longer holds") {
  const holder& ring = make_ring({.promise = make_promise<int>().promise});
  garbage_claim claim = graph.claim({&certified});
  {
    const any_future in_use_again = ring.futures[0];
    CHECK(refuses([&] { claim.clear(); }, "in use again"));
  }
  {
    const token_callback added_since(ring.promise.token(), [] {});
    CHECK(refuses([&] { claim.clear(); }, "has a callback"));
  }
  claim.clear();
  claim.finish();
  CHECK(dropped == 1);
}

TEST_CASE_METHOD(rings, "each failed allocation of a collection leaves the garbage as it was") {
  make_ring({.futures = {make_ring().futures[0]}});
  const auto check = [&](bool met_failure) {
    CHECK(dropped == (met_failure ? 0 : 2));
    CHECK(garbage() == (met_failure ? 2 : 0));
  };
  CHECK(fail_each_allocation([&] { collect(); }, check) > 0);
}

TEST_CASE_METHOD(rings, "a long ring is inspected and collected on a small stack") {
  constexpr std::size_t length = 5'000;
  std::size_t collected = 0;
  on_small_stack([&] {
    {
      const auto [promise, future] = make_promise<holder>();
      any_future last = future;
      for (std::size_t link = 1; link < length; ++link) last = all(std::move(last));
      graph.resolve(promise, {.futures = {last}}, certified);
    }
    collected = collect();
  });
  CHECK(collected == length);
}

TEST_CASE_METHOD(rings, "rings are collected while a runtime goes on making them") {
  runtime workers(2);
  constexpr int each = 300;
  const auto produce = [this]() -> xfuture<void> {
    for (int made = 0; made < each; ++made) {
      const any_future in_use = make_ring().futures[0];
      co_await sleep(0ms);
      future_cast<holder>(in_use).get();
    }
  };
  const auto both = gather(workers.spawn(produce), workers.spawn(produce));
  std::size_t collected = 0;
  while (both.wait_for(100us) != wait_status::ok) collected += graph.collect({&certified}, workers);
  both.get();
  CHECK(collected + graph.collect({&certified}, workers) == 2 * each);
  CHECK(dropped == 2 * each);
}

TEST_CASE("a standstill holds every loop, and is refused from inside or after a stop") {
  runtime workers(2);
  xfuture<pick> queued;
  {
    const standstill still(workers);
    const auto work = [] { return resolved(); };
    queued = any(workers.at(0).spawn(work), workers.at(1).spawn(work));
    CHECK(queued.wait_for(5ms) == wait_status::timeout);
  }
  queued.get();
  const auto stand_still = [&] { const standstill still(workers); };
  CHECK(error_kind_of(workers.spawn(stand_still)) == "state");
  workers.stop();
  CHECK(thrown_kind(stand_still) == "closed");
}

}  // namespace
}  // namespace xf::test
