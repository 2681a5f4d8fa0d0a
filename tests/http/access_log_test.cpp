// The access log with a destination that is behind. tests/conf/test_logs.py has the destinations that never recover.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <string>
#include <thread>
#include <vector>

#include <xfuture/core.hpp>
#include <xfuture/http.hpp>

#include "core/internal/descriptor.hpp"
#include "tests/http/scratch_folder.hpp"
#include "tests/support/catch.hpp"

namespace {

namespace http = xf::http;
using xf::xfuture;

struct logged_to_fifo {
  logged_to_fifo() {
    REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
    app.use(http::access_log({.file = path}));
    app.get("/", [this] {
      ++handled;
      return http::text("");
    });
    fifo = xf::detail::descriptor(::open(path.c_str(), O_RDONLY));
  }

  // A line is written when its response is dropped.
  xfuture<http::response> start(std::string_view target, std::size_t padding = 0) const {
    return app(http::request("GET", target, {{"User-Agent", std::string(padding, 'x')}}));
  }
  void fall_behind() const { REQUIRE(start("/", 2'000'000).done()); }

  /// Reads on another thread until the log has that many lines.
  std::jthread read_lines(std::ptrdiff_t count) {
    return std::jthread([this, count]() mutable {
      std::array<char, 4096> piece{};
      for (ssize_t size = 0; count > 0 && (size = ::read(fifo.get(), piece.data(), piece.size())) > 0;) {
        lines.append(piece.data(), static_cast<std::size_t>(size));
        count -= std::count(piece.begin(), piece.begin() + size, '\n');
      }
    });
  }

  http::test::scratch_folder folder;
  std::string path = folder / "log";
  xf::detail::descriptor fifo;
  std::string lines;
  int handled = 0;
  xf::loop loop;
  http::router app;
};

long lost_access_lines() {
  const std::string page = http::metrics().text();
  const std::string name = "\nxfuture_log_lost_lines_total{log=\"access\"} ";
  return std::stol(page.substr(page.find(name) + name.size()));
}

}  // namespace

TEST_CASE_METHOD(logged_to_fifo, "a request waits for a log that is behind, but no health check or metrics page does") {
  const http::health health;
  http::router inner;
  inner.get("/ready", health.ready(), {.max_body = 1});
  inner.get("/other", [] { return http::text(""); });
  app.get("/live", health.live());
  app.get("/metrics", http::metrics().page());
  app.mount("/inner", inner);
  fall_behind();

  std::vector waiting = {start("/"), start("/inner/other"), start("/absent")};
  for (const char* const target : {"/live", "/metrics", "/inner/ready"}) CHECK(start(target).done());
  CHECK(std::ranges::none_of(waiting, [](const auto& each) { return each.done(); }));
  CHECK(handled == 1);

  const std::jthread reader = read_lines(7);
  CHECK(waiting[0].get().status() == 200);
  CHECK(waiting[1].get().status() == 200);
  CHECK(waiting[2].get().status() == 404);
  waiting.clear();
}

TEST_CASE_METHOD(logged_to_fifo, "a request that is cancelled while it waits for the log is logged, and not handled") {
  fall_behind();
  const xfuture<http::response> waiting = start("/?left");
  waiting.cancel();
  waiting.wait();
  CHECK(waiting.state() == xf::future_state::cancelled);
  CHECK(handled == 1);
  read_lines(2).join();
  CHECK(lines.find("/?left HTTP/1.1\" 499 ") != std::string::npos);
}

TEST_CASE_METHOD(logged_to_fifo, "a flood of health checks can neither fill the memory nor lose a request's line") {
  std::vector<std::string> reports;
  xf::log_sink earlier = xf::set_log_sink([&](xf::log_level, std::string_view line) { reports.emplace_back(line); });
  const long lost_before = lost_access_lines();
  app.get("/live", http::health().live());
  {
    const xfuture<http::response> under_way = start("/?kept");
    for (int count = 0; count < 10; ++count) {
      CHECK(start("/live", 1'100'000).done());
      std::array<char, 4096> piece{};  // so that it is slow, and not blocked
      REQUIRE(::read(fifo.get(), piece.data(), piece.size()) > 0);
    }
  }
  CHECK(lost_access_lines() - lost_before == 2);
  read_lines(9).join();
  xf::flush_logs();
  xf::set_log_sink(std::move(earlier));
  CHECK(lines.find("/?kept") != std::string::npos);
  const std::string report =
      "the access log " + path + " has lost 1 line: 8 MiB of lines were waiting for its destination";
  CHECK(reports == std::vector{report, report});
}

TEST_CASE_METHOD(logged_to_fifo, "the lines of several threads and of two logs of one file stay whole") {
  http::router other;
  other.use(http::access_log({.file = path}));
  std::jthread reader = read_lines(200);
  std::jthread second([&] {
    for (int count = 0; count < 100; ++count) {
      static_cast<void>(other(http::request("GET", "/", {{"User-Agent", std::string(5000, 'y')}})).get());
    }
  });
  for (int count = 0; count < 100; ++count) static_cast<void>(start("/", 5000).get());
  reader.join();
  for (const char letter : {'x', 'y'}) {
    const std::string agent = '"' + std::string(5000, letter) + '"';
    int whole = 0;
    for (std::size_t at = 0; (at = lines.find(agent, at)) != std::string::npos; ++at) ++whole;
    CHECK(whole == 100);
  }
}

TEST_CASE("the lines of busy threads keep their order, and all come out although nothing flushes them") {
  constexpr int threads = 3;
  constexpr int each = 300;
  const http::test::scratch_folder folder;
  const bool flushes = GENERATE(false, true);
  http::router app;
  app.use(http::access_log({.file = folder / "log"}));
  const auto ask_many = [&](int thread) {
    for (int count = 0; count < each; ++count) {
      static_cast<void>(app(http::request("GET", '/' + std::to_string(thread) + '/' + std::to_string(count))).get());
    }
  };
  {
    std::array<std::jthread, threads> busy;
    for (int thread = 0; thread < threads; ++thread) busy[thread] = std::jthread(ask_many, thread);
  }
  if (flushes) xf::flush_logs();
  const xf::clock::time_point limit = xf::clock::after(std::chrono::seconds(flushes ? 0 : 30));
  std::string lines;
  while (std::ranges::count(lines = folder.contents(), '\n') != threads * each && xf::clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  for (int thread = 0; thread < threads; ++thread) {
    std::size_t at = 0;
    for (int count = 0; count < each; ++count) {
      at = lines.find("GET /" + std::to_string(thread) + '/' + std::to_string(count) + ' ', at);
    }
    CHECK(at != std::string::npos);
  }
}
