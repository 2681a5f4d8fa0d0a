#include <atomic>
#include <memory>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/event.hpp>
#include <xfuture/core/semaphore.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "parts.hpp"

namespace xf::http {
namespace {

// Both counts share one word, so a request that need not wait takes no lock.
class request_places {
 public:
  enum class admission : std::uint8_t { runs, waits, refused };

  explicit request_places(const concurrency_limit_options& options)
      : max_running_(std::min<std::uint64_t>(options.max_running, INT32_MAX)),
        max_in_all_(max_running_ + std::min<std::uint64_t>(options.max_waiting, INT32_MAX)) {}

  admission enter() noexcept {
    for (std::uint64_t counts = counts_.load();;) {
      if ((counts / one_waiting) + (counts % one_waiting) >= max_in_all_) return admission::refused;
      const bool runs = counts < max_running_;
      if (counts_.compare_exchange_weak(counts, counts + (runs ? 1 : one_waiting))) {
        return runs ? admission::runs : admission::waits;
      }
    }
  }

  // Only the first in line watches for a free place.
  xfuture<void> wait_for_turn() {
    const permit first = co_await line_.lock();
    for (freed_.reset(); counts_.load() % one_waiting == max_running_; freed_.reset()) co_await freed_.wait();
    counts_ -= one_waiting - 1;
  }

  void leave(admission as) noexcept {
    if (as == admission::waits) {
      counts_ -= one_waiting;
    } else if (as == admission::runs && counts_.fetch_sub(1) >= one_waiting) {
      freed_.set();
    }
  }

 private:
  static constexpr std::uint64_t one_waiting = std::uint64_t{1} << 32U;

  const std::uint64_t max_running_;
  const std::uint64_t max_in_all_;
  std::atomic<std::uint64_t> counts_{0};
  const xf::mutex line_;
  const xf::event freed_;
};

struct held_place {
  explicit held_place(request_places& among) noexcept : places(among), as(among.enter()) {}
  held_place(const held_place&) = delete;
  held_place& operator=(const held_place&) = delete;
  ~held_place() { places.leave(as); }

  request_places& places;
  request_places::admission as;
};

}  // namespace

middleware concurrency_limit(const concurrency_limit_options& options) {
  detail::require_option(options.max_running != 0, "concurrency_limit", "max_running is zero");
  return [places = std::make_shared<request_places>(options)](request incoming, next rest) -> xfuture<response> {
    using admission = request_places::admission;
    held_place held(*places);
    if (held.as == admission::refused) {
      co_return response(error(503, "too many requests are under way")).with_header("Retry-After", "1");
    }
    if (held.as == admission::waits) co_await places->wait_for_turn();
    held.as = admission::runs;
    co_return co_await rest(std::move(incoming));
  };
}

}  // namespace xf::http
