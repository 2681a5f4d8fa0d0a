#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <xfuture/core/event.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/http/parsing.hpp>

namespace xf::api::detail {

/// Encoded spans that go to the collector in one request.
struct span_batch {
  std::string spans;  ///< with commas between them
  std::size_t count = 0;
  event sealed;  ///< from then on it does not change
  event finished;
};

/// The batches that have yet to be sent, within a limit of bytes. Any thread adds spans, and one sender takes them.
class span_queue {
 public:
  explicit span_queue(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Has the queue count in the memory budget of this request's server. It looks at one request for each batch.
  void follow(const http::request& incoming);
  /// False if there is no room for it.
  bool add(std::string_view span);
  /// Seals what is queued, and resolves once that has finished.
  xfuture<void> flush();
  /// Seals what is queued, and takes no more.
  void close() noexcept;
  xfuture<void> closed() const { return closed_.wait(); }

  /// Resolves once there is a batch, or the queue is closed.
  xfuture<void> news() const { return has_news_.wait(); }
  /// Null if there is none. It stays in the queue, and counts against the limit, until `finish_oldest`.
  std::shared_ptr<span_batch> oldest() const;
  void seal_oldest() noexcept;
  void finish_oldest() noexcept;

 private:
  void seal_last() noexcept;

  const std::size_t max_bytes_;
  // Only the sender waits for these two and for a batch's `sealed`, so they may be set under the lock.
  event has_news_;
  event closed_;
  std::atomic<bool> wants_request_{true};
  mutable std::mutex mutex_;  // for all below, and for a batch until it is sealed
  std::deque<std::shared_ptr<span_batch>> batches_;
  std::size_t bytes_ = 0;
  std::optional<http::lasting_claim> claim_;
  bool is_closed_ = false;
  bool is_last_open_ = false;
};

}  // namespace xf::api::detail
