#include <xfuture/http/body.hpp>

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/detail/follower.hpp>
#include <xfuture/core/time.hpp>

#include "http/internal/access.hpp"
#include "http/internal/offloaded_work.hpp"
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

xf::error too_large(std::uint64_t limit, bool from_client) {
  if (from_client) return detail::body_too_large(limit);
  return {error_kind::range, "read a body", "it is larger than " + std::to_string(limit) + " bytes"};
}

// Pieces in blocks that are full, so that a body grows without being moved. One piece is kept without a copy.
class block_list {
 public:
  static constexpr std::size_t block_size = xf::detail::pool_largest - sizeof(xf::detail::byte_block);

  explicit block_list(detail::account_handle account) noexcept : charge_(std::move(account)) {}

  std::size_t size() const noexcept { return size_; }
  bool is_one_block() const noexcept { return full_.empty(); }

  /// `expected` more bytes are said to follow.
  void append(bytes data, std::uint64_t expected) {
    if (size_ == 0) {
      charge_.require(data.size());
      size_ = data.size();
      only_piece_ = std::move(data);
      return;
    }
    size_ += data.size();
    const bytes first = std::exchange(only_piece_, {});
    copy(first.view(), data.size() + std::min<std::uint64_t>(expected, 3 * size_));
    copy(data.view(), std::min<std::uint64_t>(expected, 3 * size_));
  }

  bytes give_gathered(body_source& source) {
    return source.give_gathered(last_.empty() ? std::move(only_piece_) : last_.take(), std::move(charge_));
  }

  xfuture<void> move_to(std::string& whole) {
    constexpr std::size_t blocks_in_a_turn = 8;
    const detail::offloaded_work shown;
    full_.push_back(last_.empty() ? std::move(only_piece_) : last_.take());
    for (std::size_t at = 0; at < full_.size(); ++at) {
      if ((at + 1) % blocks_in_a_turn == 0 && xf::detail::this_thread.loop != nullptr) co_await xf::sleep({});
      whole.append(full_[at].view());
      full_[at] = {};
    }
    charge_.set(0);
  }

 private:
  void copy(std::string_view data, std::size_t to_follow) {
    while (!data.empty()) {
      if (last_.size() == block_size) {
        full_.push_back(last_.take());
        capacity_ = 0;
      }
      const std::string_view part = data.substr(0, block_size - last_.size());
      const std::size_t needed = last_.size() + part.size();
      if (needed > capacity_) grow(full_.empty() ? std::min(needed + to_follow, block_size) : block_size);
      last_.append(part);
      data.remove_prefix(part.size());
    }
  }

  void grow(std::size_t least) {
    constexpr std::size_t header = sizeof(xf::detail::byte_block);
    capacity_ = xf::detail::pool_capacity_for(header + least) - header;
    charge_.require((full_.size() * block_size) + capacity_);
    xf::detail::byte_buffer larger;
    larger.prepare(capacity_);
    larger.append(last_.view());
    last_ = std::move(larger);
  }

  detail::memory_charge charge_;
  bytes only_piece_;
  std::vector<bytes> full_;
  xf::detail::byte_buffer last_;
  std::size_t capacity_ = 0;  // of the last
  std::size_t size_ = 0;
};

// An announced size costs a peer nothing to claim, so room for all of it is made only once an eighth has come.
xfuture<bytes> gather(counted<body_source> source, std::size_t limit, bool from_client) {
  source->note_use(detail::body_use::gathered);
  block_list start(source->account());
  std::uint64_t expected = 0;
  bool has_ended = false;
  while (!has_ended && (start.is_one_block() || expected == 0 || expected / 7 > start.size())) {
    piece next = co_await source->read();
    has_ended = !next;
    if (next && next->size() > limit - start.size()) too_large(limit, from_client).raise();
    expected = next ? source->size().value_or(0) : 0;
    if (next && !next->empty()) start.append(std::move(*next), expected);
  }
  if (start.is_one_block()) co_return start.give_gathered(*source);

  detail::memory_charge charge(source->account());
  charge.require(start.size() + std::min<std::uint64_t>(expected, limit - start.size()));
  std::string whole;
  whole.reserve(charge.size());
  co_await start.move_to(whole);
  while (!has_ended) {
    const piece next = co_await source->read();
    has_ended = !next;
    if (next && next->size() > limit - whole.size()) too_large(limit, from_client).raise();
    if (next) whole.append(next->view());
  }
  charge.set(whole.capacity());
  co_return source->give_gathered(bytes(std::move(whole)), std::move(charge));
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
