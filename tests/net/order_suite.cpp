// Calls on every kind of stream take effect in the order in which they were made.
#include <array>
#include <cstdlib>

#include "tests/net/helpers.hpp"
#include "tests/support/call_order.hpp"

namespace xf::net::test {
namespace {

constexpr std::string_view arrived_before = "abc;def;";

/// A stream that does each call whole, before the next.
struct stream_model {
  std::string receive(std::size_t count) { return unread.empty() ? "closed" : read(count); }
  std::string read(std::size_t count) {
    std::string taken = unread.substr(0, count);
    unread.erase(0, count);
    return taken;
  }
  std::string send(const std::string& text) {
    if (sends) sent += text;
    return sends ? "ok" : "closed";
  }
  std::string end(bool also_input) {
    sends = false;
    if (also_input) unread.clear();
    return "";
  }

  std::string unread{arrived_before};
  std::string sent;
  bool sends = true;
};

struct stream_call {
  std::string name;
  call_result (*make)(const stream& on, const std::string& text);
  std::string (*predict)(stream_model& on, const std::string& text);
  bool needs_the_loop = false;
};

call_result gave_bytes(xfuture<std::optional<bytes>> receive) {
  return gave(std::move(receive), [](const std::optional<bytes>& data) { return data ? data->text() : "(end)"; });
}

// How a close ends depends on the peer, so only its effect on the other call is compared.
call_result gave_nothing(xfuture<void> ending) {
  return [ending] {
    fault(ending);
    return std::string();
  };
}

const std::vector<stream_call> stream_calls = {
    {"send", [](const stream& on, const std::string& text) { return gave(on.send(text)); },
     [](stream_model& on, const std::string& text) { return on.send(text); }},
    {"receive", [](const stream& on, const std::string&) { return gave_bytes(on.receive()); },
     [](stream_model& on, const std::string&) { return on.receive(std::string::npos); }},
    {"receive_exactly", [](const stream& on, const std::string&) { return gave_bytes(on.receive_exactly(1)); },
     [](stream_model& on, const std::string&) { return on.receive(1); }},
    {"receive_until", [](const stream& on, const std::string&) { return gave_bytes(on.receive_until(";")); },
     [](stream_model& on, const std::string&) { return on.receive(on.unread.find(';') + 1); }},
    {"wait(readable)", [](const stream& on, const std::string&) { return gave(on.wait(stream_condition::readable)); },
     [](stream_model& on, const std::string&) { return std::string(on.unread.empty() ? "closed" : "ok"); }},
    {"wait(writable)", [](const stream& on, const std::string&) { return gave(on.wait(stream_condition::writable)); },
     [](stream_model& on, const std::string&) { return on.send(""); }},
    {"shutdown_write", [](const stream& on, const std::string&) { return gave_nothing(on.shutdown_write()); },
     [](stream_model& on, const std::string&) { return on.end(false); }},
    {"close", [](const stream& on, const std::string&) { return gave_nothing(on.close()); },
     [](stream_model& on, const std::string&) { return on.end(true); }},
    {"abort",
     [](const stream& on, const std::string&) {
       on.abort();
       return gave("");
     },
     [](stream_model& on, const std::string&) { return on.end(true); }},
    {"try_send",
     [](const stream& on, const std::string& text) {
       const std::string refusal = thrown_kind([&] { on.try_send(text); });
       return gave(refusal == "none" ? "ok" : refusal);
     },
     [](stream_model& on, const std::string& text) { return on.send(text); }, true},
    {"read",
     [](const stream& on, const std::string&) {
       std::string into(2, '\0');
       into.resize(on.read(into));
       return gave(into);
     },
     [](stream_model& on, const std::string&) { return on.read(2); }, true},
    {"buffer", [](const stream& on, const std::string&) { return gave(std::string(on.buffer())); },
     [](stream_model& on, const std::string&) { return on.unread; }, true},
};

bool either_aborts(const stream_call& first, const stream_call& second) {
  return first.name == "abort" || second.name == "abort";
}

std::optional<strings> run_on_a_stream(const transport_kind& kind, const stream_call& first, const stream_call& second,
                                       const circumstance& how) {
  const bool needs_the_loop = first.needs_the_loop || second.needs_the_loop;
  if (needs_the_loop && how.from == circumstance::caller::another_thread) return std::nullopt;
  const stream_pair ends = kind.connect({}).get();
  const stream& near = ends.first;
  std::array<call_result, 2> results;
  near.pullup(arrived_before.size());
  xf::detail::this_thread.refill_budget();
  call_after(
      near.wait(stream_condition::readable), [&] { ends.second.send(arrived_before).get(); }, how,
      [&] { results[0] = first.make(near, "1"); }, [&] { results[1] = second.make(near, "2"); });
  yield().get();

  const call_result closing = gave_nothing(near.close());
  const std::string sent = receive_all(ends.second).get().data;
  fault(ends.second.close());
  closing();
  return strings{results[0](), results[1](), either_aborts(first, second) ? "" : sent};
}

TEST_CASE("each pair of calls on a stream takes effect in order, whatever the budget and the caller") {
  on_each_transport([](const transport_kind& kind) {
    // Each try takes a new connection, so by default only the cheapest kind gets every value of the budget.
    const bool tries_all = kind.name == "memory" || std::getenv("XFUTURE_EVERY_BUDGET") != nullptr;
    const auto check = [&](const loop& /*own*/) {
      check_each_pair(
          stream_calls, tries_all ? budgets::all : budgets::spent_and_full,
          [&](const stream_call& first, const stream_call& second, const circumstance& how) {
            return run_on_a_stream(kind, first, second, how);
          },
          [](const stream_call& first, const stream_call& second) {
            stream_model model;
            return strings{first.predict(model, "1"), second.predict(model, "2"),
                           either_aborts(first, second) ? "" : model.sent};
          });
    };
    kind.in_memory ? check(test_loop()) : check(loop());
  });
}

xfuture<void> echo_bytes(stream peer) {
  while (auto data = co_await peer.receive()) co_await peer.send(std::move(*data));
}

// Returns how many replies were not its own.
xfuture<int> pipeline(stream shared, int task) {
  int wrong = 0;
  for (int batch = 0; batch < 3; ++batch) {
    std::vector<std::pair<std::string, xfuture<std::optional<bytes>>>> asked;
    std::vector<xfuture<void>> sends;
    for (int count = 0; count < 200; ++count) {
      for (int idle = 0; idle < task % 3; ++idle) co_await resolved();
      std::string request = std::to_string(task) + std::to_string(1000 + (batch * 200) + count);
      sends.push_back(shared.send(request));
      asked.emplace_back(request, shared.receive_exactly(request.size()));
    }
    for (const auto& each : sends) co_await each;
    for (const auto& [request, reply] : asked) {
      const std::optional<bytes> answer = co_await reply;
      if (answer != bytes(request)) ++wrong;
    }
  }
  co_return wrong;
}

TEST_CASE("tasks that pipeline requests on one stream each get their own replies") {
  on_each_connection([](connection& c) {
    const xfuture<void> echoing = echo_bytes(c.far);
    std::vector<xfuture<int>> tasks;
    tasks.reserve(8);
    for (int task = 0; task < 8; ++task) tasks.push_back(spawn([&c, task] { return pipeline(c.near, task); }));
    for (const auto& each : tasks) CHECK(value(each) == 0);
    value(c.near.shutdown_write());
    value(echoing);
  });
}

TEST_CASE("a wait for bytes sees those that a later receive takes") {
  on_each_connection([](connection& c) {
    const auto earlier = c.near.wait(stream_condition::readable);
    const auto receive = c.near.receive();
    const auto later = c.near.wait(stream_condition::readable);
    value(c.far.send("x"));
    CHECK(text(receive) == "x");
    CHECK(earlier.done());
    CHECK(stays_pending(later));
  });
}

TEST_CASE("a request reaches a task that never waits, wherever in its round the budget runs out") {
  const auto spin = [](stream on, int first_awaits) -> xfuture<void> {
    for (int count = 0; count < first_awaits; ++count) co_await resolved();
    for (int rounds_left = 1000; rounds_left != 0; rounds_left -= this_task::token().requested() ? 1 : 0) {
      co_await on.send({});
      for (int count = 0; count < 3; ++count) co_await resolved();
    }
  };
  on_each_connection([&](connection& c) {
    for (int first_awaits = 0; first_awaits < 4; ++first_awaits) {
      CAPTURE(first_awaits);
      const xfuture<void> busy = spin(c.near, first_awaits);
      for (int turn = 0; turn < 2; ++turn) yield().get();
      busy.cancel();
      CHECK(outcome(busy) == cancelled);
    }
  });
}

TEST_CASE("a job whose operations all end at once starves nobody, and can be cancelled") {
  on_each_connection([](connection& c) {
    const xfuture<void> busy = start_job([&] {
      for (int round = 0; round < 100'000; ++round) c.near.send({}).get();
    });
    busy.cancel();
    CHECK(outcome(busy) == cancelled);
  });
}

TEST_CASE("a scope that may not suspend can use a stream when the budget is spent") {
  on_each_connection([](connection& c) {
    value(start_job([&] {
      xf::detail::this_thread.budget = 0;
      const xfuture<void> before = c.near.send("1");
      const no_suspend unbroken;
      c.near.send("2").get();
    }));
    CHECK(text(c.far.receive_exactly(2)) == "12");
  });
}

TEST_CASE("a call that starts the operations before it runs none of their listeners") {
  on_each_connection([](connection& c) {
    bool heard = false;
    xf::detail::this_thread.budget = 0;
    const xfuture<void> earlier = c.far.send("1").then([&] { heard = true; });
    c.near.try_send("2");
    CHECK_FALSE(heard);
    value(earlier);
    CHECK(heard);
  });
}

}  // namespace
}  // namespace xf::net::test
