#pragma once

#include <algorithm>
#include <map>

#include <xfuture/core/test_loop.hpp>
#include <xfuture/http.hpp>
#include <xfuture/http/background_runner.hpp>
#include <xfuture/net.hpp>

#include "tests/core/helpers.hpp"

namespace xf::http::test {

using namespace xf::test;

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline std::ptrdiff_t lines_with(const captured_log& log, std::string_view part) {
  return std::ranges::count_if(log.lines, [&](const std::string& line) { return contains(line, part); });
}

/// The name of the upstream that answers, or a dash for any status but 200.
inline std::string who_answers(const handler& forward, request asked) {
  response answer = forward(std::move(asked)).get();
  return answer.status() == 200 ? answer.body().read_all().get().text() : "-";
}

inline std::string who_answers(const handler& forward, int times, std::string_view target = "/") {
  std::string all;
  for (int count = 0; count < times; ++count) all += who_answers(forward, request("GET", target));
  return all;
}

inline std::string sorted(std::string letters) {
  std::ranges::sort(letters);
  return letters;
}

inline request from_client(const std::string& ip) {
  request asked("GET", "/");
  asked.set(origin{net::address::parse(ip + ":1"), false, "shop.test"});
  return asked;
}

/// A server that answers with its name.
struct member {
  member(char letter, std::string where) : name(1, letter), place(std::move(where)) { start(); }

  void start() {
    const auto answer = [this](request asked) -> xfuture<response> {
      const bool is_check = asked.path() == "/healthz";
      if (is_check) checked_as.emplace_back(asked.host());
      if (is_check ? check_hangs : asked.path() == "/slow") co_await sleep(24h);
      co_return response(is_check ? health : asked.path() == "/busy" ? 503 : status, {}, name);
    };
    running.emplace(answer, server_options{.listen = place});
    place = running->local().text();
  }
  void stop() {
    running->shutdown(0s).get();
    running.reset();
  }
  std::string url() const { return "http://" + place; }

  const std::string name;
  std::string place;
  int status = 200;
  int health = 200;
  bool check_hangs = false;
  strings checked_as;
  std::optional<server> running;
};

/// Four of them, in virtual time on a network in memory.
struct farm {
  captured_log log;
  test_loop own;
  net::test_network network;
  member a{'a', "127.0.0.1:1"};
  member b{'b', "127.0.0.1:2"};
  member c{'c', "127.0.0.1:3"};
  member d{'d', "127.0.0.1:4"};
};

/// Runs background work for as long as it lives.
class running_work {
 public:
  explicit running_work(background_work work) : ended_(background_runner({std::move(work)}).run()) {}
  running_work(const running_work&) = delete;
  running_work& operator=(const running_work&) = delete;
  ~running_work() {
    ended_.cancel();
    ended_.wait();
  }

 private:
  xfuture<void> ended_;
};

/// The value of the one series whose line begins so.
inline std::string figure(const metric_registry& metrics, const std::string& series) {
  const std::string page = metrics.text();
  const std::size_t start = page.find('\n' + series + ' ');
  if (start == std::string::npos) return "none";
  const std::size_t value = start + series.size() + 2;
  return page.substr(value, page.find('\n', value) - value);
}

}  // namespace xf::http::test
