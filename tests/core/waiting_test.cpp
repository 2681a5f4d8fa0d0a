#include <latch>

#include <xfuture/core/stop_token.hpp>

#include "core/internal/blocker.hpp"
#include "tests/core/helpers.hpp"
#include "tests/support/allocations.hpp"

namespace xf::test {
namespace {

TEST_CASE("cancelling is a request, and the producer decides how the future ends") {
  const auto ends = make_promise<int>();
  CHECK((GENERATE(true, false) ? ends.future.cancel() : ends.future.canceller().cancel()));
  CHECK_FALSE(ends.future.cancel());
  CHECK(ends.promise.token().requested());
  CHECK(ends.future.state() == pending);
  ends.promise.resolve(1);
  CHECK(ends.future.get() == 1);
}

TEST_CASE("a future that has ended takes no request") {
  const auto ends = make_promise<int>();
  ends.promise.resolve(1);
  CHECK_FALSE(ends.future.cancel());
  CHECK_FALSE(ends.promise.token().requested());
}

TEST_CASE("the token's callbacks run while a cancelled or closed future still reads pending, and is already taken") {
  auto ends = make_promise<int>();
  const std::string how = GENERATE("cancel", "close", "leave");
  strings seen;
  const listener watcher(ends.future, [&] { seen.emplace_back(to_string(ends.future.state())); });
  const token_callback callback(ends.promise.token(), [&] {
    seen.emplace_back(to_string(ends.future.state()));
    if (ends.promise.resolve(1)) seen.emplace_back("another producer won");
  });
  if (how == "cancel") ends.promise.cancel();
  if (how == "close") ends.promise.close();
  ends.promise = {};
  CHECK(seen == strings{"pending", how == "cancel" ? "cancelled" : "closed"});
}

TEST_CASE("whoever sees a future cancelled sees its token requested") {
  promise_and_future<int> ends;
  bool requested = false;
  race([&] { ends = make_promise<int>(); }, [&] { return requested; }, [&] { ends.promise.cancel(); },
       [&] {
         ends.future.wait();
         requested = ends.promise.token().requested();
       });
}

TEST_CASE("requests flow down a chain of tokens and never up") {
  const token_source root;
  const token_source middle(root.token());
  const auto leaf = make_promise<int>(middle.token());
  const auto sibling = make_promise<int>(middle.token());
  sibling.future.cancel();
  CHECK_FALSE(middle.token().requested());
  CHECK_FALSE(leaf.promise.token().requested());
  CHECK(root.cancel());
  CHECK_FALSE(root.cancel());
  CHECK(leaf.promise.token().requested());
  CHECK(leaf.future.state() == pending);
  CHECK(token_source(root.token()).token().requested());
}

TEST_CASE("a child token leaves nothing with its parent") {
  const token_source parent;
  const allocation_counter allocations;
  for (int count = 0; count < 100; ++count) make_promise<int>(parent.token());
  const auto kept = allocations.kept();
  CHECK(kept == 0);
}

TEST_CASE("a child may go while its parent is requested") {
  std::optional<token_source> parent;
  std::optional<token_source> leaving;
  token staying;
  race(
      [&] {
        leaving.emplace(parent.emplace().token());
        staying = token_source(parent->token()).token();
      },
      [&] { return staying.requested(); }, [&] { parent->cancel(); }, [&] { leaving.reset(); });
}

TEST_CASE("a callback runs once, at once if the request came earlier, and never after it is gone") {
  captured_log log;
  const token_source source;
  std::string calls;
  const token_callback throwing(source.token(), [] { throw exception(broken()); });
  const token_callback first(source.token(), [&] {
    const token_callback inside(source.token(), [&] { calls += "a"; });
    calls += source.cancel() ? "?" : "b";
  });
  std::optional<token_callback> own_end;
  own_end.emplace(source.token(), [&] {
    own_end.reset();
    calls += "c";
  });
  std::make_optional<token_callback>(source.token(), [&] { calls += "?"; }).reset();
  source.cancel();
  source.cancel();
  CHECK(calls == "abc");
  CHECK(log.lines == strings{"a token's callback threw: broken"});
  CHECK(thrown_kind([&] { token_callback(source.token(), {}); }) == "argument");
}

TEST_CASE("unregistering waits for a callback that another thread is running") {
  std::optional<token_source> source;
  std::optional<token_callback> callback;
  std::atomic<bool> inside = false;
  bool overlapped = false;
  race(
      [&] {
        callback.emplace(source.emplace().token(), [&] {
          inside = true;
          std::this_thread::yield();
          inside = false;
        });
      },
      [&] { return !overlapped; }, [&] { source->cancel(); },
      [&] {
        callback.reset();
        overlapped = inside;
      });
}

TEST_CASE("tokens convert to and from stop tokens") {
  std::stop_source standard;
  const token converted = from_stop_token(standard.get_token());
  const std::stop_token back = to_stop_token(converted);
  CHECK_FALSE(back.stop_requested());
  standard.request_stop();
  CHECK(converted.requested());
  CHECK(back.stop_requested());
  CHECK(to_stop_token(from_stop_token(standard.get_token())).stop_requested());
  CHECK_FALSE(to_stop_token(token()).stop_possible());
  const std::stop_token orphan = to_stop_token(token_source().token());
  CHECK_FALSE(orphan.stop_possible());
}

TEST_CASE("a converted token may go while its stop source is stopped") {
  std::stop_source standard;
  token leaving;
  token staying;
  race(
      [&] {
        standard = {};
        leaving = from_stop_token(standard.get_token());
        staying = from_stop_token(standard.get_token());
      },
      [&] { return staying.requested(); }, [&] { standard.request_stop(); }, [&] { leaving = {}; });
}

TEST_CASE("a wait that ends early says why, and cancels nothing") {
  const auto ends = make_promise<int>();
  const auto deadline = clock::after(2ms);
  CHECK(ends.future.wait(deadline) == wait_status::timeout);
  CHECK(clock::now() >= deadline);
  CHECK(ends.future.wait_for(-1h) == wait_status::timeout);
  const token_source stop;
  const std::jthread other([&] { stop.cancel(); });
  CHECK(ends.future.wait_for(clock::duration::max(), stop.token()) == wait_status::cancelled);
  CHECK(ends.future.wait(clock::never, stop.token()) == wait_status::cancelled);
  CHECK_FALSE(ends.promise.token().requested());
  ends.promise.resolve(1);
  CHECK(ends.future.wait(deadline, stop.token()) == wait_status::ok);
}

TEST_CASE("several threads may wait, while others leave at their deadline") {
  promise_and_future<int> ends;
  std::atomic<int> sum = 0;
  const auto patient = [&] { sum += ends.future.get(); };
  race([&] { ends = make_promise<int>(); }, [&] { return sum.exchange(0) == 2; }, patient, patient,
       [&] { sum += ends.future.wait_for(5us) == wait_status::ok && !ends.future.done() ? 1 : 0; },
       [&] { ends.promise.resolve(1); });
}

TEST_CASE("whichever came first of the completion and the token decides a wait") {
  const bool token_first = GENERATE(true, false);
  const auto ends = make_promise<int>();
  const token_source stop;
  // These are ahead of the waiter, so both events have happened by the time it hears of the first.
  const token_callback then_complete(stop.token(), [&] { ends.promise.resolve(1); });
  const listener then_stop(ends.future, [&] { stop.cancel(); });
  // Stands in for the thread's sleep, so that the events come when the waiter is sure to be listening.
  struct trigger final : detail::blocker {
    void check_may_block() const override {}
    void block(const detail::blocked_call& /*call*/) override { function(); }
    void unblock() noexcept override {}
    unique_function<void()> function;
  } once_waiting;
  once_waiting.function = [&] { token_first ? stop.cancel() : ends.promise.resolve(1); };
  detail::this_thread.waits_by = &once_waiting;
  const wait_status status = ends.future.wait(clock::never, stop.token());
  detail::this_thread.waits_by = nullptr;
  CHECK(ends.future.done());
  CHECK(status == (token_first ? wait_status::cancelled : wait_status::ok));
}

struct recording_watch : watch {
  recording_watch()
      : watch([](watch& self) noexcept { static_cast<recording_watch&>(self).calls += "notify "; },
              [](watch& self) noexcept { static_cast<recording_watch&>(self).calls += "release"; }) {}
  std::string calls;
};

TEST_CASE("a watch is small, needs no allocation, and is released once after its notification") {
  STATIC_REQUIRE(sizeof(watch) <= 64);
  const auto ends = make_promise<int>();
  recording_watch node;
  const allocation_counter allocations;
  const watch_status status = ends.future.add_watch(node);
  ends.promise.resolve(1);
  const auto made = allocations.made();
  CHECK(made == 0);
  CHECK(status == watch_status::pending);
  CHECK_FALSE(ends.future.detach_watch(node));
  CHECK_FALSE(ends.future.remove_watch(node));
  CHECK(node.calls == "notify release");
}

TEST_CASE("a watch that is not taken is left alone") {
  const auto ends = make_promise<int>();
  recording_watch node;
  watch deaf(nullptr);
  CHECK(resolved().add_watch(node) == watch_status::ready);
  CHECK(any_future().add_watch(node) == watch_status::error);
  CHECK(ends.future.add_watch(deaf) == watch_status::error);
  CHECK(node.calls.empty());
  CHECK(ends.future.add_watch(node) == watch_status::pending);
  CHECK(ends.future.add_watch(node) == watch_status::error);
  ends.promise.close();
  CHECK(node.calls == "notify release");
}

TEST_CASE("a watch whose notification has not begun can be detached, even by an earlier listener") {
  const auto ends = make_promise<int>();
  recording_watch early;
  recording_watch late;
  const listener detaching(ends.future, [&] { ends.future.detach_watch(late); });
  REQUIRE(ends.future.add_watch(early) == watch_status::pending);
  REQUIRE(ends.future.add_watch(late) == watch_status::pending);
  CHECK(ends.future.detach_watch(early));
  CHECK(early.calls == "release");
  ends.promise.resolve(1);
  CHECK(early.calls == "release");
  CHECK(late.calls == "release");
}

TEST_CASE("detach does not wait for a notification in progress, and remove does") {
  const auto ends = make_promise<int>();
  std::latch begun(1);
  std::latch may_end(1);
  bool finished = false;
  listener slow(ends.future, [&] {
    begun.count_down();
    may_end.wait();
    for (int count = 0; count < 100; ++count) std::this_thread::yield();
    finished = true;
  });
  const std::jthread producer([&] { ends.promise.resolve(1); });
  begun.wait();
  CHECK_FALSE(ends.future.detach_watch(slow));
  may_end.count_down();
  CHECK_FALSE(ends.future.remove_watch(slow));
  CHECK(finished);
}

TEST_CASE("adding and removing a watch may race with the completion") {
  promise_and_future<int> ends;
  bool consistent = false;
  race([&] { ends = make_promise<int>(); }, [&] { return consistent; }, [&] { ends.promise.resolve(1); },
       [&] {
         recording_watch node;
         if (ends.future.add_watch(node) == watch_status::ready) {
           consistent = node.calls.empty();
         } else {
           const bool removed = ends.future.remove_watch(node);
           consistent = node.calls == (removed ? "release" : "notify release");
         }
       });
}

}  // namespace
}  // namespace xf::test
