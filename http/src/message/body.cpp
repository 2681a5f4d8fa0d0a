#include <xfuture/http/body.hpp>

#include <atomic>
#include <memory>
#include <string>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/detail/follower.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"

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
    reading->source = xf::detail::call_as_future(next_);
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

xf::error too_large(std::uint64_t limit, bool from_client) {
  if (from_client) return detail::body_too_large(limit);
  return {error_kind::range, "read a body", "it is larger than " + std::to_string(limit) + " bytes"};
}

// It reserves nothing by the announced size, which costs a peer nothing to claim.
xfuture<bytes> gather(counted<body_source> source, std::size_t limit, bool from_client) {
  bytes only_piece;
  std::string joined;
  detail::memory_charge charge(source->account());
  source->note_use(detail::body_use::gathered);
  while (piece next = co_await source->read()) {
    if (next->size() > limit - only_piece.size() - joined.size()) too_large(limit, from_client).raise();
    charge.require(charge.size() + next->size());
    if (only_piece.empty() && joined.empty()) {
      only_piece = std::move(*next);
    } else {
      joined.append(only_piece.view()).append(next->view());
      only_piece = bytes();
    }
  }
  charge.leave_with_request();
  if (joined.empty()) co_return only_piece;
  co_return bytes(std::move(joined));
}

}  // namespace

xf::error detail::access::too_large(const body& content, std::uint64_t limit) {
  return http::too_large(limit, content.from_client_);
}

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

xfuture<bytes> body::read_all(std::size_t limit) {
  if (size().value_or(0) > limit) return failed<bytes>(too_large(limit, from_client_));
  if (!source_) return resolved(std::move(data_));
  const auto start = [source = source_, limit, from_client = from_client_] {
    return gather(source, limit, from_client);
  };
  return detail::start_near(source_.get(), start);
}

headers body::find_trailers() const { return trailers_ != nullptr ? *trailers_ : source_->trailers(); }

void body::set_trailers(headers trailers) {
  if (!trailers.empty()) trailers_ = std::make_unique<headers>(std::move(trailers));
}

}  // namespace xf::http
