#pragma once

#include <barrier>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <xfuture/core.hpp>

#include "tests/support/catch.hpp"

namespace xf::test {

constexpr auto pending = future_state::pending;
constexpr auto cancelled = future_state::cancelled;
constexpr auto closed = future_state::closed;
using strings = std::vector<std::string>;
using namespace std::chrono_literals;

inline error broken(std::string_view why = "broken") { return {error_kind::io, "", why}; }

/// The kind of the `xf::exception` that `call` throws, or "none".
template <class F>
std::string thrown_kind(F call) {
  try {
    call();
  } catch (const exception& thrown) {
    return std::string(to_string(thrown.error().kind()));
  }
  return "none";
}

/// Waits for the future, and gives the kind of its error, or "none".
template <class T>
std::string error_kind_of(const xfuture<T>& future) {
  return thrown_kind([&] { future.get(); });
}

template <class T>
std::string message_of(const xfuture<T>& future) {
  return std::string(future.result().error().message());
}

inline future_state ending_of(const any_future& future) {
  future.wait();
  return future.state();
}

/// Runs this thread's loop until work that is queued, and what that queues in turn, has run.
inline void run_queued() {
  for (int round = 0; round < 8; ++round) spawn([] {}).get();
}

/// Pending until it is cancelled, which its loop then confirms.
inline xfuture<void> forever() { return sleep_until(clock::never); }

/// Collects the log's lines for as long as it lives.
class captured_log {
 public:
  captured_log()
      : earlier_(set_log_sink([this](log_level /*level*/, std::string_view line) { lines.emplace_back(line); })) {}
  captured_log(const captured_log&) = delete;
  captured_log& operator=(const captured_log&) = delete;
  ~captured_log() { set_log_sink(std::move(earlier_)); }

  strings lines;

 private:
  log_sink earlier_;
};

struct last_call {
  ~last_call() { function(); }
  unique_function<void()> function;
};

/// Calls a function when it is destroyed. It can only be moved.
inline std::unique_ptr<last_call> on_destruction(unique_function<void()> function) {
  auto made = std::make_unique<last_call>();
  made->function = std::move(function);
  return made;
}

/// Calls a function when a future ends.
struct listener : watch {
  listener(const any_future& future, unique_function<void()> on_end)
      : watch([](watch& self) noexcept { static_cast<listener&>(self).function(); }),
        function(std::move(on_end)),
        status(future.add_watch(*this)) {}

  unique_function<void()> function;
  watch_status status;
};

/// Runs each of `racers` on a thread of its own, all at once, between `prepare` and `check`, many times over.
template <class Prepare, class Check, class... Racers>
void race(Prepare prepare, Check check, Racers... racers) {
  constexpr int rounds = 1000;
  std::barrier line(sizeof...(racers) + 1);
  const auto run_rounds = [&](auto& racer) {
    for (int round = 0; round < rounds; ++round) {
      line.arrive_and_wait();
      racer();
      line.arrive_and_wait();
    }
  };
  const std::array threads = {std::jthread([&] { run_rounds(racers); })...};
  int bad_rounds = 0;
  for (int round = 0; round < rounds; ++round) {
    prepare();
    line.arrive_and_wait();
    line.arrive_and_wait();
    if (!check()) ++bad_rounds;
  }
  CHECK(bad_rounds == 0);
}

}  // namespace xf::test

template <>
struct Catch::StringMaker<xf::future_state> {
  static std::string convert(xf::future_state state) { return std::string(xf::to_string(state)); }
};
