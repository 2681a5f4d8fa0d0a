#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <string_view>

#include <xfuture/postgres.hpp>

#include "tests/postgres/cluster.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::test {

using namespace std::chrono_literals;

inline constexpr std::string_view endless = "SELECT pg_sleep(3600)";

/// A loop, an empty schema, a pool of one connection to test, and another pool to look at the server with.
struct database {
  database() { admin.script("DROP SCHEMA public CASCADE; CREATE SCHEMA public").get(); }

  static void eventually(const std::function<bool()>& holds) {
    for (const auto deadline = clock::after(60s); !holds(); sleep(2ms).get()) {
      if (clock::now() > deadline) FAIL("it never came about");
    }
  }

  /// The server's processes that wait for `event`, such as "PgSleep".
  std::vector<int> waiting_for(std::string_view event) const {
    return admin.all<int>("SELECT pid FROM pg_stat_activity WHERE wait_event = $1", event).get();
  }
  int await_waiter(std::string_view event = "PgSleep") const {
    std::vector<int> found;
    eventually([&] { return !(found = waiting_for(event)).empty(); });
    return found.front();
  }
  void terminate(int process) const {
    admin.execute("SELECT pg_terminate_backend($1)", process).get();
    eventually([&] { return ::kill(process, 0) != 0; });
  }
  int count(const std::string& table) const { return admin.one<int>("SELECT count(*)::int FROM " + table).get(); }
  /// Of the pools that were given `figures`. `state` is "busy" or "idle".
  double connections(std::string_view state) const {
    return figures.gauge("postgres_connections", "Open connections", {"pool", "state"}).with("default", state).value();
  }
  static int process_of(const postgres::queryable& through) {
    return through.one<int>("SELECT pg_backend_pid()").get();
  }

  /// A table `slow`, whose commits wait for as long as there is a `held_lock`.
  void make_slow_commits() const {
    admin
        .script(R"(CREATE TABLE slow (n int);
          CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
          CREATE CONSTRAINT TRIGGER held AFTER INSERT ON slow INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold())")
        .get();
  }

  cluster& server = cluster::shared();
  xf::loop loop;
  metric_registry figures;
  postgres::pool admin{server.target() + " options=--client_min_messages=error", {.max_connections = 1}};
  // Megabytes of rows may come before the answer to a cancel, and a sanitizer takes seconds to read them.
  postgres::pool db{server.target(), {.max_connections = 1, .cancel_timeout = 1min, .metrics = figures}};
};

/// Advisory lock 1, in a transaction of its own.
class held_lock {
 public:
  explicit held_lock(const cluster& server) {
    const event taken;
    const auto hold = [taken, released = released_](const postgres::session& tx) {
      tx.execute("SELECT pg_advisory_xact_lock(1)").get();
      taken.set();
      released.wait().get();
    };
    holder_ = postgres::pool(server.target()).transaction(hold);
    timeout(taken.wait(), 60s).get();
  }
  held_lock(const held_lock&) = delete;
  held_lock& operator=(const held_lock&) = delete;
  ~held_lock() { release(); }

  void release() const {
    released_.set();
    static_cast<void>(holder_.result());  // it fails if the test has ended the server
  }

 private:
  event released_;
  xfuture<void> holder_;
};

/// Stops one of the server's processes for as long as it lives.
class frozen {
 public:
  explicit frozen(pid_t process) : process_(process) { ::kill(process_, SIGSTOP); }
  frozen(const frozen&) = delete;
  frozen& operator=(const frozen&) = delete;
  ~frozen() { ::kill(process_, SIGCONT); }

 private:
  pid_t process_;
};

template <class T>
error failure_of(xfuture<T> future) {
  return std::move(future).result().error();
}

inline bool says(const error& failure, std::string_view part) {
  UNSCOPED_INFO(failure.message());
  return failure.message().find(part) != std::string_view::npos;
}

inline future_state cancel_and_wait(const any_future& pending) {
  pending.cancel();
  pending.wait();
  return pending.state();
}

}  // namespace xf::test
