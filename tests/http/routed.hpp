#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include <xfuture/core.hpp>
#include <xfuture/core/test_loop.hpp>
#include <xfuture/http.hpp>

#include "tests/support/catch.hpp"

namespace http = xf::http;
using xf::xfuture;

/// A router with a few routes on a test loop, which a test calls directly. It collects the log.
struct routed {
  routed() {
    app.get("/", [] { return http::text("home"); });
    app.get("/teapot", []() -> http::response { throw http::error(418, "no coffee"); });
    app.get("/throw", []() -> http::response { throw std::runtime_error("the database is down"); });
    app.get("/slow", [this]() -> xfuture<http::response> {
      ++slow_running;
      const xf::result<void> slept = co_await xf::settle(xf::sleep(std::chrono::minutes(1)));
      --slow_running;
      slept.value();
      co_return http::text("slow");
    });
  }
  routed(const routed&) = delete;
  routed& operator=(const routed&) = delete;
  ~routed() {
    loop.stop();
    xf::set_log_sink(std::move(earlier_sink));
  }

  xfuture<http::response> start(std::string_view target, http::headers fields = {},
                                std::string_view method = "GET") const {
    return app(http::request(method, target, std::move(fields)));
  }
  http::response ask(std::string_view target, http::headers fields = {}, std::string_view method = "GET") const {
    return start(target, std::move(fields), method).get();
  }

  std::vector<std::string> logged;
  xf::log_sink earlier_sink =
      xf::set_log_sink([this](xf::log_level, std::string_view line) { logged.emplace_back(line); });
  xf::test_loop loop;
  http::router app;
  int slow_running = 0;
};
