#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/operations.hpp>

#include "core/internal/exposition.hpp"
#include "core/internal/log_writer.hpp"
#include "core/internal/series_budget.hpp"
#include "http/internal/access.hpp"
#include "http/src/handlers/middleware/parts.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/handlers/router/route_watch.hpp"
#include "http/src/message/escape.hpp"
#include "probe.hpp"

namespace xf::http {
namespace {

using xf::detail::exposition;
using xf::detail::metric_label;
using xf::detail::usual_bounds;

constexpr clock::duration probe_interval = std::chrono::milliseconds(100);
constexpr clock::duration probe_outlasts_requests_by = std::chrono::minutes(2);

constexpr auto refusal_labels =
    std::to_array<std::string_view>({"memory", "connection_memory", "connections", "client_connections", "streams",
                                     "slow_head", "slow_body", "large_head", "malformed"});
static_assert(refusal_labels.size() == detail::refusal_causes);

// Those that this file writes itself. A request changes all of a route's figures in one step, which costs it less than
// looking up a series in each of three metrics would.
std::vector<std::string> own_names() {
  return {"http_requests_total",          "http_request_duration_seconds", "http_response_body_bytes_total",
          "http_requests_in_flight",      "xfuture_memory_limit_bytes",    "xfuture_memory_used_bytes",
          "xfuture_refusals_total",       "xfuture_log_lost_lines_total",  "process_cpu_seconds_total",
          "process_resident_memory_bytes"};
}

// All but printable ASCII is written as in a URL, since a pattern need not be UTF-8.
std::string route_label(std::string_view pattern) {
  const auto stays = [](unsigned char c) { return c >= ' ' && c < 0x7f && c != '%' && c != '"' && c != '\\'; };
  return metric_label("route", detail::escape(pattern, stays));
}

struct route_figures {
  void add_time(clock::duration time) noexcept {
    const double taken = std::chrono::duration<double>(time).count();
    ++by_time[static_cast<std::size_t>(std::ranges::lower_bound(usual_bounds, taken) - usual_bounds.begin())];
    seconds += taken;
  }

  std::map<int, std::uint64_t> by_status;
  std::array<double, usual_bounds.size() + 1> by_time{};
  double seconds = 0;
  std::uint64_t bytes = 0;
};

struct figures {
  route_figures& of(std::size_t method, std::string_view pattern) {
    auto& by_pattern = routes[method];
    const auto found = by_pattern.find(pattern);
    return found != by_pattern.end() ? found->second : by_pattern[std::string(pattern)];
  }

  void operator+=(const figures& other) {
    for (std::size_t method = 0; method < routes.size(); ++method) {
      for (const auto& [pattern, counted] : other.routes[method]) {
        route_figures& sum = of(method, pattern);
        for (const auto& [status, count] : counted.by_status) sum.by_status[status] += count;
        std::ranges::transform(sum.by_time, counted.by_time, sum.by_time.begin(), std::plus());
        sum.seconds += counted.seconds;
        sum.bytes += counted.bytes;
      }
    }
    under_way += other.under_way;
  }

  std::array<std::map<std::string, route_figures, std::less<>>, detail::known_methods.size()> routes;
  std::uint64_t under_way = 0;
};

/// One thread's share, so that threads do not wait for each other.
struct shard : std::enable_shared_from_this<shard> {
  std::mutex mutex;
  figures counted;
  clock::time_point last_request;
  bool is_probed = false;
  std::vector<const detail::memory_budget*> budgets;  // those that the registry is known to have; only to compare with
};

/// The sums of the budgets of the servers whose requests have been measured.
struct budget_figures {
  std::size_t limit = 0;
  std::size_t used = 0;
  std::array<std::uint64_t, detail::refusal_causes> refusals{};
};

xfuture<void> probe_lag(std::shared_ptr<shard> share, histogram lag, token draining) {
  const auto never_ending = make_promise<void>();
  for (;;) {
    const clock::time_point due = clock::after(probe_interval);
    const result<wait_status> woken = co_await xf::settle(xf::wait(never_ending.future, due, draining));
    const std::lock_guard guard(share->mutex);
    share->is_probed =
        woken && *woken == wait_status::timeout && due - share->last_request < probe_outlasts_requests_by;
    if (!share->is_probed) co_return;
    lag.observe(clock::now() - due);
  }
}

/// One request, from its head until this is destroyed.
class measurement : public xf::detail::pooled {
 public:
  /// The caller has counted the request as under way.
  measurement(shard& share, std::size_t method, detail::route_watch route) noexcept
      : share_(share), method_(method), route_(std::move(route)) {}
  measurement(const measurement&) = delete;
  measurement& operator=(const measurement&) = delete;
  ~measurement() {
    const clock::duration time = clock::now() - began_;
    const bytes pattern = route_.pattern();
    const std::lock_guard guard(share_.mutex);
    --share_.counted.under_way;
    try {
      route_figures& route = share_.counted.of(method_, pattern.view());
      ++route.by_status[status];
      route.add_time(time);
      route.bytes += body_bytes;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a new series can wait for its next request
    }
  }

  int status = 499;
  std::uint64_t body_bytes = 0;

 private:
  shard& share_;
  const std::size_t method_;
  const detail::route_watch route_;
  const clock::time_point began_ = detail::turn_began();
};

void expose_requests(exposition& page, const figures& all) {
  const auto for_each_route = [&](auto write) {
    for (std::size_t method = 0; method < all.routes.size(); ++method) {
      for (const auto& [pattern, route] : all.routes[method]) {
        write(metric_label("method", detail::known_methods[method]) + ',' + route_label(pattern), route);
      }
    }
  };
  page.begin("http_requests_total", "counter", "Requests that have ended. The status is 499 if the client left first.");
  for_each_route([&](const std::string& labels, const route_figures& route) {
    for (const auto& [status, count] : route.by_status) {
      page.sample(labels + ',' + metric_label("status", std::to_string(status)), static_cast<double>(count));
    }
  });
  page.begin("http_request_duration_seconds", "histogram", "From a request's head to the end of its response.");
  for_each_route([&](const std::string& labels, const route_figures& route) {
    page.sample(labels, usual_bounds, route.by_time, route.seconds);
  });
  page.begin("http_response_body_bytes_total", "counter", "Bytes of response bodies that were sent.");
  for_each_route([&](const std::string& labels, const route_figures& route) {
    page.sample(labels, static_cast<double>(route.bytes));
  });
  page.begin("http_requests_in_flight", "gauge", "Requests that have not ended.");
  page.sample("", static_cast<double>(all.under_way));
}

void expose_budgets(exposition& page, const budget_figures& all) {
  page.begin("xfuture_memory_limit_bytes", "gauge", "How much memory peers may make the server hold.");
  page.sample("", static_cast<double>(all.limit));
  page.begin("xfuture_memory_used_bytes", "gauge", "How much of that they do.");
  page.sample("", static_cast<double>(all.used));
  page.begin("xfuture_refusals_total", "counter", "Connections and requests that a limit of the server turned away.");
  for (std::size_t cause = 0; cause < all.refusals.size(); ++cause) {
    page.sample(metric_label("cause", refusal_labels[cause]), static_cast<double>(all.refusals[cause]));
  }
}

void expose_logs(exposition& page) {
  using xf::detail::log_kind;
  page.begin("xfuture_log_lost_lines_total", "counter", "Lines that a failing or blocked destination did not take.");
  for (const auto& [name, kind] : {std::pair("access", log_kind::access), std::pair("messages", log_kind::messages)}) {
    page.sample(metric_label("log", name), static_cast<double>(xf::detail::lost_log_lines(kind)));
  }
}

void expose_process(exposition& page) {
  page.begin("process_cpu_seconds_total", "counter", "User and system CPU time.");
  page.sample("", static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  long total_pages = 0;
  long resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> total_pages >> resident_pages)) return;
  page.begin("process_resident_memory_bytes", "gauge", "Resident memory.");
  page.sample("", static_cast<double>(resident_pages * ::sysconf(_SC_PAGESIZE)));
}

}  // namespace

class metrics::registry final : public xf::detail::series_budget {
 public:
  class recorder;

  xf::histogram lag;  // set once, before any request

  bool admit(std::size_t bytes) noexcept override {
    const std::lock_guard guard(mutex_);
    if (!budgets_.empty() && !budgets_.front().try_set_lasting(series_bytes_ + bytes)) return false;
    series_bytes_ += bytes;
    return true;
  }

  shard& own_shard() {
    struct remembered {
      std::uint64_t registry_number;
      shard* share;
    };
    static constinit thread_local std::array<remembered, 8> recent{};
    remembered& found = recent[number_ % recent.size()];
    if (found.registry_number == number_) return *found.share;
    const std::lock_guard guard(mutex_);
    const std::thread::id thread = std::this_thread::get_id();
    if (!shards_.contains(thread)) shards_.emplace(thread, std::make_shared<shard>());
    found = {number_, shards_[thread].get()};
    return *found.share;
  }

  void watch(detail::memory_account& account, shard& seen_by) {
    const std::lock_guard guard(mutex_);
    forget_ended_servers();
    detail::account_handle root = account.root();
    if (std::ranges::find(budgets_, root, &detail::memory_charge::account) == budgets_.end())
      budgets_.emplace_back(std::move(root));
    budgets_.front().set(series_bytes_);
    const std::lock_guard shard_guard(seen_by.mutex);
    seen_by.budgets.push_back(&account.budget());
  }

  figures sum() {
    figures all;
    const std::lock_guard guard(mutex_);
    for (const auto& [thread, share] : shards_) {
      const std::lock_guard shard_guard(share->mutex);
      all += share->counted;
    }
    return all;
  }

  std::optional<budget_figures> sum_of_budgets() {
    const std::lock_guard guard(mutex_);
    forget_ended_servers();
    if (budgets_.empty() && !of_ended_servers_) return std::nullopt;
    budget_figures all = of_ended_servers_.value_or(budget_figures());
    for (const detail::memory_charge& each : budgets_) {
      const detail::memory_budget& budget = each.account()->budget();
      all.limit += budget.limit();
      all.used += budget.used.load(std::memory_order_relaxed);
      add_refusals(all, budget);
    }
    return all;
  }

 private:
  static std::uint64_t next_number() noexcept {
    static constinit std::atomic<std::uint64_t> latest{0};
    return ++latest;
  }

  static void add_refusals(budget_figures& sum, const detail::memory_budget& budget) noexcept {
    for (std::size_t cause = 0; cause < sum.refusals.size(); ++cause) {
      sum.refusals[cause] += budget.refusals[cause].load(std::memory_order_relaxed);
    }
  }

  // Their refusals stay, since a counter must not fall.
  void forget_ended_servers() {
    std::erase_if(budgets_, [&](const detail::memory_charge& each) {
      const detail::account_handle& root = each.account();
      if (!root->has_one_handle()) return false;
      add_refusals(of_ended_servers_ ? *of_ended_servers_ : of_ended_servers_.emplace(), root->budget());
      for (const auto& [thread, share] : shards_) {
        const std::lock_guard shard_guard(share->mutex);
        std::erase(share->budgets, &root->budget());
      }
      return true;
    });
    if (!budgets_.empty()) budgets_.front().set(series_bytes_);
  }

  const std::uint64_t number_ = next_number();
  std::mutex mutex_;
  std::map<std::thread::id, std::shared_ptr<shard>> shards_;
  std::vector<detail::memory_charge> budgets_;  // the oldest server is charged for the series
  std::size_t series_bytes_ = 0;
  std::optional<budget_figures> of_ended_servers_;
};

class metrics::registry::recorder final : public detail::filter {
 public:
  explicit recorder(std::shared_ptr<registry> all) noexcept : all_(std::move(all)) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& steps) override {
    detail::route_watch route(incoming);
    shard& share = all_->own_shard();
    auto made = std::make_unique<measurement>(share, detail::index_of_method(incoming.method()), std::move(route));
    begin(share, incoming);
    steps.add([measured = std::move(made)](response& answer) mutable {
      measured->status = answer.status();
      detail::access::hooks_of(answer).add(
          [sent = std::move(measured)](const send_report& report) { sent->body_bytes = report.body_bytes; });
    });
    return std::nullopt;
  }

 private:
  void begin(shard& share, const request& incoming) const {
    detail::memory_account* const account = detail::access::data_of(incoming).account.get();
    std::unique_lock guard(share.mutex);
    ++share.counted.under_way;
    share.last_request = detail::turn_began();
    const bool was_probed = std::exchange(share.is_probed, true);
    const bool is_new_server =
        account != nullptr && std::ranges::find(share.budgets, &account->budget()) == share.budgets.end();
    guard.unlock();
    if (!was_probed) {
      const local_scope fresh = task_locals().enter();
      static_cast<void>(probe_lag(share.shared_from_this(), all_->lag, incoming.draining()));
    }
    if (is_new_server) all_->watch(*account, share);
  }

  const std::shared_ptr<registry> all_;
};

metrics::metrics() : metrics(std::make_shared<registry>()) {}

metrics::metrics(const std::shared_ptr<registry>& made) : metric_registry(own_names(), made), registry_(made) {
  registry_->lag = histogram("xfuture_loop_lag_seconds", "How late a timer fires that each loop sets every 100 ms.");
}

middleware metrics::recorder() const { return detail::make_filter<registry::recorder>(registry_); }

handler metrics::page() const {
  return detail::as_probe([self = *this] {
    return response(200, self.text()).with_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  });
}

std::string metrics::text() const {
  exposition page;
  expose_requests(page, registry_->sum());
  if (const std::optional<budget_figures> budgets = registry_->sum_of_budgets()) expose_budgets(page, *budgets);
  expose_logs(page);
  expose_process(page);
  return page.take() + metric_registry::text();
}

}  // namespace xf::http
