#include "api/src/tracing/span_queue.hpp"

#include <algorithm>

namespace xf::api::detail {

void span_queue::follow(const http::request& incoming) {
  if (!wants_request_.load(std::memory_order_relaxed)) return;
  const std::lock_guard guard(mutex_);
  claim_.emplace(incoming).try_resize(bytes_);
  wants_request_ = false;
}

bool span_queue::add(std::string_view span) {
  // Collectors take 4 MiB at least. A small queue must still have room for the next batch while one is being sent.
  const std::size_t full_batch = std::min(std::size_t{1024} * 1024, max_bytes_ / 4);
  const std::lock_guard guard(mutex_);
  if (is_closed_ || span.size() >= max_bytes_ - bytes_) return false;
  if (claim_ && !claim_->try_resize(bytes_ + span.size() + 1)) {
    seal_last();  // sending makes room
    return false;
  }
  if (is_last_open_ && batches_.back()->spans.size() + span.size() >= full_batch) seal_last();
  if (is_last_open_) {
    std::string& spans = batches_.back()->spans;
    spans.reserve(spans.size() + span.size() + 1);
    spans.append(",").append(span);
    ++batches_.back()->count;
    bytes_ += span.size() + 1;
  } else {
    auto begun = std::make_shared<span_batch>();
    begun->spans = span;
    begun->count = 1;
    batches_.push_back(std::move(begun));
    is_last_open_ = true;
    bytes_ += span.size();
    has_news_.set();
  }
  return true;
}

xfuture<void> span_queue::flush() {
  std::unique_lock guard(mutex_);
  if (batches_.empty()) return resolved();
  seal_last();
  const event finished = batches_.back()->finished;
  guard.unlock();
  return finished.wait();
}

void span_queue::close() noexcept {
  const std::lock_guard guard(mutex_);
  is_closed_ = true;
  seal_last();
  has_news_.set();
  closed_.set();
}

std::shared_ptr<span_batch> span_queue::oldest() const {
  const std::lock_guard guard(mutex_);
  return batches_.empty() ? nullptr : batches_.front();
}

void span_queue::seal_oldest() noexcept {
  const std::lock_guard guard(mutex_);
  if (batches_.size() == 1) seal_last();
}

void span_queue::finish_oldest() noexcept {
  std::unique_lock guard(mutex_);
  const std::shared_ptr<span_batch> batch = std::move(batches_.front());
  batches_.pop_front();
  bytes_ -= batch->spans.size();
  if (claim_) claim_->try_resize(bytes_);
  wants_request_ = true;
  if (batches_.empty() && !is_closed_) has_news_.reset();
  guard.unlock();
  batch->finished.set();
}

void span_queue::seal_last() noexcept {
  if (std::exchange(is_last_open_, false)) batches_.back()->sealed.set();
}

}  // namespace xf::api::detail
