#include <xfuture/http/body.hpp>

#include <algorithm>
#include <atomic>
#include <memory>

#include <xfuture/core/detail/follower.hpp>

#include "http/internal/access.hpp"

namespace xf::http {
namespace {

using detail::body_source;
using detail::counted;
using detail::piece;

class pulled_body final : public detail::counted_source {
 public:
  pulled_body(unique_function<xfuture<piece>()> next, std::optional<std::uint64_t> size) noexcept
      : next_(std::move(next)), left_(size) {}

 private:
  // Counts the piece off, and keeps the function alive while its future is pending.
  class pending_read final : public xf::detail::follower<piece> {
   public:
    explicit pending_read(pulled_body& body) : body_(&body) {}

    xfuture<piece> source;

   private:
    void source_ended() noexcept override {
      auto& body = static_cast<pulled_body&>(*body_);
      body.note(source);
      body.reading_.store(false, std::memory_order_release);
      xf::detail::forward_ending(source, out_);
    }

    counted<body_source> body_;
  };

  xfuture<piece> read() override {
    if (reading_.load(std::memory_order_acquire)) return failed<piece>(detail::overlapping_read());
    if (ended_) return resolved(piece());
    auto reading = std::make_unique<pending_read>(*this);
    reading_.store(true, std::memory_order_relaxed);
    {
      const local_scope inherited = locals.enter();
      reading->source = xf::detail::call_as_future(next_);
    }
    pending_read* const started = reading.release();
    return started->follow(started->source, xf::detail::cancellation::forward);
  }

  std::optional<std::uint64_t> size() const noexcept override { return left_; }

  void note(const xfuture<piece>& ended) noexcept {
    if (!ended.valid() || !xf::detail::access::state_of(ended)->readable()) return;
    const piece& given = ended.get();
    ended_ = !given;
    if (given && left_) *left_ -= std::min<std::uint64_t>(*left_, given->size());
  }

  unique_function<xfuture<piece>()> next_;
  std::optional<std::uint64_t> left_;
  std::atomic<bool> reading_{false};
  bool ended_ = false;
};

}  // namespace

void detail::retain(body_source& source) noexcept { source.add_reference(); }
void detail::release(body_source& source) noexcept { source.drop_reference(); }

body body::from_reader(unique_function<xfuture<piece>()> next, std::optional<std::uint64_t> size) {
  if (!next) detail::refuse_empty_callable("body::from_reader");
  return detail::access::adopt(new pulled_body(std::move(next), size));
}

std::optional<std::uint64_t> body::size() const noexcept { return source_ ? source_->size() : data_.size(); }

xfuture<piece> body::read() {
  if (source_) return source_->read();
  xfuture<piece> all = resolved(data_.empty() ? piece() : piece(data_));
  data_ = bytes();
  return all;
}

headers body::find_trailers() const { return trailers_ != nullptr ? *trailers_ : source_->trailers(); }

void body::set_trailers(headers trailers) {
  if (!trailers.empty()) trailers_ = std::make_unique<headers>(std::move(trailers));
}

}  // namespace xf::http
