#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/operations.hpp>

#include "core/internal/log_writer.hpp"
#include "exposition.hpp"
#include "probe.hpp"

namespace xf::http {
namespace {

constexpr clock::duration probe_interval = std::chrono::milliseconds(100);
constexpr clock::duration probe_outlasts_requests_by = std::chrono::minutes(2);

// A client may send any word as a method, and each would be a series of its own.
std::string_view method_label(std::string_view method) {
  constexpr std::array<std::string_view, 9> known = {"GET",     "HEAD",    "POST",  "PUT",  "DELETE",
                                                     "CONNECT", "OPTIONS", "TRACE", "PATCH"};
  const auto* const found = std::ranges::find(known, method);
  return found != known.end() ? *found : "other";
}

struct route_figures {
  std::map<int, std::uint64_t> by_status;
  detail::histogram times;
  std::uint64_t bytes = 0;
};

struct figures {
  void operator+=(const figures& other) {
    for (const auto& [key, counted] : other.routes) {
      route_figures& sum = routes[key];
      for (const auto& [status, count] : counted.by_status) sum.by_status[status] += count;
      sum.times += counted.times;
      sum.bytes += counted.bytes;
    }
    lag += other.lag;
    under_way += other.under_way;
  }

  std::map<std::pair<std::string_view, std::string>, route_figures> routes;  // by method and pattern
  detail::histogram lag;
  std::uint64_t under_way = 0;
};

/// One thread's share, so that threads do not wait for each other.
struct shard {
  std::mutex mutex;
  figures counted;
  clock::time_point last_request;
  bool is_probed = false;
};

xfuture<void> probe_lag(std::shared_ptr<shard> share, token draining) {
  const auto never_ending = make_promise<void>();
  for (;;) {
    const clock::time_point due = clock::after(probe_interval);
    const result<wait_status> woken = co_await xf::settle(xf::wait(never_ending.future, due, draining));
    const std::lock_guard guard(share->mutex);
    share->is_probed =
        woken && *woken == wait_status::timeout && due - share->last_request < probe_outlasts_requests_by;
    if (!share->is_probed) co_return;
    share->counted.lag.add(clock::now() - due);
  }
}

/// One request, from its head until `finish`.
class measurement {
 public:
  measurement(std::shared_ptr<shard> share, const request& incoming)
      : share_(std::move(share)), key_(method_label(incoming.method()), incoming.route()) {
    std::unique_lock guard(share_->mutex);
    ++share_->counted.under_way;
    share_->last_request = began_;
    if (std::exchange(share_->is_probed, true)) return;
    guard.unlock();
    static_cast<void>(probe_lag(share_, incoming.draining()));
  }
  measurement(const measurement&) = delete;
  measurement& operator=(const measurement&) = delete;
  ~measurement() = default;

  void set_route(std::string_view pattern) {
    const std::lock_guard guard(share_->mutex);
    key_.second = pattern;
  }

  void finish(int status, std::uint64_t bytes) {
    const std::lock_guard guard(share_->mutex);
    --share_->counted.under_way;
    route_figures& route = share_->counted.routes[key_];
    ++route.by_status[status];
    route.times.add(clock::now() - began_);
    route.bytes += bytes;
  }

 private:
  std::shared_ptr<shard> share_;
  std::pair<std::string_view, std::string> key_;
  clock::time_point began_ = clock::now();
};

void expose_requests(detail::exposition& page, const figures& all) {
  const auto for_each_route = [&](auto write) {
    for (const auto& [key, route] : all.routes) {
      write(detail::metric_label("method", key.first) + ',' + detail::metric_label("route", key.second), route);
    }
  };
  page.begin("http_requests_total", "counter", "Requests that have ended. The status is 499 if the client left first.");
  for_each_route([&](const std::string& labels, const route_figures& route) {
    for (const auto& [status, count] : route.by_status) {
      page.sample(labels + ',' + detail::metric_label("status", std::to_string(status)), static_cast<double>(count));
    }
  });
  page.begin("http_request_duration_seconds", "histogram", "From a request's head to the end of its response.");
  for_each_route([&](const std::string& labels, const route_figures& route) { page.sample(labels, route.times); });
  page.begin("http_response_body_bytes_total", "counter", "Bytes of response bodies that were sent.");
  for_each_route([&](const std::string& labels, const route_figures& route) {
    page.sample(labels, static_cast<double>(route.bytes));
  });
  page.begin("http_requests_in_flight", "gauge", "Requests that have not ended.");
  page.sample("", static_cast<double>(all.under_way));
  page.begin("xfuture_loop_lag_seconds", "histogram", "How late a timer fires that each loop sets every 100 ms.");
  page.sample("", all.lag);
}

void expose_logs(detail::exposition& page) {
  using xf::detail::log_kind;
  page.begin("xfuture_log_lost_lines_total", "counter", "Lines that a failing or blocked destination did not take.");
  for (const auto& [name, kind] : {std::pair("access", log_kind::access), std::pair("messages", log_kind::messages)}) {
    page.sample(detail::metric_label("log", name), static_cast<double>(xf::detail::lost_log_lines(kind)));
  }
}

void expose_process(detail::exposition& page) {
  page.begin("process_cpu_seconds_total", "counter", "User and system CPU time.");
  page.sample("", static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  long total_pages = 0;
  long resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> total_pages >> resident_pages)) return;
  page.begin("process_resident_memory_bytes", "gauge", "Resident memory.");
  page.sample("", static_cast<double>(resident_pages * ::sysconf(_SC_PAGESIZE)));
}

}  // namespace

class metrics::registry {
 public:
  std::shared_ptr<shard> own_shard() {
    const std::thread::id thread = std::this_thread::get_id();
    if (const std::shared_lock reading(mutex_); shards_.contains(thread)) return shards_.at(thread);
    auto made = std::make_shared<shard>();
    const std::lock_guard writing(mutex_);
    return shards_[thread] = std::move(made);
  }

  figures sum() {
    figures all;
    const std::shared_lock reading(mutex_);
    for (const auto& [thread, share] : shards_) {
      const std::lock_guard guard(share->mutex);
      all += share->counted;
    }
    return all;
  }

 private:
  std::shared_mutex mutex_;
  std::map<std::thread::id, std::shared_ptr<shard>> shards_;
};

metrics::metrics() : registry_(std::make_shared<registry>()) {}

middleware metrics::recorder() const {
  return [all = registry_](request incoming, next rest) -> xfuture<response> {
    const auto measured = std::make_shared<measurement>(all->own_shard(), incoming);
    try {
      incoming.on_route([measured](std::string_view pattern) { measured->set_route(pattern); });
      response answer = co_await rest.answer(std::move(incoming));
      answer.on_finished(
          [measured, status = answer.status()](const send_report& sent) { measured->finish(status, sent.body_bytes); });
      co_return answer;
    } catch (...) {
      measured->finish(499, 0);
      throw;
    }
  };
}

handler metrics::page() const {
  return detail::as_probe([self = *this] {
    return response(200, self.text()).with_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  });
}

std::string metrics::text() const {
  detail::exposition page;
  expose_requests(page, registry_->sum());
  expose_logs(page);
  expose_process(page);
  return page.take();
}

}  // namespace xf::http
