#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>

#include <xfuture/api/tracing.hpp>
#include <xfuture/http/client.hpp>

#include "api/src/tracing/otlp.hpp"
#include "api/src/tracing/span_queue.hpp"

namespace xf::api::detail {

/// Sends a queue's batches to the collector, one at a time, and accounts for every span that does not get there.
class span_sender {
 public:
  /// Throws an `argument` error for an endpoint that is no URL.
  explicit span_sender(const tracing_options& options);

  /// These two are for any thread.
  span_queue& queue() noexcept { return queue_; }
  void note_dropped() noexcept;

  /// The work of its thread. It returns when the queue has been closed, and is empty or has run out of time.
  void run() noexcept;

 private:
  xfuture<void> send_batches();
  xfuture<void> send(const span_batch& batch);
  void note_failed(std::size_t count, std::string_view reason);
  void report_losses(bool is_last);

  span_queue queue_;
  const otlp_envelope envelope_;
  const std::string url_;
  const http::client client_;
  const clock::duration interval_;
  const clock::duration shutdown_timeout_;
  counter sent_;
  counter dropped_;
  counter failed_;

  // Since the last report.
  std::atomic<std::size_t> unreported_drops_{0};
  std::size_t unreported_failures_ = 0;
  std::string last_failure_;
  clock::time_point next_report_ = clock::time_point::min();
};

}  // namespace xf::api::detail
