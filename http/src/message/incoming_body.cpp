#include "http/internal/incoming_body.hpp"

#include "core/internal/loop_operation.hpp"
#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"

namespace xf::http::detail {

class incoming_body::pending_read final : public xf::detail::loop_operation<piece> {
 public:
  explicit pending_read(incoming_body& body) : loop_operation(body.loop()), body_(&body) {}

 private:
  incoming_body& body() const noexcept { return static_cast<incoming_body&>(*body_); }
  std::string describe() const override { return "read a body"; }

  void start() noexcept override {
    incoming_body& source = body();
    if (source.wanted()) return fail(overlapping_read());
    source.reader_ = this;
    source.hand_over();
    if (source.wanted() && source.feed_ != nullptr) source.feed_->on_body_wanted();
  }

  void withdraw() noexcept override {
    if (body().reader_ == this) body().reader_ = nullptr;
  }

  counted<body_source> body_;
};

incoming_body::incoming_body(xf::detail::loop_core& owner, body_feed& feed, piece_queue arrived,
                             std::optional<std::uint64_t> announced, limits initial, account_handle account) noexcept
    : loop_object(owner),
      feed_(&feed),
      unread_(std::move(arrived)),
      arrived_(unread_.size()),
      account_(std::move(account)),
      announced_(announced),
      least_rate_(initial.least_rate),
      size_limit_(initial.size),
      stall_limit_(initial.stall) {}

std::optional<xf::error> incoming_body::excess() const noexcept {
  const std::uint64_t limit = size_limit_.load(std::memory_order_relaxed);
  if (announced_.value_or(arrived_) <= limit) return std::nullopt;
  return body_too_large(limit);
}

void incoming_body::hand_over() noexcept {
  if (reader_ == nullptr || reader_->cancel_requested()) return;
  if (const std::optional<xf::error> refusal = excess()) return reader_->fail(*refusal);
  if (!unread_.empty()) {
    if (feed_ != nullptr && feed_->holds_body_back()) return;
    bytes taken = unread_.take();
    given_.fetch_add(taken.size(), std::memory_order_relaxed);
    if (feed_ != nullptr) feed_->on_body_taken(taken.size());
    reader_->resolve(std::move(taken));
  } else if (failure_) {
    reader_->fail(xf::error(*failure_));
  } else if (feed_ == nullptr) {
    read_to_end_.store(true, std::memory_order_release);
    reader_->resolve();
  }
}

void incoming_body::finish(headers trailers) noexcept {
  trailers_ = std::move(trailers);
  feed_ = nullptr;
  retire();
  hand_over();
}

void incoming_body::fail(const xf::error& why) noexcept {
  failure_ = why;
  finish({});
}

xfuture<piece> incoming_body::read() { return (new pending_read(*this))->launch(); }

std::optional<std::uint64_t> incoming_body::size() const noexcept {
  if (!announced_) return std::nullopt;
  return *announced_ - given_.load(std::memory_order_relaxed);
}

headers incoming_body::trailers() const { return read_to_end_.load(std::memory_order_acquire) ? trailers_ : headers(); }

std::optional<loop_handle> incoming_body::home() const noexcept {
  return loop_handle(counted<xf::detail::loop_core>(&loop()));
}

void incoming_body::set_limits(std::optional<std::uint64_t> size, std::optional<clock::duration> stall) noexcept {
  if (size) size_limit_.store(*size, std::memory_order_relaxed);
  if (stall) stall_limit_.store(*stall, std::memory_order_relaxed);
}

void incoming_body::on_last_handle() noexcept {
  if (feed_ == nullptr) return;
  std::exchange(feed_, nullptr)->on_body_dropped();
  retire();
}

}  // namespace xf::http::detail
