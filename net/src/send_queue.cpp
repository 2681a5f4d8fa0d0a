#include "net/internal/send_queue.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace xf::net::detail {
namespace {
constexpr std::size_t largest_copied_piece = 2048;
}

void send_queue::push(bytes data) {
  if (data.size() <= largest_copied_piece) return tail_.append(data.view());
  seal_tail();
  bytes& place = new_place();
  sealed_size_ += data.size();
  place = std::move(data);
}

void send_queue::push_file(file_range range) {
  seal_tail();
  piece& added = new_piece();
  sealed_size_ += range.size;
  added.range = std::move(range);
}

void send_queue::splice(send_queue& other) {
  if (other.sealed_size_ == 0 && !tail_.empty() && other.size() <= largest_copied_piece) {
    tail_.append(other.tail_.view());
    return other.tail_.clear();
  }
  seal_tail();
  if (!other.first_.empty()) {
    bytes& place = new_place();
    place = std::move(other.first_);
  }
  if (other.last_ != nullptr) add_ring(*std::exchange(other.last_, nullptr));
  sealed_size_ += std::exchange(other.sealed_size_, 0);
  tail_ = std::move(other.tail_);
}

void send_queue::seal_tail() {
  if (tail_.empty()) return;
  bytes& place = new_place();
  place = tail_.take();
  sealed_size_ += place.size();
}

bytes& send_queue::new_place() { return sealed_size_ == 0 ? first_ : new_piece().data; }

send_queue::piece& send_queue::new_piece() {
  auto* added = new piece;
  add_ring(*added);
  return *added;
}

void send_queue::add_ring(piece& its_last) noexcept {
  if (last_ != nullptr) std::swap(last_->next, its_last.next);
  last_ = &its_last;
}

void send_queue::drop_second() noexcept {
  delete (last_->next == last_ ? std::exchange(last_, nullptr) : std::exchange(last_->next, last_->next->next));
}

std::size_t send_queue::memory() const noexcept {
  using xf::detail::byte_buffer;
  std::size_t total = byte_buffer::share_of(first_) + tail_.size();
  for (const piece* each = second(); each != nullptr; each = after(*each)) total += byte_buffer::share_of(each->data);
  return total;
}

std::size_t send_queue::gather(std::span<iovec> pieces) noexcept {
  try {
    seal_tail();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the tail goes with the next write instead
  }
  std::size_t room = largest_write;
  const auto describe = [&room](const bytes& data) {
    const std::size_t size = std::min(data.size(), room);
    room -= size;
    return iovec{const_cast<char*>(data.data()), size};
  };
  pieces[0] = describe(first_);
  std::size_t count = 1;
  for (const piece* each = second(); each != nullptr && !each->range.file && count < pieces.size() && room != 0;
       each = after(*each)) {
    pieces[count++] = describe(each->data);
  }
  return count;
}

void send_queue::consume(std::size_t count) noexcept {
  sealed_size_ -= count;
  while (count != 0) {
    const std::size_t part = std::min(count, first_.empty() ? second()->range.size : first_.size());
    count -= part;
    if (!first_.empty()) {
      first_.remove_prefix(part);
    } else {
      second()->range.offset += part;
      second()->range.size -= part;
      if (second()->range.size == 0) drop_second();
    }
    if (first_.empty() && last_ != nullptr && !second()->range.file) {
      first_ = std::move(second()->data);
      drop_second();
    }
  }
}

void send_queue::clear() noexcept {
  consume(sealed_size_);
  tail_.clear();
}

}  // namespace xf::net::detail
