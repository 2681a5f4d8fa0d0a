// Times the future's own operations beside their peers, and prints a Markdown table.

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <CLI/CLI.hpp>

#include "bench/futures/workloads.hpp"

namespace bench {
namespace {

using workload = outcome (*)(number count);

struct match {
  std::string_view key;
  std::string_view name;
  std::string_view peer_name;
  workload ours;
  workload peer;
};

template <auto Workload, auto Setting>
outcome with(number count) {
  return Workload(count, Setting);
}

constexpr std::array<match, 7> matches = {{
    {"call", "nested coroutine call", "asio::awaitable", ours::nested_call, peers::nested_call},
    {"rendezvous", "channel hand-off, capacity 0", "asio::experimental::channel", with<ours::channel, 0>,
     with<peers::channel, 0>},
    {"channel", "channel hand-off, capacity 64", "asio::experimental::channel", with<ours::channel, 64>,
     with<peers::channel, 64>},
    {"promise", "promise, resolve and read", "std::future", ours::promise, peers::promise},
    {"switch", "job switch", "boost::fibers", ours::job_switch, peers::job_switch},
    {"pool", "pool submission, one at a time", "asio::thread_pool", with<ours::pool, 1>, with<peers::pool, 1>},
    {"batch", "pool submission, 1000 at a time", "asio::thread_pool", with<ours::pool, 1000>, with<peers::pool, 1000>},
}};

double nanoseconds_each(workload run, number count) {
  const outcome done = run(count);
  if (done.sum != count * (count - 1) / 2) throw std::runtime_error("a workload lost or repeated a number");
  return static_cast<double>(done.time.count()) / static_cast<double>(count);
}

// Also warms both sides up.
number count_for(const match& both, double seconds) {
  constexpr number trial = 5000;
  constexpr double most = 1e9;  // so that the sum fits
  const double slower = std::max(nanoseconds_each(both.ours, trial), nanoseconds_each(both.peer, trial));
  return std::max(trial, static_cast<number>(std::min(seconds * 1e9 / slower, most)));
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], position - std::floor(position));
}

void compare(const match& both, int pairs, double seconds) {
  const number count = count_for(both, seconds);
  std::vector<double> ours;
  std::vector<double> peer;
  std::vector<double> ratios;
  for (int pair = 0; pair < pairs; ++pair) {
    // Taking turns to go first cancels a steady drift in the machine's speed.
    if (pair % 2 == 0) ours.push_back(nanoseconds_each(both.ours, count));
    peer.push_back(nanoseconds_each(both.peer, count));
    if (pair % 2 != 0) ours.push_back(nanoseconds_each(both.ours, count));
    ratios.push_back(ours.back() / peer.back());
  }
  std::cout << std::fixed << std::setprecision(1) << "| " << both.name << " | `" << both.peer_name << "` | "
            << quantile(ours, 0.5) << " | " << quantile(peer, 0.5) << " | " << std::setprecision(2)
            << quantile(ratios, 0.5) << " | " << quantile(ratios, 0.25) << " to " << quantile(ratios, 0.75) << " |\n"
            << std::flush;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  int pairs = 20;
  double seconds = 0.1;
  std::vector<std::string> keys;
  keys.reserve(std::size(bench::matches));
  for (const bench::match& each : bench::matches) keys.emplace_back(each.key);

  CLI::App flags("Times the future's own operations beside their peers, in nanoseconds each");
  flags.add_option("--pairs", pairs, "pairs of runs for each case")->check(CLI::Range(1, 10000))->capture_default_str();
  flags.add_option("--seconds", seconds, "length of the slower side's run")
      ->check(CLI::Range(0.001, 60.0))
      ->capture_default_str();
  flags.add_option("--cases", keys, "default: all")->check(CLI::IsMember(keys));
  CLI11_PARSE(flags, argc, argv);

  // The C library skips atomic operations until there has been a second thread, so a case would depend on those before.
  std::thread([] {}).join();
  std::cout << "| Case | Peer | xfuture, ns | Peer, ns | xfuture/peer | Quartiles |\n|---|---|--:|--:|--:|--:|\n";
  for (const bench::match& each : bench::matches) {
    if (std::ranges::count(keys, each.key) != 0) compare(each, pairs, seconds);
  }
} catch (const std::exception& failure) {
  std::cerr << "bench_futures: " << failure.what() << '\n';
  return 1;
}
