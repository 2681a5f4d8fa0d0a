// What reaches standard error from a program that has a loop. Each test runs that program in a child process.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <string>

#include <xfuture/core.hpp>

#include "core/internal/descriptor.hpp"
#include "tests/support/catch.hpp"

namespace {

using xf::log_level;
using xf::detail::descriptor;

struct test_pipe {
  test_pipe() {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    read_end = descriptor(ends[0]);
    write_end = descriptor(ends[1]);
  }

  /// Waits until every other process has closed its end for writing.
  std::string read_all() {
    write_end = {};
    std::string all;
    std::array<char, 4096> piece{};
    for (ssize_t count = 0; (count = ::read(read_end.get(), piece.data(), piece.size())) > 0;) {
      all.append(piece.data(), static_cast<std::size_t>(count));
    }
    return all;
  }

  descriptor read_end;
  descriptor write_end;
};

/// Runs `program` on a loop, and exits. The constructor returns once `program` has, or has aborted.
class child {
 public:
  template <class Program>
  explicit child(Program program) {
    test_pipe running;
    static_cast<void>(std::fflush(nullptr));
    id_ = ::fork();
    if (id_ == 0) {
      const rlimit no_core{};
      ::setrlimit(RLIMIT_CORE, &no_core);
      std::signal(SIGABRT, SIG_DFL);
      ::dup2(errors.write_end.get(), STDERR_FILENO);
      errors.read_end = {};
      xf::run([&] {
        program();
        return xf::resolved();
      });
      running.write_end = {};
      std::exit(0);
    }
    running.read_all();
  }

  int status() const {
    int found = -1;
    REQUIRE(::waitpid(id_, &found, 0) == id_);
    return found;
  }

  test_pipe errors;

 private:
  pid_t id_;
};

void log_long_lines(int count) {
  for (int index = 0; index < count; ++index) xf::log(log_level::info, std::string(1000, 'x'));
}

}  // namespace

TEST_CASE("the last error before an abort comes out") {
  child program([] {
    xf::log(log_level::info, "first");
    xf::set_log_sink(xf::standard_error_sink("own"));
    xf::log(log_level::error, "last", "why");
    std::abort();
  });
  CHECK(program.errors.read_all() == "xfuture info: first\nown: last: why\n");
  CHECK(WTERMSIG(program.status()) == SIGABRT);
}

TEST_CASE("lines of JSON reach standard error with no prefix, and the exit waits for them") {
  child program([] {
    xf::log_info("first", {{"n", 1}});
    xf::set_log_options({.format = xf::log_format::json});
    xf::log_error("second");
    xf::set_log_sink(xf::standard_error_sink("own"));
    xf::log_info("third");
  });
  CHECK_THAT(program.errors.read_all(),
             Catch::Matchers::Matches(R"(xfuture info: first n=1\n\{"time.*"second"\}\n\{"time.*"third"\}\n)"));
  CHECK(program.status() == 0);
}

TEST_CASE("a full standard error holds up no loop, and the exit waits for its lines") {
  child program([] {
    log_long_lines(500);
    xf::log(log_level::error, "last");
  });
  const std::string errors = program.errors.read_all();
  CHECK(std::ranges::count(errors, '\n') == 501);
  CHECK(errors.ends_with("x\nxfuture error: last\n"));
  CHECK(program.status() == 0);
}

TEST_CASE("the lines that wait for standard error are bounded, and it is told how many it has lost") {
  child program([] {
    log_long_lines(200);
    // The pipe is full now. Formatting the rest could take an unoptimised build so long that it counted as stalled.
    const xf::log_sink queue = xf::standard_error_sink("xfuture info");
    const std::string line(1000, 'x');
    for (int index = 200; index < 9000; ++index) queue(log_level::info, line);
  });
  const std::string errors = program.errors.read_all();
  const std::string report = "xfuture error: standard error has lost ";
  const std::size_t found = errors.find(report);
  REQUIRE(found != std::string::npos);
  const int lost = std::stoi(errors.substr(found + report.size(), 10));
  CHECK(lost > 0);
  CHECK(std::ranges::count(errors, '\n') - 1 + lost == 9000);
  CHECK(program.status() == 0);
}

TEST_CASE("a standard error whose reader has gone does not end the program") {
  child program([] {
    test_pipe broken;
    ::dup2(broken.write_end.get(), STDERR_FILENO);
    broken.read_end = {};
    xf::log(log_level::error, "unheard");
  });
  CHECK(program.status() == 0);
}

TEST_CASE("the child of a fork has a log of its own") {
  child program([] {
    xf::log(log_level::info, "parent");
    if (const pid_t id = ::fork(); id != 0) {
      ::waitpid(id, nullptr, 0);
      return;
    }
    xf::log(log_level::info, "child");
    ::_exit(0);
  });
  CHECK(program.errors.read_all() == "xfuture info: parent\nxfuture info: child\n");
  CHECK(program.status() == 0);
}
