// Runs random programs in rounds. The steps of a round race on several threads, and between rounds every future is
// compared with a model that knows only the rules: what each combinator may be, given what its sources are.
#include <algorithm>
#include <deque>
#include <random>

#include "tests/core/helpers.hpp"

namespace xf::test {
namespace {

constexpr auto has_value = future_state::resolved;

enum class shape { promise, any, race, all, gather, first, then };

struct node {
  shape kind = shape::promise;
  std::vector<node*> sources;
  any_future future;
  bool done_in_an_earlier_round = false;
  bool cancelled_by_a_step = false;

  xpromise<int> promise;
  std::optional<token_callback> obedience;
  std::atomic<int> winning_writes = 0;
  future_state written = pending;
  int written_value = 0;

  bool gives_int() const { return kind == shape::promise || kind == shape::first || kind == shape::then; }
  future_state state() const { return future.state(); }
  bool requested() const { return detail::access::state_of(future)->cancel_requested(); }
  int value() const { return future_cast<int>(future).get(); }

  template <class Test>
  bool some_source(Test test) const {
    return std::ranges::any_of(sources, [&](const node* source) { return test(*source); });
  }
  bool some_source_is(future_state wanted) const {
    return some_source([&](const node& source) { return source.state() == wanted; });
  }
  bool some_source_has_no_value() const {
    return some_source([](const node& source) { return source.future.done() && source.state() != has_value; });
  }

  void write(const xpromise<int>& writer, future_state ending, int number) {
    if (!(ending == has_value              ? writer.resolve(number)
          : ending == future_state::failed ? writer.fail(broken())
          : ending == cancelled            ? writer.cancel()
                                           : writer.close())) {
      return;
    }
    written = ending;
    written_value = number;
    ++winning_writes;
  }

  void combine() {
    std::vector<any_future> erased;
    std::vector<xfuture<int>> typed;
    for (const node* source : sources) {
      erased.push_back(source->future);
      if (source->gives_int()) typed.push_back(future_cast<int>(source->future));
    }
    if (kind == shape::any) future = any(erased);
    if (kind == shape::race) future = xf::race(erased);
    if (kind == shape::all) future = all(erased);
    if (kind == shape::gather) future = gather(typed);
    if (kind == shape::first) future = first(typed);
    if (kind == shape::then) future = typed[0].then([](int number) { return number + 1; });
  }
};

struct counting_watch : watch {
  explicit counting_watch(node& on)
      : watch([](watch& self) noexcept { ++static_cast<counting_watch&>(self).notified; },
              [](watch& self) noexcept { ++static_cast<counting_watch&>(self).released; }),
        watched(on) {}

  node& watched;
  watch_status status = watch_status::error;
  bool removed = false;
  int notified = 0;
  int released = 0;
};

namespace model {

bool stops_its_sources(const node& it) {
  switch (it.kind) {
    case shape::race: return it.future.done();
    case shape::gather: return it.requested() || it.some_source_has_no_value();
    case shape::first: return it.requested() || it.some_source_is(has_value);
    case shape::then: return it.requested();
    default: return it.state() == cancelled;
  }
}

bool allows_promise(const node& it) {
  if (it.winning_writes == 0) return it.state() == (it.promise.valid() ? pending : closed);
  return it.winning_writes == 1 && it.state() == it.written &&
         (it.state() != has_value || it.value() == it.written_value);
}

bool allows_pick(const node& it) {
  if (it.state() == pending) return !it.some_source([](const node& source) { return source.future.done(); });
  const pick picked = future_cast<pick>(it.future).get();
  const node& winner = *it.sources.at(picked.index);
  const auto passed_over = [](const node* source) { return source->done_in_an_earlier_round; };
  return winner.future.done() && detail::access::state_of(picked.source) == detail::access::state_of(winner.future) &&
         std::none_of(it.sources.begin(), it.sources.begin() + static_cast<std::ptrdiff_t>(picked.index), passed_over);
}

bool allows_unstructured(const node& it, bool asked) {
  if (it.state() == cancelled) return asked;
  if (it.state() == pending ? asked : it.state() != has_value) return false;
  if (it.kind != shape::all) return allows_pick(it);
  if (it.state() == pending) return it.some_source_is(pending);
  return !it.some_source_is(pending) &&
         future_cast<std::vector<any_future>>(it.future).get().size() == it.sources.size();
}

bool allows_structured(const node& it) {
  if (it.some_source_is(pending)) return it.state() == pending;
  if (it.kind == shape::first && it.some_source_is(has_value)) {
    return it.state() == has_value && it.some_source([&](const node& source) {
      return source.state() == has_value && source.value() == it.value();
    });
  }
  if (it.some_source_has_no_value()) return it.state() != has_value && it.some_source_is(it.state());
  if (it.state() != has_value) return false;
  if (it.kind == shape::then) return it.value() == it.sources[0]->value() + 1;
  return std::ranges::equal(future_cast<std::vector<int>>(it.future).get(), it.sources, {}, {}, &node::value);
}

bool allows(const node& it, bool asked) {
  const bool ended_early = it.state() == cancelled || it.state() == closed;
  if (it.state() == pending && it.requested() != asked) return false;
  if (ended_early ? !it.requested() : it.requested() && !asked) return false;
  if (it.done_in_an_earlier_round) return true;
  if (it.kind == shape::promise) return allows_promise(it);
  return it.kind <= shape::all ? allows_unstructured(it, asked) : allows_structured(it);
}

bool allows(const counting_watch& it) {
  const bool done = it.watched.future.done();
  if (it.status != watch_status::pending) return it.status == watch_status::ready && done && it.released == 0;
  if (it.removed) return it.notified == 0 && it.released == 1;
  return it.notified == (done ? 1 : 0) && it.released == it.notified;
}

}  // namespace model

class program {
 public:
  using steps = std::vector<unique_function<void()>>;

  explicit program(unsigned seed) : random_(seed) {}

  steps next_round() {
    while (std::ranges::count_if(nodes_, [](const node& it) { return it.promise.valid() && !it.future.done(); }) < 4) {
      add_promise();
    }
    targets_.clear();
    for (node& it : nodes_) {
      if (!it.future.done() || below(8) == 0) targets_.push_back(&it);
    }
    steps round;
    while (round.size() < 9) {
      if (auto step = random_step()) round.push_back(std::move(step));
    }
    return round;
  }

  steps last_round() {
    steps round;
    for (node& it : nodes_) round.push_back(drop_promise(it));
    return round;
  }

  /// What the model does not allow, or nothing.
  std::string compare_with_model() {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const node& it = nodes_[index];
      const auto stops_it = [&](const node& above) {
        return std::ranges::count(above.sources, &it) != 0 && model::stops_its_sources(above);
      };
      if (!model::allows(it, it.cancelled_by_a_step || std::ranges::any_of(nodes_, stops_it))) {
        return "node " + std::to_string(index) + " of shape " + std::to_string(static_cast<int>(it.kind)) + " is " +
               std::string(to_string(it.state()));
      }
    }
    for (node& it : nodes_) it.done_in_an_earlier_round = it.future.done();
    removable_ = watches_.size();
    return std::ranges::all_of(watches_, [](const auto& it) { return model::allows(it); }) ? "" : "a watch is wrong";
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  node& target() { return *targets_[below(targets_.size())]; }

  void add_promise() {
    node& made = nodes_.emplace_back();
    auto ends = make_promise<int>();
    made.promise = ends.promise;
    made.future = ends.future;
    if (below(2) == 0) return;
    made.obedience.emplace(ends.promise.token(), [&made, writer = ends.promise] { made.write(writer, cancelled, 0); });
  }

  static unique_function<void()> drop_promise(node& it) {
    if (!it.obedience) return [last = std::move(it.promise)] {};
    return [&it, writer = it.promise] { it.write(writer, closed, 0); };
  }

  unique_function<void()> random_step() {
    node& it = target();
    switch (below(12)) {
      case 0:
      case 1:
      case 2: {
        const auto ending = below(2) == 0 ? has_value : static_cast<future_state>(2 + below(3));
        return [&it, writer = it.promise, ending, number = static_cast<int>(below(1000))] {
          it.write(writer, ending, number);
        };
      }
      case 3: return drop_promise(it);
      case 4: it.cancelled_by_a_step = true; return [&it] { it.future.cancel(); };
      case 5: return [&added = watches_.emplace_back(it)] { added.status = added.watched.future.add_watch(added); };
      case 6: return remove_a_watch();
      default: return add_combinator();
    }
  }

  unique_function<void()> remove_a_watch() {
    if (removable_ == 0) return {};
    counting_watch& chosen = watches_[--removable_];
    if (chosen.removed) return {};
    return [&chosen, waits = below(2) == 0] {
      const any_future& future = chosen.watched.future;
      chosen.removed = waits ? future.remove_watch(chosen) : future.detach_watch(chosen);
    };
  }

  unique_function<void()> add_combinator() {
    node& made = nodes_.emplace_back();
    made.kind = static_cast<shape>(1 + below(6));
    const std::size_t count = made.kind == shape::then ? 1 : 1 + below(3);
    while (made.sources.size() < count) {
      node& source = target();
      if (made.kind <= shape::all || source.gives_int()) made.sources.push_back(&source);
    }
    return [&made] { made.combine(); };
  }

  std::mt19937 random_;
  std::deque<counting_watch> watches_;
  std::deque<node> nodes_;
  std::vector<node*> targets_;
  std::size_t removable_ = 0;
};

/// Threads that share out each round's steps.
class crew {
 public:
  crew() {
    for (std::size_t index = 0; index < size; ++index) threads_.emplace_back([this, index] { work(index); });
  }
  crew(const crew&) = delete;
  crew& operator=(const crew&) = delete;
  ~crew() {
    round_.clear();
    line_.arrive_and_wait();
  }

  void run(program::steps round) {
    round_ = std::move(round);
    line_.arrive_and_wait();
    line_.arrive_and_wait();
  }

 private:
  static constexpr std::size_t size = 3;

  void work(std::size_t own) {
    for (line_.arrive_and_wait(); !round_.empty(); line_.arrive_and_wait()) {
      for (std::size_t index = own; index < round_.size(); index += size) std::exchange(round_[index], {})();
      line_.arrive_and_wait();
    }
  }

  program::steps round_;
  std::barrier<> line_{size + 1};
  std::vector<std::jthread> threads_;
};

TEST_CASE("random programs on several threads do only what the model allows") {
  const captured_log unread_failures;
  crew threads;
  for (unsigned seed = 1; seed <= 150; ++seed) {
    program random(seed);
    for (int round = 0; round <= 8; ++round) {
      threads.run(round < 8 ? random.next_round() : random.last_round());
      const std::string difference = random.compare_with_model();
      CAPTURE(seed, round, difference);
      REQUIRE(difference.empty());
    }
  }
}

}  // namespace
}  // namespace xf::test
