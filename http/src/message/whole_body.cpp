// Reading all of a body into memory.
#include <algorithm>
#include <string>
#include <vector>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/time.hpp>

#include "http/internal/access.hpp"
#include "http/internal/offloaded_work.hpp"
#include "http/internal/status_error.hpp"

namespace xf::http {
namespace {

using detail::body_source;
using detail::counted;
using detail::piece;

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

xfuture<bytes> body::read_all(std::size_t limit) {
  if (size().value_or(0) > limit) return failed<bytes>(too_large(limit, from_client_));
  if (!source_) return resolved(std::move(data_));
  const auto start = [source = source_, limit, from_client = from_client_] {
    return gather(source, limit, from_client);
  };
  return detail::start_near(source_.get(), start);
}

}  // namespace xf::http
