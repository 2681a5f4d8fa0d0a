#pragma once

#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>
#include <string_view>

namespace client_load {

struct plan {
  std::string url;
  std::size_t connections = 64;
  std::size_t body_size = 0;
  double seconds = 0.5;
};

/// Checks and counts the answers, and measures this process's CPU time once the connections are warm.
class tally {
 public:
  explicit tally(const plan& asked) : asked_(asked) {}

  /// Returns whether to send another request.
  bool note(long status, std::string_view body) {
    if (status != 200) throw std::runtime_error("a wrong answer came");
    return note(body);
  }
  bool note(std::string_view body) {
    if (body.size() != asked_.body_size) throw std::runtime_error("a wrong answer came");
    if (over_) return false;
    ++answers_;
    if (answers_ == warm_up()) start_ = reading::now();
    if (answers_ <= warm_up() || answers_ % 64 != 0 || seconds_on(CLOCK_MONOTONIC) - start_.wall < asked_.seconds)
      return true;
    end_ = reading::now();
    over_ = true;
    return false;
  }

  void print() const {
    const double cpu = end_.cpu - start_.cpu;
    std::printf("{\"cpu_us\": %.3f, \"busy\": %.3f}\n", cpu * 1e6 / static_cast<double>(answers_ - warm_up()),
                cpu / (end_.wall - start_.wall));
  }

 private:
  static double seconds_on(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
  }

  struct reading {
    static reading now() { return {seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_PROCESS_CPUTIME_ID)}; }

    double wall;
    double cpu;
  };

  std::size_t warm_up() const { return 500 + (asked_.connections * 20); }

  const plan& asked_;
  std::size_t answers_ = 0;
  reading start_{};
  reading end_{};
  bool over_ = false;
};

void run_xfuture(const plan& asked, tally& count);
void run_libcurl(const plan& asked, tally& count);

}  // namespace client_load
