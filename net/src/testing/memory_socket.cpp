#include "net/src/testing/memory_socket.hpp"

#include <algorithm>
#include <cerrno>

namespace xf::net::detail {

memory_socket::memory_socket(std::shared_ptr<memory_network> network, role side, address client, address server,
                             std::uint64_t seed)
    : network_(std::move(network)), side_(side), client_(std::move(client)), server_(std::move(server)), random_(seed) {
  network_->sockets.push_back(*this);
}

// Unread bytes turn a close into a reset, and those still on their way bring one after it.
memory_socket::~memory_socket() {
  unlink();
  if (incoming_.empty() || !has_arrived(incoming_.front().due)) finish_writing();
  if (!incoming_.empty()) abort();
  disconnect();
}

void memory_socket::join(memory_socket& other) noexcept {
  other_ = &other;
  other.other_ = this;
}

std::size_t memory_socket::write(std::string_view data) {
  const test_network_options& options = network_->options();
  const std::size_t room = options.window - unread_by_peer_;
  // As TCP does, it avoids a silly window: filling each gap that a short read leaves would end in single bytes.
  if (room < data.size() && room < options.window / 2) return 0;
  data = data.substr(0, room);
  if (data.empty()) return 0;
  if (other_ == nullptr) {
    expect_reset();
  } else {
    const bool breaks = random_.happens(options.reset_chance);
    const std::string_view through = breaks ? data.substr(0, random_.below(data.size())) : data;
    if (!through.empty()) other_->incoming_.push_back({other_->schedule_arrival(), bytes(through)});
    if (breaks) cut();
  }
  unread_by_peer_ += data.size();
  return data.size();
}

void memory_socket::finish_writing() noexcept {
  if (other_ != nullptr && other_->end_due_ == clock::never) other_->end_due_ = other_->schedule_arrival();
}

void memory_socket::abort() noexcept {
  if (other_ != nullptr) other_->expect_reset();
  disconnect();
}

void memory_socket::cut() noexcept {
  expect_reset();
  abort();
}

void memory_socket::set_frozen(bool frozen) noexcept {
  if (std::exchange(frozen_, frozen) != frozen) notify();
}

bytes memory_socket::read() noexcept {
  if (incoming_.empty() || !has_arrived(incoming_.front().due)) return {};
  bytes& first = incoming_.front().data;
  const std::size_t most = network_->options().max_read;
  bytes piece = first.slice(0, most == 0 ? first.size() : std::min<std::size_t>(first.size(), 1 + random_.below(most)));
  first.remove_prefix(piece.size());
  if (first.empty()) incoming_.pop_front();
  if (other_ != nullptr) {
    other_->unread_by_peer_ -= piece.size();
    other_->notify();
  }
  return piece;
}

int memory_socket::reset_error() const noexcept {
  if (!has_arrived(reset_due_)) return 0;
  return peer_finished() ? EPIPE : ECONNRESET;
}

clock::time_point memory_socket::next_arrival() const noexcept {
  clock::time_point next = clock::never;
  if (frozen_) return next;
  const clock::time_point first_bytes = incoming_.empty() ? clock::never : incoming_.front().due;
  for (const clock::time_point due : {first_bytes, end_due_, reset_due_}) {
    if (!has_arrived(due)) next = std::min(next, due);
  }
  return next;
}

clock::time_point memory_socket::schedule_arrival() noexcept {
  notify();
  return last_due_ = std::max(last_due_, network_->loop().now() + network_->draw_delay(random_));
}

void memory_socket::expect_reset() noexcept {
  if (reset_due_ == clock::never) reset_due_ = schedule_arrival();
}

void memory_socket::disconnect() noexcept {
  if (other_ != nullptr) std::exchange(other_, nullptr)->other_ = nullptr;
}

void memory_socket::notify() noexcept {
  if (observer_ != nullptr) network_->loop().schedule(*observer_);
}

}  // namespace xf::net::detail
