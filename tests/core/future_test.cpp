#include <tuple>

#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

struct only_claims_to_copy {
  std::vector<std::unique_ptr<int>> owned;
};

struct copy_counter {
  explicit copy_counter(int& counter) : copies(&counter) {}
  copy_counter(const copy_counter& other) : copies(other.copies) { ++*copies; }
  copy_counter(copy_counter&&) noexcept = default;
  int* copies;
};

struct throws_on_copy {
  throws_on_copy() = default;
  throws_on_copy(const throws_on_copy& /*other*/) { throw exception(broken()); }
  throws_on_copy(throws_on_copy&&) noexcept = default;
};

}  // namespace
}  // namespace xf::test

template <>
struct xf::is_copyable<xf::test::only_claims_to_copy> : std::false_type {};

namespace xf::test {
namespace {

bool end_as(future_state ending, const xpromise<int>& promise) {
  if (ending == future_state::resolved) return promise.resolve(1);
  if (ending == future_state::failed) return promise.fail(broken());
  return ending == cancelled ? promise.cancel() : promise.close();
}

TEST_CASE("the first ending wins, and shows in every way of reading") {
  const auto [ending, kind] = GENERATE(table<future_state, std::string>(
      {{future_state::resolved, "none"}, {future_state::failed, "io"}, {cancelled, "cancelled"}, {closed, "closed"}}));
  const auto ends = make_promise<int>();
  CHECK(ends.future.state() == pending);
  CHECK(end_as(ending, ends.promise));
  for (const auto later : {future_state::resolved, future_state::failed, cancelled, closed}) {
    CHECK_FALSE(end_as(later, ends.promise));
  }
  CHECK(ends.future.state() == ending);
  CHECK(ends.future.wait() == wait_status::ok);
  CHECK(error_kind_of(ends.future) == kind);
  CHECK(ends.promise.token().requested() == (ending == cancelled || ending == closed));

  const result<int> outcome = ends.future.result();
  CHECK(outcome.state() == ending);
  CHECK(static_cast<bool>(outcome) == (kind == "none"));
  CHECK(thrown_kind([&] { outcome.value(); }) == kind);
  CHECK(thrown_kind([&] { outcome.error().raise(); }) == (outcome ? "state" : kind));
}

TEST_CASE("of producers on several threads exactly one wins") {
  promise_and_future<int> ends;
  std::array<bool, 3> won{};
  race([&] { ends = make_promise<int>(); },
       [&] {
         const result<int> outcome = ends.future.result();
         return won == std::array{outcome && *outcome == 1, outcome.state() == future_state::failed,
                                  outcome.state() == cancelled};
       },
       [&] { won[0] = ends.promise.resolve(1); }, [&] { won[1] = ends.promise.fail(broken()); },
       [&] { won[2] = ends.promise.cancel(); });
}

TEST_CASE("whoever sees a future end may destroy the promise that is still writing it") {
  std::optional<promise_and_future<int>> ends;
  race([&] { ends = make_promise<int>(); }, [&] { return !ends; }, [&] { ends->promise.resolve(1); },
       [&] {
         while (!ends->future.done()) std::this_thread::yield();
         ends.reset();
       });
}

TEST_CASE("an lvalue read borrows the value, and an rvalue read copies it only while another future shares it") {
  int copies = 0;
  auto ends = make_promise<copy_counter>();
  const canceller not_a_future = ends.future.canceller();
  ends.promise.resolve(copy_counter(copies));
  CHECK(&ends.future.get() == &ends.future.get());
  CHECK(copies == 0);
  xfuture<copy_counter>(ends.future).get();
  CHECK(copies == 1);
  std::move(ends.future).get();
  CHECK(copies == 1);
}

TEST_CASE("a move-only value is moved out once") {
  const auto future = resolved(std::make_unique<int>(3));
  CHECK(*future.get() == 3);
  CHECK(*xfuture(future).get() == 3);
  CHECK(future.state() == future_state::resolved);
  CHECK(error_kind_of(future) == "state");
  CHECK(xfuture(future).result().error().kind() == error_kind::state);

  xfuture<std::unique_ptr<int>> shared;
  std::atomic<int> takers = 0;
  const auto take = [&] { takers += xfuture(shared).result() ? 1 : 0; };
  race([&] { shared = resolved(std::make_unique<int>()); }, [&] { return takers.exchange(0) == 1; }, take, take);
}

TEST_CASE("copyability looks through containers, and can be specialised") {
  using owners = std::vector<std::unique_ptr<int>>;
  STATIC_REQUIRE(is_copyable<std::tuple<int, std::optional<strings>>>::value);
  STATIC_REQUIRE_FALSE(is_copyable<std::tuple<int, std::optional<owners>>>::value);
  const auto future = resolved(only_claims_to_copy{owners(2)});
  CHECK(xfuture(future).get().owned.size() == 2);
  CHECK(error_kind_of(future) == "state");
}

TEST_CASE("a value that cannot be stored leaves the future pending, and one that loses is kept by its owner") {
  const auto ends = make_promise<throws_on_copy>();
  const throws_on_copy value;
  CHECK(thrown_kind([&] { ends.promise.resolve(value); }) == "io");
  CHECK(ends.promise.resolve(throws_on_copy()));

  const auto late = make_promise<std::unique_ptr<int>>();
  late.promise.close();
  auto owned = std::make_unique<int>();
  CHECK_FALSE(late.promise.resolve(std::move(owned)));
  CHECK(owned != nullptr);
}

TEST_CASE("the last promise to go closes a pending future, and changes nothing of one that has ended") {
  auto ends = make_promise<void>();
  const token stop = ends.promise.token();
  const bool ended = GENERATE(true, false);
  if (ended) ends.promise.resolve();
  xpromise<void> copy = ends.promise;
  ends.promise = {};
  CHECK(ends.future.done() == ended);
  copy = {};
  CHECK(ends.future.state() == (ended ? future_state::resolved : closed));
  CHECK(stop.requested() == !ended);
}

TEST_CASE("dropping a future cancels nothing, and the last owner frees the value") {
  bool freed = false;
  auto value = on_destruction([&] { freed = true; });
  auto ends = make_promise<decltype(value)>();
  const token keeps_no_value = ends.promise.token();
  ends.future = {};
  CHECK_FALSE(keeps_no_value.requested());
  CHECK(ends.promise.resolve(std::move(value)));
  ends.promise = {};
  CHECK(freed);
}

TEST_CASE("a failure is logged once if nobody read it") {
  captured_log log;
  error_kind_of(failed<int>(broken("read")));
  static_cast<void>(failed<int>(broken("read as a value")).result());
  make_promise<int>().promise.cancel();
  {
    const auto future = failed<int>(broken("only looked at"));
    CHECK(xfuture(future).wait() == wait_status::ok);
    CHECK(log.lines.empty());
  }
  CHECK(log.lines == strings{"a future failed and nobody read it: only looked at"});
}

TEST_CASE("empty handles do nothing, and say so when they are read") {
  const xfuture<int> future;
  const xpromise<int> promise;
  CHECK(future.state() == closed);
  CHECK_FALSE(future.cancel());
  CHECK_FALSE(future.canceller().cancel());
  CHECK(error_kind_of(future) == "state");
  CHECK(thrown_kind([&] { future.wait(); }) == "state");
  CHECK_FALSE(promise.resolve(1));
  CHECK_FALSE(promise.cancel());
  CHECK_FALSE(promise.token().requested());
}

TEST_CASE("listeners run in order, and a completion inside one waits for the outermost") {
  const auto outer = make_promise<void>();
  const auto inner = make_promise<void>();
  std::string order;
  const listener nested(inner.future, [&] { order += "d"; });
  const listener first(outer.future, [&] {
    inner.promise.resolve();
    order += inner.future.done() ? "a" : "?";
  });
  const listener second(outer.future, [&] { order += "b"; });
  const listener third(outer.future, [&] { order += "c"; });
  const allocation_counter allocations;
  outer.promise.resolve();
  CHECK(allocations.made() == 0);
  CHECK(order == "abcd");
}

TEST_CASE("a listener may read what has ended and drop every handle, but may not block") {
  std::optional ends = make_promise<int>();
  const auto other = make_promise<int>();
  std::string refusal;
  int value = 0;
  const listener watcher(ends->future, [&] {
    value = ends->future.get();
    refusal = error_kind_of(other.future);
    ends.reset();
  });
  ends->promise.resolve(9);
  CHECK(value == 9);
  CHECK(refusal == "state");
}

TEST_CASE("a chain of a million listeners completes in constant stack", "[.long]") {
  struct link : watch {
    link() : watch([](watch& self) noexcept { static_cast<link&>(self).next.resolve(); }) {}
    xpromise<void> next;
  };
  std::vector<link> links(1'000'000);
  const auto root = make_promise<void>();
  xfuture<void> last = root.future;
  for (link& each : links) {
    auto [promise, future] = make_promise<void>();
    each.next = std::move(promise);
    static_cast<void>(last.add_watch(each));
    last = std::move(future);
  }
  root.promise.resolve();
  CHECK(last.state() == future_state::resolved);
}

// Enough to overflow the stack many times over, if each link took a few frames.
constexpr int chain_length = 150'000;

TEST_CASE("a long chain of followers is cancelled and ends in constant stack", "[.long]") {
  const auto root = make_promise<int>();
  xfuture<int> last = root.future;
  for (int link = 0; link < chain_length; ++link) last = detail::call_and_keep([&] { return std::move(last); });
  last.cancel();
  CHECK(root.promise.token().requested());
  CHECK_FALSE(last.done());
  root.promise.resolve(5);
  CHECK(last.get() == 5);
}

TEST_CASE("a long chain of futures that hold each other is destroyed in constant stack", "[.long]") {
  const allocation_counter allocations;
  any_future last;
  for (int link = 0; link < chain_length; ++link) last = resolved(std::move(last));
  last = {};
  const auto kept = allocations.kept();
  CHECK(kept == 0);
}

TEST_CASE("a long line of child tokens is requested and destroyed in constant stack", "[.long]") {
  const token_source root;
  token last = root.token();
  for (int link = 0; link < chain_length; ++link) last = token_source(last).token();
  root.cancel();
  CHECK(last.requested());
}

TEST_CASE("an error names what failed and why, down its causes") {
  const error cause = error::from_errno("connect", ETIMEDOUT);
  const error failure(error_kind::io, "dial example.test:443", "no address answered", cause);
  CHECK(failure.message() == "dial example.test:443: no address answered: connect: Connection timed out");
  CHECK(failure.operation() == "dial example.test:443");
  CHECK(failure.kind() == error_kind::io);
  CHECK(failure.code() == std::errc::timed_out);
  CHECK(failure.is(error_kind::timeout));
  CHECK_FALSE(failure.is(error_kind::closed));
  CHECK(failure.cause()->cause() == nullptr);
  CHECK(exception(failure).what() == failure.message());
  CHECK(error::from_errno("open", ENOENT).kind() == error_kind::not_found);
  CHECK(to_string(error_kind::internal) == "internal");
}

TEST_CASE("a foreign exception is rethrown as itself on every read") {
  struct special : exception {
    using exception::exception;
  };
  const auto holding = [](auto thrown) { return failed<int>(error::from_exception(std::make_exception_ptr(thrown))); };
  const auto foreign = holding(std::out_of_range("too far"));
  CHECK_THROWS_AS(foreign.get(), std::out_of_range);
  CHECK_THROWS_AS(foreign.result().value(), std::out_of_range);
  CHECK(message_of(foreign) == "too far");
  CHECK(foreign.result().error().kind() == error_kind::internal);
  CHECK_THROWS_AS(holding(42).get(), int);
  CHECK_THROWS_AS(holding(special(broken())).get(), special);
  CHECK_THROWS_AS(holding(std::bad_alloc()).get(), std::bad_alloc);
}

TEST_CASE("copying an error and reporting a lack of memory allocate nothing") {
  const error failure = broken();
  const auto ends = make_promise<int>();
  const auto lack = std::make_exception_ptr(std::bad_alloc());
  const allocation_counter allocations;
  std::optional<error> copy = failure;
  ends.promise.fail(error::from_exception(lack));
  const auto made = allocations.made();
  CHECK(made == 0);
  CHECK(ends.future.result().error().kind() == error_kind::memory);
  fail_each_allocation([&] { copy = error(error_kind::io, "a long enough operation", "and its reason", failure); },
                       [&](bool lacked) { CHECK(copy->kind() == (lacked ? error_kind::memory : error_kind::io)); });
}

}  // namespace
}  // namespace xf::test
